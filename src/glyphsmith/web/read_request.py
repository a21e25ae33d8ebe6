"""The work of one request to the service: from its files to pages that have been read, or to a document."""

import asyncio
import base64
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PureWindowsPath
from typing import Any, BinaryIO, NamedTuple, Self, TypeVar, cast

from fastapi import HTTPException
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response, StreamingResponse

from glyphsmith.core.machine import require_pdf
from glyphsmith.core.messages import ImageError, ImageSizeError, NotAnImageError, RefusedError
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.document.given import GivenImage, page_of
from glyphsmith.document.multipage import Document, may_have_pages
from glyphsmith.document.page import Page
from glyphsmith.document.reading import Reading, ReadOptions
from glyphsmith.formats.writers import FOR_ONE_PAGE, write_pages
from glyphsmith.jobs.read import least_confidence
from glyphsmith.media.image_formats import as_jpeg
from glyphsmith.media.loading import Box, Scan, load_grey_or_rgb
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.choosing import may_be_whole, pipeline_for
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.web.uploads import Content, Upload
from glyphsmith.web.work_queue import MOST_WHOLE_PIXELS, WorkQueue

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
_STATUSES = {NotAnImageError: 415, ImageSizeError: 413}
_NOT_WITH_TO = {"crop", "top", "characters", "min_confidence", "precision", "preview"}


class Options(BaseModel):
    """As for `glyphsmith read`."""

    model_config = ConfigDict(extra="forbid")

    allow: str | None = None
    pattern: str | None = Field(None, max_length=1000)
    lexicon: list[str] | None = Field(None, description="An entry. Repeat it for each.")
    check: str | None = Field(None, max_length=100, description="The name of a check digit, such as iso6346.")
    crop: str | None = Field(None, description="X,Y,W,H")
    min_confidence: float | None = Field(None, ge=0, le=1)
    precision: float | None = Field(None, gt=0, lt=1, description="In place of min_confidence.")
    top: int = Field(1, ge=1, le=20)
    characters: bool = False
    whole: bool | None = None
    page: int | None = Field(None, ge=1, description="Only this page of a PDF or a TIFF.")
    preview: bool = Field(False, description="Add a small picture of each image or page, as it was read.")
    to: PageFormat | None = Field(None, description="Answer with a file in this format.")

    @classmethod
    def of(cls, query: QueryParams) -> Self:
        try:
            return cls.model_validate({**query, "lexicon": query.getlist("lexicon") or None})
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None


class Pipelines(NamedTuple):
    """For the queue of crops, and for that of pages. A model that judges each image by its looks needs both."""

    crops: Pipeline | None
    pages: Pipeline

    @classmethod
    def of(cls, model: ModelFile, whole: bool | None, layout: bool) -> Self:
        pages = pipeline_for(model, whole, layout=layout, most_pixels=MOST_WHOLE_PIXELS)
        return cls(None if pages.whole else Pipeline.of(model, False, most_pixels=MOST_CROP_PIXELS), pages)


class _Answer(NamedTuple):
    page: Page
    preview: dict[str, Any] | None = None


@dataclass(frozen=True)
class _ReadBatch:
    """It is equal for requests that may share a batch."""

    pipeline: Pipeline
    options: ReadOptions

    def __call__(self, pages: list[Page], is_stopped: Callable[[], bool]) -> list[Page]:
        return self.pipeline.read(pages, self.options, is_stopped=is_stopped)


