"""What reading takes from OpenCV, in ONNX operators and with OpenCV's results. See `media/filters.py`."""

from functools import partial

import cv2
import numpy as np

from glyphsmith.core.tracing import Array, arange, array, clamp, when
from glyphsmith.media import filters
from glyphsmith.media.preprocessing import PLAIN_GREY
from glyphsmith.media.rectangles import Rectangle, inverted
from glyphsmith.standalone.arrays import smallest
from glyphsmith.standalone.control import branch
from glyphsmith.standalone.values import BYTE, FLOAT, INT, INT32, op, version_of

# OpenCV's weights for linear interpolation are whole multiples of one over this.
_FIXED_POINT = 2048


def _like(image: Array, result: Array) -> Array:
    return np.rint(result).astype(BYTE) if image.dtype == BYTE else result


def _taps(old: Array, new: Array, step: Array) -> tuple[Array, Array, Array]:
    """For each new pixel, the old ones on either side, and the weight of the second."""
    places = (arange(new) + 0.5) * (old / new if step is None else step) - 0.5
    before = np.floor(places)
    first, second = ((before.astype(INT) + offset).clip(0, old - 1) for offset in (0, 1))
    return first, second, np.rint((places - before) * _FIXED_POINT)


@version_of(filters.interpolated)
def _interpolated(image: Array, width: Array, height: Array, step: Array = None) -> Array:
    """A new pixel spans `step` old ones, by default as many as make the sizes fit."""
    rows, columns, channels = image.shape
    (upper, lower, down), (left, right, across) = _taps(rows, height, step), _taps(columns, width, step)
    # Each row is one axis, since a last axis of three makes every operator slow.
    across = (across[:, None] + np.zeros(channels)).reshape(-1)
    lefts, rights = (image[:, places].reshape(rows, -1) for places in (left, right))
    # In fixed point, with OpenCV's own truncations.
    lines = ((lefts * (_FIXED_POINT - across) + rights * across) / 16).astype(INT32)
    down = down.astype(INT32)[:, None]
    high, low = (op("Div", own, np.int32(65536)) for own in (lines[upper] * (_FIXED_POINT - down), lines[lower] * down))
    return op("Div", high + low + 2, np.int32(4)).astype(BYTE).reshape(height, width, channels)


@version_of(filters.scaled)
def _scaled(image: Array, scale: Array) -> Array:
    return _interpolated(image, round(image.shape[1] * scale), round(image.shape[0] * scale), 1 / scale)


