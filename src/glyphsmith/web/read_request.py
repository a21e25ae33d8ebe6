"""The work of one request to the service: from its files to pages that have been read, or to a document."""

import asyncio
import base64
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, NamedTuple, TypeVar

from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse

from glyphsmith.core.errors import ImageError, ImageSizeError, RefusedError
from glyphsmith.core.machine import require_pdf
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.document.given import page_of
from glyphsmith.document.multipage import Document
from glyphsmith.document.page import Page
from glyphsmith.document.reading import ReadOptions
from glyphsmith.formats.writers import FOR_ONE_PAGE, write_pages
from glyphsmith.media.image_formats import as_jpeg
from glyphsmith.media.loading import Box, Pixels, load_grey_or_rgb
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.web.uploads import Content
from glyphsmith.web.work_queue import MOST_WHOLE_PIXELS, HasLeft, WorkQueue

_Made = TypeVar("_Made")
# Far more than a crop has, and quick to decode.
MOST_CROP_PIXELS = 25_000_000
_MOST_CROPS_AT_ONCE = 32
_PREVIEW_SIDE = 1200
_MEDIA_TYPES = {
    "text": "text/plain; charset=utf-8",
    "hocr": "text/vnd.hocr+html; charset=utf-8",
    "pdf": "application/pdf",
}


class PageAnswer(NamedTuple):
    page: Page
    preview: dict[str, Any] | None = None


@dataclass(frozen=True)
class _ReadBatch:
    """It is equal for requests that may share a batch."""

    pipeline: Pipeline
    options: ReadOptions

    def __call__(self, pages: list[Page], is_stopped: Callable[[], bool]) -> list[Page]:
        return self.pipeline.read(pages, self.options, is_stopped=is_stopped)


