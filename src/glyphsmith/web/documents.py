"""The service's work on files of several pages, and its answers as documents."""

import asyncio
import io
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from typing import TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from glyphsmith.core.errors import ImageError, ImageSizeError, RefusedError
from glyphsmith.core.layout import Layout
from glyphsmith.core.machine import require_pdf
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.core.results import Reading, ReadOptions
from glyphsmith.media.documents import Document
from glyphsmith.media.loading import Box
from glyphsmith.output.pages import FOR_ONE_PAGE, write_pages
from glyphsmith.reading.crop import Picture
from glyphsmith.reading.pages.reader import PageReader
from glyphsmith.reading.reader import Reader
from glyphsmith.web.batching import MOST_WHOLE_PIXELS, Answer

_Made = TypeVar("_Made")
HasLeft = Callable[[], Awaitable[bool]]
_MEDIA_TYPES = {
    "text": "text/plain; charset=utf-8",
    "alto": "application/xml",
    "page": "application/xml",
    "hocr": "text/vnd.hocr+html; charset=utf-8",
    "pdf": "application/pdf",
}


class Documents:
    """Requests take turns page by page, so that a long file holds up no other. All raise `ImageError`."""

    def __init__(self, threads: int) -> None:
        self._turns = asyncio.Semaphore(threads)

    async def readings(
        self,
        content: bytes,
        page: int | None,
        most: int,
        reader: Reader,
        box: Box | None,
        options: ReadOptions,
        has_left: HasLeft,
    ) -> list[tuple[int | None, Answer]]:
        """Each with its number, if the file has several pages."""
        with closing(await self._in_turn(lambda: Document(content, MOST_WHOLE_PIXELS), has_left)) as document:

            def read(number: int) -> Reading:
                scan = document.scan(number)
                picture = Picture.of(scan.pixels, box, scan.notes)
                return next(reader.read_many([picture], top=options.top, characters=options.characters))

            answers = await self._each(read, _numbers(document, page, most), has_left)
            return [(number if document.count > 1 else None, answer) for number, answer in answers.items()]

    async def written(
        self,
        content: bytes,
        name: str,
        page: int | None,
        most: int,
        reader: PageReader,
        to: PageFormat,
        has_left: HasLeft,
    ) -> Response:
        """Pages that could not be read are listed in a header."""
        if to == "pdf":
            require_pdf()
        with closing(await self._in_turn(lambda: Document(content, MOST_WHOLE_PIXELS), has_left)) as document:
            numbers = _numbers(document, page, most)
            if to in FOR_ONE_PAGE and len(numbers) > 1:
                raise RefusedError(f"This format holds one page, and the file has {len(numbers):,}. Add `page=1`.")
            answers = await self._each(lambda at: reader.read(document.scan(at).pixels)[0], numbers, has_left)
            errors = {number: answer for number, answer in answers.items() if isinstance(answer, ImageError)}
            if len(errors) == len(answers):
                raise errors[numbers[0]]
            # A PDF keeps all its pages.
            wanted = map(answers.get, range(1, document.count + 1) if to == "pdf" else numbers)
            layouts, file = [own if isinstance(own, Layout) else None for own in wanted], io.BytesIO()
            await self._in_turn(lambda: write_pages(file, to, layouts, document, name), has_left)
        headers = {"glyphsmith-unread-pages": ", ".join(map(str, errors))} if errors else {}
        return Response(file.getvalue(), headers=headers, media_type=_MEDIA_TYPES[to])

    async def _each(
        self, read: Callable[[int], _Made], numbers: range, has_left: HasLeft
    ) -> dict[int, _Made | ImageError]:
        answers: dict[int, _Made | ImageError] = {}
        for number in numbers:
            try:
                answers[number] = await self._in_turn(partial(read, number), has_left)
            except ImageError as error:
                answers[number] = type(error)(str(error))
        return answers

    async def _in_turn(self, work: Callable[[], _Made], has_left: HasLeft) -> _Made:
        async with self._turns:
            if await has_left():
                raise ClientDisconnect
            return await run_in_threadpool(work)


def _numbers(document: Document, page: int | None, most: int) -> range:
    if page and page > document.count:
        raise ImageError(f"it has no page {page:,}, only {document.count:,}. Ask for one of those.")
    numbers = range(page, page + 1) if page else range(1, document.count + 1)
    if len(numbers) > most:
        raise ImageSizeError(
            f"it has {document.count:,} pages, and there is room for {most:,}. Ask for one, with `page`."
        )
    return numbers
