"""Reading any number of images in order, in constant memory. Each thread decodes and reads a chunk of its own."""

import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

from glyphsmith.core.errors import ImageError
from glyphsmith.core.results import PLAIN, Reading, Wishes
from glyphsmith.media.loading import Box, ImageSource, read_file
from glyphsmith.reading.model import Crop, Model

# Enough to fill batches of equal shape, and few enough to stream.
_CHUNK_IMAGES, _CHUNK_BYTES = 48, 4 << 20
# A larger file does not wait its turn in memory.
_MOST_WAITING_BYTES = 32 << 20

# An image's file, or its crop, or why there is neither.
_Taken = bytes | Crop | ImageError


def read_stream(
    model: Model, images: Iterable[ImageSource | ImageError], box: Box | None = None, wishes: Wishes = PLAIN
) -> Iterator[Reading]:
    chunks = _chunks(_taken(model, image, box) for image in images)
    first, second = next(chunks, []), next(chunks, [])
    stopped = threading.Event()
    if not second or model.threads == 1:
        for chunk in chain([first, second], chunks):
            yield from _read_chunk(model, chunk, box, wishes, stopped, is_one_of_many=False)
        return
    pool, pending = ThreadPoolExecutor(model.threads), deque[Future[list[Reading]]]()
    try:
        for chunk in chain([first, second], chunks):
            pending.append(pool.submit(_read_chunk, model, chunk, box, wishes, stopped, is_one_of_many=True))
            if len(pending) > model.threads + 1:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def _taken(model: Model, image: ImageSource | ImageError, box: Box | None) -> _Taken:
    """At once, since the caller may use its array or its file again for the next image."""
    try:
        if isinstance(image, str | os.PathLike):
            image = read_file(image)
        if isinstance(image, ImageError) or (isinstance(image, bytes) and len(image) <= _MOST_WAITING_BYTES):
            return image
        return model.prepare(image, box)
    except ImageError as error:
        # Its traceback would keep the file's content.
        return type(error)(str(error))


def _chunks(items: Iterable[_Taken]) -> Iterator[list[_Taken]]:
    chunk, size = [], 0
    for item in items:
        chunk.append(item)
        size += len(item) if isinstance(item, bytes) else 0
        if len(chunk) == _CHUNK_IMAGES or size > _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _read_chunk(
    model: Model, chunk: list[_Taken], box: Box | None, wishes: Wishes, stopped: threading.Event, is_one_of_many: bool
) -> list[Reading]:
    crops: list[Crop | ImageError] = []
    for item in chunk:
        if stopped.is_set():
            return []
        try:
            crops.append(model.prepare(item, box) if isinstance(item, bytes) else item)
        except ImageError as error:
            crops.append(ImageError(str(error)))
    readings = iter(model.read([crop for crop in crops if isinstance(crop, Crop)], wishes, is_one_of_many))
    return [Reading("", 0.0, str(crop)) if isinstance(crop, ImageError) else next(readings) for crop in crops]