def _averaged_rows(image: Array, most: Array) -> Array:
    """By differences of running sums, which costs no more for a long line's pixel than for a short one's."""
    old, columns, channels = image.shape
    new, rows = clamp(old, high=most), image.astype(FLOAT).reshape(old, -1)
    edges = arange(new + 1) * old
    whole = np.minimum(edges // new, old - 1)
    before, part = op("CumSum", rows, 0, exclusive=1)[whole], rows[whole] * ((edges - whole * new) / new)[:, None]
    return (((before[1:] - before[:-1]) + (part[1:] - part[:-1])) / (old / new)).reshape(new, columns, channels)


def _shrunk(image: Array, width: Array, height: Array) -> Array:
    return _like(image, _averaged_rows(_averaged_rows(image.swapaxes(0, 1), width).swapaxes(0, 1), height))


@version_of(filters.stretched)
def _stretched(image: Array, width: Array, height: Array) -> Array:
    rows, columns, channels = image.shape
    small = when((width < columns) | (height < rows), partial(_shrunk, image, width, height), image)
    result = when((width > columns) | (height > rows), partial(_interpolated, small, width, height), small)
    return result.reshape(height, width, channels)


@version_of(filters.averaged)
def _averaged(image: Array, width: Array, height: Array) -> Array:
    """OpenCV averages only if neither side grows. Otherwise it blends the two pixels at each new pixel's start."""

    def blended() -> Array:
        result = image.astype(FLOAT)
        for new in (height, width):
            old, places = result.shape[0], arange(new)
            first = places * old // new
            share = np.maximum((places + 1) * old - (first + 1) * new, 0) % old / old
            before, after = result[first], result[np.minimum(first + 1, old - 1)]
            result = (before + (after - before) * share[:, None, None]).swapaxes(0, 1)
        return _like(image, result)

    rows, columns, channels = image.shape
    result = branch((rows >= height) & (columns >= width), partial(_shrunk, image, width, height), blended)
    return result.reshape(height, width, channels)


@version_of(filters.halved)
def _halved(image: Array) -> Array:
    """Of RGB."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    rows = image[: 2 * height, : 2 * width].reshape(height, 2, -1)
    means = (rows[:, 0] + rows[:, 1]).reshape(-1, 6) @ np.tile(np.eye(3) / 4, (2, 1))
    return (means + 0.5).astype(BYTE).reshape(height, width, 3)


@version_of(filters.extended)
def _extended(image: Array, rows: Array, columns: Array, before: int = 0) -> Array:
    for axis, more in ((1, columns), (0, rows)):
        places = arange(-before, image.shape[axis] + more).clip(0, image.shape[axis] - 1)
        image = op("Gather", image, places, axis=axis)
    return image


def _on_grid(image: Array, grid: Array, **options: Array) -> Array:
    """The grid's places run from -1 to 1 across the image."""
    planes = op("GridSample", image.astype(FLOAT).transpose(2, 0, 1)[None], grid[None], **options)
    return planes[0].transpose(1, 2, 0)


@version_of(filters.warped)
def _warped(image: Array, matrix: Array, size: tuple[Array, Array], is_cubic: Array) -> Array:
    limits = array(image.shape[1::-1], FLOAT)
    across, down, origin = inverted(matrix).T * 2 / limits
    grid = (arange(size[0])[:, None] * across + (origin + 1 / limits - 1)) + arange(size[1])[:, None, None] * down
    sampled = (partial(_on_grid, image, grid, mode=mode, padding_mode="border") for mode in ("bicubic", "bilinear"))
    return _like(image, branch(is_cubic, *sampled).clip(0, 255))


@version_of(filters.sampled)
def _sampled(image: Array, xs: Array, ys: Array, beyond: Array) -> Array:
    grid = np.stack([(2 * xs + 1) / image.shape[1] - 1, (2 * ys + 1) / image.shape[0] - 1], axis=-1)
    return _like(image, _on_grid(image - beyond, grid, mode="bilinear") + beyond)


@version_of(filters.mixed)
def _mixed(image: Array, mix: Array) -> Array:
    plane = image.reshape(-1, 3) @ mix[:3, None] + mix[3]
    return _like(image, plane.clip(0, 255)).reshape(*image.shape[:2])


@version_of(filters.converted)
def _converted(image: Array, channels: int) -> Array:
    """A graph's image is always RGB."""
    return _mixed(image, np.append(PLAIN_GREY, 0))[:, :, None]


@version_of(filters.amplified)
def _amplified(image: Array, gain: Array, offset: Array) -> Array:
    return _like(image, (image * gain + offset).clip(0, 255))


@version_of(filters.thresholded)
def _thresholded(image: Array, threshold: int) -> Array:
    return np.where(image > threshold, 255.0, 0).astype(BYTE)


def _windows(image: Array, side: int, is_mirrored: bool) -> Array:
    """Each pixel's neighbours, along a further axis."""
    windows = image
    for axis in (1, 0):
        last = image.shape[axis] - 1
        places = arange(last + 1)[:, None] + (np.arange(side) - side // 2)
        places = last - abs(last - abs(places)) if is_mirrored else places
        windows = op("Gather", windows, places.clip(0, last), axis=axis)
    return windows.transpose(0, 2, 4, 1, 3).reshape(*image.shape, side * side)


@version_of(filters.median_blurred)
def _median_blurred(image: Array, side: int) -> Array:
    return smallest(_windows(image, side, is_mirrored=False), side**2 // 2 + 1)[0][..., -1].astype(BYTE)


@version_of(filters.gaussian_blurred)
def _gaussian_blurred(image: Array, side: int) -> Array:
    kernel = cv2.getGaussianKernel(side, 0)
    return (np.vecdot(_windows(image, side, is_mirrored=True), np.outer(kernel, kernel).ravel()) + 0.5).astype(BYTE)


@version_of(filters.gradients)
def _gradients(plane: Array, side: int) -> list[Array]:
    kernel, padded = np.outer(*cv2.getDerivKernels(0, 1, side)), _extended(plane, side // 2, side // 2, side // 2)
    return list(op("Conv", padded[None, None], np.stack([kernel, kernel.T])[:, None], sizes=(1, 2, *plane.sizes))[0])


@version_of(filters.smoothed_rows)
def _smoothed_rows(plane: Array, kernel: Array) -> Array:
    return op("Conv", plane[:, None], kernel[None, None], pads=[len(kernel) // 2] * 2)[:, 0]


@version_of(filters.dilated)
def _dilated(plane: Array, rows: int, columns: int) -> Array:
    highest = op("MaxPool", plane[None, None], kernel_shape=[rows, columns], pads=[rows // 2, columns // 2] * 2)
    return highest.reshape(*plane.shape)


@version_of(inverted)
def _inverted(matrix: Array) -> Array:
    turn = matrix.reshape(-1)[[[4, 1], [3, 0]]] * [[1, -1], [-1, 1]]
    turn /= matrix[0, :2] @ turn[:, 0]
    return np.column_stack([turn, -turn @ matrix[:, 2]])


@version_of(Rectangle.shared_area)
def _shared_area(one: Rectangle, many: Rectangle) -> Array:
    """With each of many. The shared outline is made of each one's sides, cut to the other."""
    # About the one's centre, since float32 is too coarse for products of coordinates.
    own = one._replace(x=0 * one.x, y=0 * one.y)
    others = many._replace(x=many.x - one.x, y=many.y - one.y).widened(1e-4, 1e-4)
    return _outline_within(own, others) + _outline_within(others, own)


def _outline_within(own: Array, other: Array) -> Array:
    starts = own.corners()
    ends = starts[..., [1, 2, 3, 0], :]
    centre, half = (array(pair)[..., None, :] for pair in ((other.x, other.y), (other.length / 2, other.height / 2)))
    first, last = (
        np.vecdot((points - centre)[..., None, :], other.axes()[..., None, :, :]) for points in (starts, ends)
    )
    way = np.where(abs(last - first) < 1e-9, 1e-9, last - first)
    low, high = (-half - first) / way, (half - first) / way
    inside = np.maximum(low, high).min(axis=-1).clip(0, 1) - np.minimum(low, high).max(axis=-1).clip(0, 1)
    return np.vecdot(inside.clip(0), starts[..., 0] * ends[..., 1] - starts[..., 1] * ends[..., 0]) / 2
