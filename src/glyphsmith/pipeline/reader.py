"""Reading images with an exported model."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.document.reading import Reading, ReadOptions
from glyphsmith.media.loading import Box, ImageSource, read_file
from glyphsmith.modelfile.graph import Graph
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.crop import ColourCrop, Crop, Picture, finished, load_crop
from glyphsmith.pipeline.decoding import BATCH_COLUMNS, BATCH_COLUMNS_IF_SMALL, decoder_for, read_crops
from glyphsmith.pipeline.decoding.constraints import Lexicon, constraint_from
from glyphsmith.pipeline.turns import GraphBetweenTurns, turns_for

# Enough to fill batches of equal shape, and few enough to stream.
_CHUNK_IMAGES, _CHUNK_BYTES = 48, 4 << 20
# A larger file does not wait its turn in memory.
_MOST_WAITING_BYTES = 32 << 20

_Loaded = Crop | ColourCrop | Picture
# Glyphsmith's own callers may have loaded an image already, or failed to.
_Input = ImageSource | _Loaded | ImageError
# An image's file, or its crop, or why there is neither.
_Waiting = bytes | _Loaded | ImageError


class Reader:
    """Reads crops or whole images with a model file, or with the model of a run folder.

    >>> reader = Reader("run/model.onnx", pattern="[A-Z]{2} [0-9]{4}")
    >>> reader.read("plate.jpg").text
    'AB 1234'

    A model that was trained with `whole` finds the texts in an image, and gives them as the reading's `regions`. Any
    other takes each image for a crop of one text. `whole` overrides that; the embedded detector then finds the texts.

    Readings keep to the characters in `allow`, match all of `pattern`, and are entries of `lexicon`, which is a
    file or a list. Any of the three takes the place of a constraint that is stored in the model.
    Without `language_model`, a model that has one reads by its network alone.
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
        whole: bool | None = None,
        language_model: bool = True,
    ) -> None:
        constraint = constraint_from(allow, pattern, lexicon)
        model = path if isinstance(path, ModelFile) else ModelFile(path, threads, provider)
        self._model = model.constrained(constraint, language_model)
        spec = self._model.spec
        self._whole = None
        if reads_whole(spec, whole):
            # What crops do not need is imported late, here and below, so that reading one starts sooner.
            from glyphsmith.pipeline.detection.whole import WholeReading

            self._whole = WholeReading(spec, self._model.detector)
        self._decoder = self._whole.decoder if self._whole else decoder_for(spec)

    def read(self, image: ImageSource, *, crop: Box | None = None, top: int = 1, characters: bool = False) -> Reading:
        """Read one image. Raises `GlyphsmithError` if it cannot be loaded."""
        try:
            loaded = self._loaded(image, crop)
        except ImageError as error:
            name = image if isinstance(image, str | os.PathLike) else "the image"
            raise ImageError(f"Cannot read {name}: {error}") from error
        return self._read_loaded([loaded], None, ReadOptions(top, characters))[0]

    def read_many(
        self, images: Iterable[_Input], *, crop: Box | None = None, top: int = 1, characters: bool = False
    ) -> Iterator[Reading]:
        """Yield a reading for each image, in order. One that cannot be loaded gets a reading with `error` set."""
        if _is_one_image(images):
            raise RefusedError("`read_many` takes several images. Put this one in a list, or call `read`.")
        return self._stream(images, crop, ReadOptions(top, characters))

    def read_pages(
        self, document: str | os.PathLike[str] | bytes, *, top: int = 1, characters: bool = False
    ) -> Iterator[Reading]:
        """Yield a reading for each page of a PDF or a TIFF, in order. Any other image has one page.

        A page that cannot be loaded gets a reading with `error` set. A file that cannot be opened raises
        `GlyphsmithError`.
        """
        from glyphsmith.media.documents import Document, may_have_pages
        from glyphsmith.pipeline.documents import pictures_of

        if not self._whole:
            raise RefusedError("Pages are whole images, and this reader reads crops. Make it with `whole=True`.")
        source = document if isinstance(document, bytes) else Path(document)
        if not may_have_pages(source):
            return iter([self.read(source, top=top, characters=characters)])
        try:
            opened = Document(source)
        except ImageError as error:
            raise ImageError(f"Cannot read {'the file' if isinstance(source, bytes) else source}: {error}") from error
        return self._stream(pictures_of(opened), None, ReadOptions(top, characters))

    def _stream(self, images: Iterable[_Input], box: Box | None, options: ReadOptions) -> Iterator[Reading]:
        """In constant memory. Each thread decodes and reads a chunk of its own."""
        model, stopped = self._model, threading.Event()

        def read_chunk(chunk: list[_Waiting], turns: threading.Semaphore | None) -> list[Reading]:
            loaded = []
            for image in chunk:
                if stopped.is_set():
                    return []
                loaded.append(self._load(image, box))
            readings = iter(self._read_loaded([item for item in loaded if isinstance(item, _Loaded)], turns, options))
            return [next(readings) if isinstance(item, _Loaded) else Reading("", 0.0, str(item)) for item in loaded]

        chunks = _chunks((self._take(image, box) for image in images), 1 if self._whole else _CHUNK_IMAGES)
        first, second = next(chunks, []), next(chunks, [])
        if not second or model.threads == 1:
            for chunk in chain([first, second], chunks):
                yield from read_chunk(chunk, None)
            return
        from glyphsmith.core.threads import in_order

        work = partial(read_chunk, turns=turns_for(model.threads))
        with closing(in_order(work, chain([first, second], chunks), model.threads, stopped.set)) as read:
            yield from chain.from_iterable(read)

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

    def _load(self, image: _Input, box: Box | None) -> _Loaded | ImageError:
        if isinstance(image, _Loaded | ImageError):
            return image
        try:
            return self._loaded(image, box)
        except ImageError as error:
            # A new error, since this one's traceback would keep the file's content.
            return ImageError(str(error))

    def _loaded(self, image: ImageSource, box: Box | None) -> _Loaded:
        return Picture.load(image, box) if self._whole else load_crop(image, self._model.spec, box)

    def _read_loaded(
        self, images: Sequence[_Loaded], turns: threading.Semaphore | None, options: ReadOptions
    ) -> list[Reading]:
        """With `turns`, other threads are reading too, and the networks run on this one alone."""
        model, alone = self._model, turns is not None
        graph = model.graph(single_threaded=True) if alone else model.graph()
        if self._whole:
            from glyphsmith.pipeline.documents import ScanPicture

            read = partial(
                self._whole.read, detector=model.graph(DETECTOR, single_threaded=alone), reader=graph, options=options
            )
            return [
                one.placed(one.reading(read, model.spec, options) if isinstance(one, ScanPicture) else read(one.pixels))
                for one in images
                if isinstance(one, Picture)
            ]
        if turns is None:
            return self._read_crops(images, graph, options)
        with turns:
            return self._read_crops(images, GraphBetweenTurns(graph, turns), options)

    def _read_crops(self, images: Sequence[_Loaded], graph: Graph, options: ReadOptions) -> list[Reading]:
        spec, columns = self._model.spec, BATCH_COLUMNS_IF_SMALL if self._model.is_small else BATCH_COLUMNS
        crops = finished([item for item in images if not isinstance(item, Picture)], spec)
        readings = read_crops(self._decoder, graph, [crop.pixels for crop in crops], options, columns)
        return [crop.with_hints(reading, spec) for crop, reading in zip(crops, readings, strict=True)]


def reads_whole(spec: ModelSpec, whole: bool | None) -> bool:
    return spec.detector is not None if whole is None else whole


def _chunks(images: Iterable[_Waiting], most: int) -> Iterator[list[_Waiting]]:
    chunk, size = [], 0
    for image in images:
        chunk.append(image)
        if isinstance(image, bytes):
            size += len(image)
        if len(chunk) == most or size > _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _is_one_image(given: object) -> bool:
    if isinstance(given, np.ndarray):
        # An array of several has four axes, or three if they are grey.
        return given.dtype.kind in "uifb" and given.ndim > 1 and given.shape[2:] in ((), (1,), (3,), (4,))
    # The method tells a PIL image, without the wait for importing Pillow.
    return isinstance(given, str | bytes | bytearray | os.PathLike) or hasattr(given, "getbands")
