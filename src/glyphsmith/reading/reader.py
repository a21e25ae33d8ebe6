"""Reading images with an exported model."""

import os
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.core.results import Reading, Wishes
from glyphsmith.media.loading import Box, ImageSource
from glyphsmith.reading.decoding.constraints import Lexicon, constraint_from
from glyphsmith.reading.model import Model
from glyphsmith.reading.streaming import read_stream


class Reader:
    """Reads crops with a model file, or with the model of a run folder.

    >>> reader = Reader("run/model.onnx", pattern="[A-Z]{2} [0-9]{4}")
    >>> reader.read("plate.jpg").text
    'AB 1234'

    Readings keep to the characters in `allow`, match all of `pattern`, and are entries of `lexicon`, which is a
    file or a list. Any of the three takes the place of a constraint that is stored in the model.
    `threads` follow the usable cores by default. `provider` names one of ONNX Runtime's,
    such as "cuda". Threads of your own may share a reader.

    An image is a path, the bytes of an image file, a PIL image, or a uint8 array (grey, RGB or RGBA).
    `crop` is a box (x, y, width, height) to read instead of the whole image. With `top` above 1, a reading has
    other likely ones as its `alternatives`. With `characters`, it has each one's confidence and position.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        allow: str | None = None,
        pattern: str | None = None,
        lexicon: Lexicon | None = None,
        threads: int | None = None,
        provider: str | None = None,
    ) -> None:
        self._model = Model(path, constraint_from(allow, pattern, lexicon), threads, provider)

    def read(self, image: ImageSource, *, crop: Box | None = None, top: int = 1, characters: bool = False) -> Reading:
        """Read one image. Raises `GlyphsmithError` if it cannot be loaded."""
        try:
            return self._model.read([self._model.prepare(image, crop)], Wishes(top, characters))[0]
        except ImageError as error:
            name = image if isinstance(image, str | os.PathLike) else "the image"
            raise ImageError(f"Cannot read {name}: {error}") from error

    def read_many(
        self, images: Iterable[ImageSource], *, crop: Box | None = None, top: int = 1, characters: bool = False
    ) -> Iterator[Reading]:
        """Yield a reading for each image, in order. One that cannot be loaded gets a reading with `error` set."""
        if _is_one_image(images):
            raise RefusedError("`read_many` takes several images. Put this one in a list, or call `read`.")
        return read_stream(self._model, images, crop, Wishes(top, characters))


def _is_one_image(given: object) -> bool:
    if isinstance(given, np.ndarray):
        # An array of several has four axes, or three if they are grey.
        return given.dtype.kind in "uifb" and given.ndim > 1 and given.shape[2:] in ((), (1,), (3,), (4,))
    return isinstance(given, str | bytes | bytearray | os.PathLike | Image.Image)