@dataclass(frozen=True)
class ReadRequest:
    """With a `number`, only that page of each file is read. There is room for `most_pages` in all."""

    queue: WorkQueue
    has_left: HasLeft
    pipeline: Pipeline
    options: ReadOptions
    box: Box | None
    number: int | None
    wants_previews: bool
    most_pages: int

    async def answers(self, contents: Sequence[Content]) -> list[list[PageAnswer]]:
        """For each file, its pages."""
        return await (self._of_documents if self.pipeline.whole else self._of_crops)(contents)

    async def written(self, content: Content, name: str, to: PageFormat) -> Response:
        """Pages that could not be read are listed in a header. Raises `ImageError`."""
        if to == "pdf":
            require_pdf()
        with closing(await self._opened(content)) as document, ExitStack() as unless_sent:
            if document.is_pdf and not self.pipeline.whole:
                raise RefusedError("A PDF has whole pages, and this reads crops. Add `whole=true`.")
            numbers = self._numbers(document, self.most_pages)
            if to in FOR_ONE_PAGE and len(numbers) > 1:
                raise RefusedError(f"This format holds one page, and the file has {len(numbers):,}. Add `page=1`.")
            pages = {at: own.page for at, own in zip(numbers, await self._read(document, numbers), strict=True)}
            errors = {number: page.error for number, page in pages.items() if page.error}
            if len(errors) == len(pages):
                raise errors[numbers[0]]
            # A PDF keeps all its pages.
            wanted = range(1, document.count + 1) if to == "pdf" else numbers
            written = [None if number in errors else pages.get(number) for number in wanted]
            file = unless_sent.enter_context(tempfile.TemporaryFile())
            await self._in_turn(lambda: write_pages(file, to, written, document, name), document.page_pixels)
            unless_sent.pop_all()
        headers = {"content-length": str(file.tell())}
        if errors:
            headers["glyphsmith-unread-pages"] = ", ".join(map(str, errors))
        return StreamingResponse(_chunks_of(file), headers=headers, media_type=_MEDIA_TYPES.get(to, "application/xml"))

    async def _of_crops(self, contents: Sequence[Content]) -> list[list[PageAnswer]]:
        """A crop needs no opening, and shares its batch with those of other requests."""
        if self.number:
            raise RefusedError("`page` is for whole pages, and this reads crops. Add `whole=true`.")
        # A search can take far longer than the network, and cannot be given up once it has begun.
        is_slow = self.options.top > 1 or self.pipeline.model.spec.constraint
        size = 1 if is_slow or not all(isinstance(own, bytes) for own in contents) else _MOST_CROPS_AT_ONCE
        given = [page_of(content, self.box) for content in contents]
        pages = await self.queue.map(_ReadBatch(self.pipeline, self.options), given, self.has_left, size)

        async def preview_of(content: Content) -> dict[str, Any]:
            return await self._in_turn(lambda: _preview_of(load_grey_or_rgb(content)), MOST_CROP_PIXELS)

        return [
            [PageAnswer(page, await preview_of(content) if self.wants_previews and not page.error else None)]
            for page, content in zip(pages, contents, strict=True)
        ]

    async def _of_documents(self, contents: Sequence[Content]) -> list[list[PageAnswer]]:
        """As many are open at once as there are threads."""
        files, room = dict[int, list[PageAnswer]](), self.most_pages
        for start in range(0, len(contents), self.queue.thread_count):
            with ExitStack() as stack:
                opened = {}
                for at, content in enumerate(contents[start : start + self.queue.thread_count], start):
                    try:
                        document = stack.enter_context(await self._opened(content))
                        opened[at] = document, (numbers := self._numbers(document, room))
                        room -= len(numbers)
                    except ImageError as error:
                        files[at] = [PageAnswer(Page(error=error))]
                # None may be closed while another's failure leaves it being read.
                read = await asyncio.gather(*(self._read(*own) for own in opened.values()), return_exceptions=True)
                for at, answers in zip(opened, read, strict=True):
                    if isinstance(answers, BaseException):
                        raise answers
                    files[at] = answers
        return [files[at] for at in range(len(contents))]

    async def _opened(self, content: Content) -> Document:
        return await self._in_turn(lambda: Document(content, MOST_WHOLE_PIXELS), 0)

    def _numbers(self, document: Document, room: int) -> range:
        if self.number and self.number > document.count:
            raise ImageError(f"it has no page {self.number:,}, only {document.count:,}. Ask for one of those.")
        numbers = range(self.number or 1, (self.number or document.count) + 1)
        if len(numbers) > room:
            raise ImageSizeError(
                f"it has {document.count:,} pages, and there is room for {room:,}. "
                "Split it. Or ask for one, with `page`."
            )
        return numbers

    async def _read(self, document: Document, numbers: range) -> list[PageAnswer]:
        """Each page takes a turn of its own, so that a long file holds up no other."""

        def read(number: int) -> PageAnswer:
            stated = number if document.count > 1 else None
            try:
                scan = document.scan(number)
            except ImageError as error:
                # A new error, since this one's traceback would keep the page.
                return PageAnswer(Page(number=stated, error=type(error)(str(error))))
            (page,) = self.pipeline.read([page_of(scan, self.box, number=stated)], self.options)
            return PageAnswer(page, _preview_of(scan.pixels) if self.wants_previews and not page.error else None)

        return [await self._in_turn(partial(read, number), document.page_pixels) for number in numbers]

    async def _in_turn(self, work: Callable[[], _Made], pixels: int) -> _Made:
        if await self.has_left():
            raise ClientDisconnect
        made: list[_Made] = await self.queue.map(lambda *_: [work()], [None], self.has_left, pixels=pixels)
        return made[0]


def _preview_of(pixels: Pixels) -> dict[str, Any]:
    height, width, channels = pixels.shape
    jpeg = as_jpeg(pixels[:, :, 0] if channels == 1 else pixels, _PREVIEW_SIDE)
    return {"url": "data:image/jpeg;base64," + base64.b64encode(jpeg).decode(), "width": width, "height": height}


def _chunks_of(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 1 << 20), b"")
