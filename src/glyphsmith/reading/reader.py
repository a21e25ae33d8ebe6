"""Reading images with an exported model."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice

from glyphsmith.errors import ImageError, RefusedError
from glyphsmith.images.loading import Box, ImageSource, Pixels, load_image
from glyphsmith.reading.constraints import Lexicon, constraint_from
from glyphsmith.reading.decoder import Wishes
from glyphsmith.reading.decoding import batches_of_equal_shape, decoder_for
from glyphsmith.reading.graph import Floats, OnnxGraph
from glyphsmith.reading.result import Reading
from glyphsmith.reading.runtime import open_model
from glyphsmith.reading.spec import ModelSpec
from glyphsmith.reading.steps import StepsDecoder

# How many images are taken in before any is answered: enough to fill batches, few enough to stream.
_WINDOW = 128
_MOST_TOP = 100


class Reader:
    """Reads crops with a model file, or with the model of a run folder.

    >>> reader = Reader("run/model.onnx", pattern="[A-Z]{2} [0-9]{4}")
    >>> reader.read("plate.jpg").text
    'AB 1234'

    Readings keep to the characters in `allow`, match all of `pattern`, and are entries of `lexicon`, which is a
    file or a list. Any of the three takes the place of a constraint that is stored in the model.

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
    ) -> None:
        _, session, spec = open_model(path)
        self._graph = OnnxGraph(session)
        self._spec = spec.model_copy(update={"constraint": constraint_from(allow, pattern, lexicon) or spec.constraint})
        self._decoder = decoder_for(self._spec)

    def read(self, image: ImageSource, *, crop: Box | None = None, top: int = 1, characters: bool = False) -> Reading:
        """Read one image. Raises `GlyphsmithError` if it cannot be loaded."""
        try:
            return self._read_crops([self._prepare(image, crop)], _wishes(top, characters))[0]
        except ImageError as error:
            name = image if isinstance(image, str | os.PathLike) else "the image"
            raise ImageError(f"Cannot read {name}: {error}") from error

    def read_many(
        self, images: Iterable[ImageSource], *, crop: Box | None = None, top: int = 1, characters: bool = False
    ) -> Iterator[Reading]:
        """Yield a reading for each image, in order. One that cannot be loaded gets a reading with `error` set."""
        if isinstance(images, str | bytes | os.PathLike):
            raise RefusedError("`read_many` takes several images. Put this one in a list, or call `read`.")
        wishes = _wishes(top, characters)
        prepared = (self._prepare_or_explain(image, crop) for image in images)
        while window := list(islice(prepared, _WINDOW)):
            readings = iter(self._read_crops([item for item in window if not isinstance(item, Reading)], wishes))
            yield from (item if isinstance(item, Reading) else next(readings) for item in window)

    def _prepare(self, image: ImageSource, crop: Box | None) -> Pixels:
        return self._spec.preprocessing.apply(load_image(image, crop))

    def _prepare_or_explain(self, image: ImageSource, crop: Box | None) -> Pixels | Reading:
        try:
            return self._prepare(image, crop)
        except ImageError as error:
            return Reading("", 0.0, str(error))

    def _read_crops(self, crops: list[Pixels], wishes: Wishes) -> list[Reading]:
        readings: dict[int, Reading] = {}
        for positions, batch in batches_of_equal_shape(crops):
            readings.update(zip(positions, self._decoder.read(self._graph, batch, wishes), strict=True))
        return [readings[position] for position in range(len(crops))]


class InspectingReader(Reader):
    """With what a run and its report need, and the public class does not promise."""

    @property
    def spec(self) -> ModelSpec:
        return self._spec

    def decode_by(self, spec: ModelSpec) -> None:
        self._spec, self._decoder = spec, decoder_for(spec)

    def attention(self, image: ImageSource) -> tuple[Pixels, list[tuple[str, Floats]]]:
        """The network's input, and each character with where it looked. Only some networks can tell."""
        crop = self._prepare(image, None)
        looks = self._decoder.attention(self._graph, crop) if isinstance(self._decoder, StepsDecoder) else []
        return crop, [(char, weights) for char, weights in looks if weights.size]


def _wishes(top: int, characters: bool) -> Wishes:
    if not 1 <= top <= _MOST_TOP:
        raise RefusedError(f"`top` cannot be {top}. Ask for 1 to {_MOST_TOP} readings.")
    return Wishes(top, characters)