@dataclass
class ReadRequest:
    """`crops` is the queue for reading crops, and `pages` the one for all work that takes longer."""

    query: Options
    box: Box | None
    upload: Upload
    pipelines: Pipelines
    crops: WorkQueue
    pages: WorkQueue

    def __post_init__(self) -> None:
        least = least_confidence(self.pipelines.pages, self.query.min_confidence, self.query.precision)
        self._options = ReadOptions(self.query.top, self.query.characters, min_confidence=least)
        self._has_left = self.upload.request.is_disconnected

    async def response(self) -> Response:
        try:
            return await (self._as_file(self.query.to) if self.query.to else self._as_json())
        except ImageError as error:
            name = self.upload.names[0] if self.upload.names else "the image"
            raise HTTPException(_STATUSES.get(type(error), 422), f"Cannot read {name}: {error}") from None

    async def _as_json(self) -> Response:
        """Raises the first `ImageError` if nothing could be read."""
        names, listed, errors = self.upload.names, [], []
        for at, answers in enumerate(await self._of_files()):
            for page, preview in answers:
                fields: dict[str, Any] = {"file": names[at] if names else None}
                fields |= replace(Reading.of(page, self._options), file=None).to_dict() | {"preview": preview}
                listed.append({key: value for key, value in fields.items() if value is not None})
                errors += [page.error] if page.error else []
        if len(errors) == len(listed):
            raise errors[0]
        return JSONResponse(listed if names or len(listed) > 1 else listed[0])

    async def _as_file(self, to: PageFormat) -> Response:
        """Pages that could not be read are listed in a header. Raises `ImageError`."""
        content, *others = self.upload.contents
        if others or self.query.model_dump(exclude_defaults=True).keys() & _NOT_WITH_TO:
            raise RefusedError(
                "`to` takes one file, and none of `crop`, `top`, `characters`, `min_confidence`, `precision` and "
                "`preview`."
            )
        if to == "pdf":
            require_pdf()
        # A client may send a path, with either kind of slash.
        name = PureWindowsPath(*self.upload.names).name or "image"
        with await self._opened(content) as document, ExitStack() as unless_sent:
            if document.is_pdf and not self.pipelines.pages.for_pages:
                raise RefusedError("A PDF has whole pages, and this reads crops. Add `whole=true`.")
            numbers = self._numbers(document, self.upload.limits.images_in_request)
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

    async def _of_files(self) -> list[list[_Answer]]:
        contents, (for_crops, for_pages) = self.upload.contents, self.pipelines
        if self.query.page and not for_pages.for_pages:
            raise RefusedError("`page` is for whole pages, and this reads crops. Add `whole=true`.")
        if self.query.page or not for_crops:
            return await self._of_documents(contents)
        files = await self._of_crops(for_crops)
        if for_pages.for_pages:
            firsts = enumerate(answers[0].page for answers in files)
            doubted = [at for at, own in firsts if own.error or may_be_whole(own) or may_have_pages(contents[at])]
            for at, answers in zip(doubted, await self._of_documents([contents[at] for at in doubted]), strict=True):
                files[at] = answers
        return files

    async def _of_crops(self, pipeline: Pipeline) -> list[list[_Answer]]:
        """A crop needs no opening, and shares its batch with those of other requests."""
        contents = self.upload.contents
        # A search can take far longer than the network, and cannot be given up once it has begun.
        is_slow = self.query.top > 1 or pipeline.model.spec.constraint
        size = 1 if is_slow or not all(isinstance(own, bytes) for own in contents) else _MOST_CROPS_AT_ONCE
        given = [page_of(content, self.box) for content in contents]
        pages = await self.crops.map(_ReadBatch(pipeline, self._options), given, self._has_left, size)
        if not self.query.preview:
            return [[_Answer(page)] for page in pages]
        previews = (partial(_with_preview, *pair) for pair in zip(pages, given, strict=True))
        return [[await self._in_turn(preview, MOST_CROP_PIXELS)] for preview in previews]

    async def _of_documents(self, contents: Sequence[Content]) -> list[list[_Answer]]:
        """As many are open at once as there are threads."""
        files, room = dict[int, list[_Answer]](), self.upload.limits.images_in_request
        for start in range(0, len(contents), self.pages.thread_count):
            with ExitStack() as stack:
                opened = {}
                for at, content in enumerate(contents[start : start + self.pages.thread_count], start):
                    try:
                        document = stack.enter_context(await self._opened(content))
                        opened[at] = document, (numbers := self._numbers(document, room))
                        room -= len(numbers)
                    except ImageError as error:
                        files[at] = [_Answer(Page(error=error))]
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
        wanted = self.query.page
        if wanted and wanted > document.count:
            raise ImageError(f"it has no page {wanted:,}, only {document.count:,}. Ask for one of those.")
        numbers = range(wanted or 1, (wanted or document.count) + 1)
        if len(numbers) > room:
            raise ImageSizeError(
                f"it has {document.count:,} pages, and there is room for {room:,}. "
                "Split it. Or ask for one, with `page`."
            )
        return numbers

    async def _read(self, document: Document, numbers: range) -> list[_Answer]:
        """Each page takes a turn of its own, so that a long file holds up no other."""

        def read(number: int) -> _Answer:
            given = document.page(number, box=self.box)
            (page,) = self.pipelines.pages.read([given], self._options)
            return _with_preview(page, given) if self.query.preview else _Answer(page)

        return [await self._in_turn(partial(read, number), document.page_pixels) for number in numbers]

    async def _in_turn(self, work: Callable[[], _Made], pixels: int) -> _Made:
        if await self._has_left():
            raise ClientDisconnect
        made: list[_Made] = await self.pages.map(lambda *_: [work()], [None], self._has_left, pixels=pixels)
        return made[0]


def _with_preview(read: Page, given: Page) -> _Answer:
    if read.error:
        return _Answer(read)
    source = cast(GivenImage, given.image).source
    pixels = source.pixels if isinstance(source, Scan) else load_grey_or_rgb(source)
    height, width, _ = pixels.shape
    jpeg = as_jpeg(pixels, _PREVIEW_SIDE)
    url = "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
    return _Answer(read, {"url": url, "width": width, "height": height})


def _chunks_of(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 1 << 20), b"")
