"""The service's work on whole images and files of several pages, and its answers as documents."""

import asyncio
import base64
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, BinaryIO, NamedTuple, TypeVar

from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse

from glyphsmith.core.errors import ImageError, ImageSizeError, RefusedError
from glyphsmith.core.layout import Layout
from glyphsmith.core.machine import require_pdf
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.formats.writers import FOR_ONE_PAGE, write_pages
from glyphsmith.media.documents import Document
from glyphsmith.media.encoding import as_jpeg
from glyphsmith.media.loading import Box, Pixels, load_grey_or_rgb
from glyphsmith.pipeline.documents import ScanPicture
from glyphsmith.pipeline.layout.reader import PageReader
from glyphsmith.web.batching import MOST_PIXELS, Answer, Method
from glyphsmith.web.uploads import Content

_Made = TypeVar("_Made")
HasLeft = Callable[[], Awaitable[bool]]
# Room for a phone's 50 megapixels. It also bounds all the pages that are being read at once.
MOST_WHOLE_PIXELS = 52_000_000
_PREVIEW_SIDE = 1200
_MEDIA_TYPES = {
    "text": "text/plain; charset=utf-8",
    "hocr": "text/vnd.hocr+html; charset=utf-8",
    "pdf": "application/pdf",
}


class Row(NamedTuple):
    """`page` is set in a file of several."""

    answer: Answer
    page: int | None = None
    preview: dict[str, Any] | None = None


class Documents:
    """Requests take turns page by page, so that a long file holds up no other."""

    def __init__(self, threads: int) -> None:
        self._threads, self._pool = threads, ThreadPoolExecutor(threads)
        self._queue, self._has_ended = asyncio.Lock(), asyncio.Event()
        # The pixels of each page that is being read.
        self._running: list[int] = []
        self.waiting = 0

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    async def readings(
        self,
        contents: Sequence[Content],
        page: int | None,
        room: int,
        method: Method,
        box: Box | None,
        preview: bool,
        has_left: HasLeft,
    ) -> list[list[Row]]:
        """For each file, its pages. There is `room` for so many in all."""

        def read(document: Document, number: int) -> Row:
            scan, options = document.scan(number), method.options
            picture = ScanPicture.of_scan(scan, box)
            (reading,) = method.reader.read_many([picture], top=options.top, characters=options.characters)
            return Row(reading, preview=_preview_of(scan.pixels) if preview else None)

        async def rows_of(opened: tuple[Document, range] | ImageError) -> list[Row]:
            if isinstance(opened, ImageError):
                return [Row(opened)]
            document, numbers = opened
            return [
                (row if isinstance(row, Row) else Row(row))._replace(page=number if document.count > 1 else None)
                for number, row in (await self._each(read, document, numbers, has_left)).items()
            ]

        files = []
        for start in range(0, len(contents), self._threads):
            with ExitStack() as stack:
                some: list[tuple[Document, range] | ImageError] = []
                for content in contents[start : start + self._threads]:
                    try:
                        document = stack.enter_context(await self._opened(content, has_left))
                        numbers = _numbers(document, page, room)
                        some.append((document, numbers))
                        room -= len(numbers)
                    except ImageError as error:
                        some.append(error)
                # None may be closed while another's failure leaves it being read.
                for rows in await asyncio.gather(*map(rows_of, some), return_exceptions=True):
                    if isinstance(rows, BaseException):
                        raise rows
                    files.append(rows)
        return files

    async def preview_of_crop(self, content: Content, has_left: HasLeft) -> dict[str, Any]:
        return await self._in_turn(lambda: _preview_of(load_grey_or_rgb(content)), MOST_PIXELS, has_left)

    async def written(
        self,
        content: Content,
        name: str,
        page: int | None,
        most: int,
        reader: PageReader,
        to: PageFormat,
        has_left: HasLeft,
    ) -> Response:
        """Pages that could not be read are listed in a header. Raises `ImageError`."""
        if to == "pdf":
            require_pdf()
        with closing(await self._opened(content, has_left)) as document, ExitStack() as unless_sent:
            if document.is_pdf and not reader.finds_lines:
                raise RefusedError("A PDF has whole pages, and this reads crops. Add `whole=true`.")
            numbers = _numbers(document, page, most)
            if to in FOR_ONE_PAGE and len(numbers) > 1:
                raise RefusedError(f"This format holds one page, and the file has {len(numbers):,}. Add `page=1`.")
            answers = await self._each(lambda _, at: reader.read(document.scan(at))[0], document, numbers, has_left)
            errors = {number: answer for number, answer in answers.items() if isinstance(answer, ImageError)}
            if len(errors) == len(answers):
                raise errors[numbers[0]]
            # A PDF keeps all its pages.
            wanted = map(answers.get, range(1, document.count + 1) if to == "pdf" else numbers)
            layouts = [own.as_page() if isinstance(own, Layout) else None for own in wanted]
            file = unless_sent.enter_context(tempfile.TemporaryFile())
            await self._in_turn(lambda: write_pages(file, to, layouts, document, name), document.page_pixels, has_left)
            unless_sent.pop_all()
        headers = {"content-length": str(file.tell())}
        if errors:
            headers["glyphsmith-unread-pages"] = ", ".join(map(str, errors))
        return StreamingResponse(_chunks_of(file), headers=headers, media_type=_MEDIA_TYPES.get(to, "application/xml"))

    async def _opened(self, content: Content, has_left: HasLeft) -> Document:
        return await self._in_turn(lambda: Document(content, MOST_WHOLE_PIXELS), 0, has_left)

    async def _each(
        self, read: Callable[[Document, int], _Made], document: Document, numbers: range, has_left: HasLeft
    ) -> dict[int, _Made | ImageError]:
        answers: dict[int, _Made | ImageError] = {}
        for number in numbers:
            try:
                answers[number] = await self._in_turn(partial(read, document, number), document.page_pixels, has_left)
            except ImageError as error:
                answers[number] = type(error)(str(error))
        return answers

    async def _in_turn(self, work: Callable[[], _Made], pixels: int, has_left: HasLeft) -> _Made:
        """A turn needs a free thread, and room in memory for the `pixels` that the work decodes."""
        running = self._running
        self.waiting += 1
        try:
            async with self._queue:
                while running and (len(running) == self._threads or sum(running) + pixels > MOST_WHOLE_PIXELS):
                    self._has_ended.clear()
                    await self._has_ended.wait()
                running.append(pixels)
        finally:
            self.waiting -= 1
        try:
            if await has_left():
                raise ClientDisconnect
            return await asyncio.wrap_future(self._pool.submit(work))
        finally:
            running.remove(pixels)
            self._has_ended.set()


def _numbers(document: Document, page: int | None, most: int) -> range:
    if page and page > document.count:
        raise ImageError(f"it has no page {page:,}, only {document.count:,}. Ask for one of those.")
    numbers = range(page, page + 1) if page else range(1, document.count + 1)
    if len(numbers) > most:
        raise ImageSizeError(
            f"it has {document.count:,} pages, and there is room for {most:,}. Split it. Or ask for one, with `page`."
        )
    return numbers


def _preview_of(pixels: Pixels) -> dict[str, Any]:
    height, width, channels = pixels.shape
    jpeg = as_jpeg(pixels[:, :, 0] if channels == 1 else pixels, _PREVIEW_SIDE)
    return {"url": "data:image/jpeg;base64," + base64.b64encode(jpeg).decode(), "width": width, "height": height}


def _chunks_of(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 1 << 20), b"")
