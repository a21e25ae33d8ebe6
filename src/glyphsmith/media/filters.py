"""The operations that reading takes from OpenCV. Images are (height, width, channels), and planes (height, width).

standalone/filters.py has each again in ONNX operators. Both stay, since those take several times as long.
"""

import cv2
import numpy as np

from glyphsmith.core.tracing import Array, traceable
from glyphsmith.media.loading import Canvas, Pixels


def _image(result: Array) -> Pixels:
    """OpenCV leaves out an axis of one channel."""
    image: Pixels = result if result.ndim == 3 else result.reshape(*result.shape, 1)
    return image


@traceable
def interpolated(image: Pixels, width: int, height: int) -> Pixels:
    return _image(cv2.resize(image, (width, height)))


@traceable
def scaled(image: Pixels, scale: float) -> Pixels:
    """Interpolated by just this factor, however the new size is rounded."""
    return _image(cv2.resize(image, None, fx=scale, fy=scale))


@traceable
def averaged(image: Pixels | Canvas, width: int, height: int) -> Array:
    return _image(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA))


@traceable
def stretched(image: Pixels, width: int, height: int) -> Pixels:
    """Averaging avoids aliasing, but only when it shrinks both ways. So this shrinks first, and then enlarges."""
    rows, columns, _ = image.shape
    result: Array = image
    if width < columns or height < rows:
        result = cv2.resize(image, (min(width, columns), min(height, rows)), interpolation=cv2.INTER_AREA)
    return _image(cv2.resize(result, (width, height)) if width >= columns or height >= rows else result)


@traceable
def halved(image: Pixels) -> Array:
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return averaged(image[: 2 * height, : 2 * width], width, height)


@traceable
def extended(image: Pixels, rows: int, columns: int) -> Pixels:
    """Its last row and column are repeated so many times."""
    return _image(cv2.copyMakeBorder(image, 0, rows, 0, columns, cv2.BORDER_REPLICATE))


@traceable
def warped(image: Pixels, matrix: Array, size: tuple[int, int], is_cubic: bool) -> Pixels:
    """`matrix` counts from pixels' centres. Beyond the image, its edges are repeated."""
    kernel = cv2.INTER_CUBIC if is_cubic else cv2.INTER_LINEAR
    return _image(cv2.warpAffine(image, matrix, size, flags=kernel, borderMode=cv2.BORDER_REPLICATE))


@traceable
def sampled(image: Pixels, xs: Canvas, ys: Canvas, beyond: Array) -> Pixels:
    """At those places, with the colour `beyond` around the image."""
    return _image(cv2.remap(image, xs, ys, cv2.INTER_LINEAR, None, cv2.BORDER_CONSTANT, beyond.tolist()))


@traceable
def converted(image: Pixels, channels: int) -> Pixels:
    """From RGB to grey, or back."""
    return _image(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY if channels == 1 else cv2.COLOR_GRAY2RGB))


@traceable
def mixed(image: Pixels, mix: Array) -> Array:
    """A plane, by a weight for each channel and then an offset."""
    return cv2.transform(image, mix[None])


@traceable
def amplified(image: Pixels, gain: float, offset: float) -> Pixels:
    return _image(cv2.addWeighted(image, gain, image, 0, offset))


@traceable
def thresholded(image: Pixels, threshold: int) -> Pixels:
    return _image(cv2.threshold(image, threshold, 255, cv2.THRESH_BINARY)[1])


@traceable
def median_blurred(image: Pixels, side: int) -> Pixels:
    return _image(cv2.medianBlur(image, side))


@traceable
def gaussian_blurred(image: Pixels, side: int) -> Pixels:
    return _image(cv2.GaussianBlur(image, (side, side), 0))


@traceable
def gradients(plane: Canvas, side: int) -> list[Array]:
    """Sobel's, across and down."""
    return [cv2.Sobel(plane, -1, *order, ksize=side, borderType=cv2.BORDER_REPLICATE) for order in ((1, 0), (0, 1))]


@traceable
def smoothed_rows(plane: Canvas, kernel: Canvas) -> Array:
    """With zeros beyond their ends."""
    return cv2.sepFilter2D(plane, -1, kernel, np.ones(1, np.float32), borderType=cv2.BORDER_CONSTANT)


@traceable
def dilated(plane: Canvas, rows: int, columns: int) -> Array:
    """The highest value in a window of this odd size."""
    return cv2.dilate(plane, np.ones((rows, columns), np.uint8))
