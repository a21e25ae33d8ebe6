"""Reading images with an exported model."""

import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

import numpy as np
from PIL import Image

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.core.results import Reading, ReadOptions
from glyphsmith.media.loading import Box, ImageSource, read_file
from glyphsmith.modelfile.graph import Graph
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.reading.crop import Crop
from glyphsmith.reading.decoding import batches_of_equal_shape, decoder_for
from glyphsmith.reading.decoding.constraints import Lexicon, constraint_from

# Enough to fill batches of equal shape, and few enough to stream.
_CHUNK_IMAGES, _CHUNK_BYTES = 48, 4 << 20
# A larger file does not wait its turn in memory.
_MOST_WAITING_BYTES = 32 << 20

# Glyphsmith's own callers may have loaded an image already, or failed to.
_Input = ImageSource | Crop | ImageError
# An image's file, or its crop, or why there is neither.
_Waiting = bytes | Crop | ImageError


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
        path: str | os.PathLike[str] | ModelFile,
        *,
        allow: str | None = None,
        pattern: str | None = None,
        lexicon: Lexicon | None = None,
        threads: int | None = None,
        provider: str | None = None,
    ) -> None:
        constraint = constraint_from(allow, pattern, lexicon)
        model = path if isinstance(path, ModelFile) else ModelFile(path, threads, provider)
        self._model = model.constrained(constraint)
        self._decoder = decoder_for(self._model.spec)

    def read(self, image: ImageSource, *, crop: Box | None = None, top: int = 1, characters: bool = False) -> Reading:
        """Read one image. Raises `GlyphsmithError` if it cannot be loaded."""
        try:
            loaded = Crop.load(image, self._model.spec, crop)
        except ImageError as error:
            name = image if isinstance(image, str | os.PathLike) else "the image"
            raise ImageError(f"Cannot read {name}: {error}") from error
        return self._read_crops([loaded], self._model.graph, ReadOptions(top, characters))[0]

    def read_many(
        self, images: Iterable[_Input], *, crop: Box | None = None, top: int = 1, characters: bool = False
    ) -> Iterator[Reading]:
        """Yield a reading for each image, in order. One that cannot be loaded gets a reading with `error` set."""
        if _is_one_image(images):
            raise RefusedError("`read_many` takes several images. Put this one in a list, or call `read`.")
        return self._stream(images, crop, ReadOptions(top, characters))

    def _stream(self, images: Iterable[_Input], box: Box | None, options: ReadOptions) -> Iterator[Reading]:
        """In constant memory. Each thread decodes and reads a chunk of its own."""
        model, stopped = self._model, threading.Event()

        def read_chunk(chunk: list[_Waiting], graph: Graph) -> list[Reading]:
            loaded = []
            for image in chunk:
                if stopped.is_set():
                    return []
                loaded.append(self._load(image, box))
            readings = iter(self._read_crops([crop for crop in loaded if isinstance(crop, Crop)], graph, options))
            return [next(readings) if isinstance(crop, Crop) else Reading("", 0.0, str(crop)) for crop in loaded]

        chunks = _chunks(self._take(image, box) for image in images)
        first, second = next(chunks, []), next(chunks, [])
        if not second or model.threads == 1:
            for chunk in chain([first, second], chunks):
                yield from read_chunk(chunk, model.graph)
            return
        pool, pending = ThreadPoolExecutor(model.threads), deque[Future[list[Reading]]]()
        try:
            for chunk in chain([first, second], chunks):
                pending.append(pool.submit(read_chunk, chunk, model.single_threaded_graph()))
                if len(pending) > model.threads + 1:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)

    def _take(self, image: _Input, box: Box | None) -> _Waiting:
        """At once, since the caller may use its array or its file again for the next image."""
        if isinstance(image, str | os.PathLike):
            try:
                image = read_file(image)
            except ImageError as error:
                return error
        if isinstance(image, bytes) and len(image) <= _MOST_WAITING_BYTES:
            return image
        return self._load(image, box)

    def _load(self, image: _Input, box: Box | None) -> Crop | ImageError:
        if isinstance(image, Crop | ImageError):
            return image
        try:
            return Crop.load(image, self._model.spec, box)
        except ImageError as error:
            # A new error, since this one's traceback would keep the file's content.
            return ImageError(str(error))

    def _read_crops(self, crops: Sequence[Crop], graph: Graph, options: ReadOptions) -> list[Reading]:
        readings: dict[int, Reading] = {}
        for positions, batch in batches_of_equal_shape([crop.pixels for crop in crops]):
            readings.update(zip(positions, self._decoder.read(graph, batch, options), strict=True))
        return [crop.with_hints(readings[position], self._model.spec) for position, crop in enumerate(crops)]


def _chunks(images: Iterable[_Waiting]) -> Iterator[list[_Waiting]]:
    chunk, size = [], 0
    for image in images:
        chunk.append(image)
        if isinstance(image, bytes):
            size += len(image)
        if len(chunk) == _CHUNK_IMAGES or size > _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _is_one_image(given: object) -> bool:
    if isinstance(given, np.ndarray):
        # An array of several has four axes, or three if they are grey.
        return given.dtype.kind in "uifb" and given.ndim > 1 and given.shape[2:] in ((), (1,), (3,), (4,))
    return isinstance(given, str | bytes | bytearray | os.PathLike | Image.Image)
