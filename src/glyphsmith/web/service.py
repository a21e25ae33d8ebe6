"""The reading service."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Self

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.routing import Route

from glyphsmith.core.errors import ImageError, ImageSizeError, NotAnImageError, RefusedError
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.core.results import ReadOptions, as_fields
from glyphsmith.jobs.info import facts_of
from glyphsmith.media.decoding import is_pdf
from glyphsmith.media.documents import may_have_pages
from glyphsmith.media.encoding import as_jpeg
from glyphsmith.media.loading import Box, load_image, parse_box
from glyphsmith.modelfile.opening import ModelFile, default_threads
from glyphsmith.modelfile.spec import Constraint
from glyphsmith.reading.decoding.constraints import constraint_from
from glyphsmith.reading.pages.reader import PageReader
from glyphsmith.reading.reader import Reader, reads_whole
from glyphsmith.web.batching import MOST_WHOLE_PIXELS, Answer, Batcher, Method
from glyphsmith.web.common import BODY_SECONDS, limited_body, new_app
from glyphsmith.web.documents import Documents

_BINARY = {"type": "string", "format": "binary"}
_SEVERAL = {"type": "object", "properties": {"images": {"type": "array", "items": _BINARY}}}
_BODY = {
    "required": True,
    "content": {
        "image/*": {"schema": _BINARY},
        "application/pdf": {"schema": _BINARY},
        "multipart/form-data": {"schema": _SEVERAL},
    },
}
_STATUSES = {NotAnImageError: 415, ImageSizeError: 413}
_CACHED_CONSTRAINTS = 16


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 20_000_000
    body_seconds: float = BODY_SECONDS
    images_in_request: int = 256
    # Of all requests that are being received or read.
    images_in_all: int = 1024
    bytes_in_all: int = 200_000_000


class Options(BaseModel):
    """As for `glyphsmith read`."""

    model_config = ConfigDict(extra="forbid")

    allow: str | None = None
    pattern: str | None = Field(None, max_length=1000)
    lexicon: list[str] | None = Field(None, description="An entry. Repeat it for each.")
    crop: str | None = Field(None, description="X,Y,W,H")
    min_confidence: float | None = Field(None, ge=0, le=1)
    top: int = Field(1, ge=1, le=20)
    characters: bool = False
    whole: bool | None = None
    page: int | None = Field(None, ge=1, description="Only this page of a PDF or a TIFF.")
    to: PageFormat | None = Field(None, description="Answer with a file in this format.")

    @classmethod
    def of(cls, query: QueryParams) -> Self:
        try:
            return cls.model_validate({**query, "lexicon": query.getlist("lexicon") or None})
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None

    @classmethod
    def parameters(cls) -> list[dict[str, Any]]:
        """For OpenAPI."""
        fields = cls.model_json_schema()["properties"]
        return [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]


class ReadRegion(BaseModel):
    """`points` are four corners, clockwise from the text's top left."""

    text: str
    confidence: float
    points: list[tuple[float, float]]
    constraint: Literal["met", "forced", "unmet"] | None = None
    review: bool | None = None


class Read(BaseModel):
    """With `alternatives` and `characters` if they were asked for. Among several, each has its `file` or `page`."""

    file: str | None = None
    page: int | None = None
    text: str | None = None
    confidence: float | None = None
    constraint: Literal["met", "forced", "unmet"] | None = None
    hint: str | None = None
    review: bool | None = None
    regions: list[ReadRegion] | None = None
    error: str | None = None


class ErrorBody(BaseModel):
    error: str


class _Room:
    """Counts what is in flight. Only the event loop touches it."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._images, self._bytes = limits, 0, 0

    def take(self, claim: list[int], images: int, size: int) -> None:
        """Adds to a request's `claim` of images and bytes."""
        if self._images + images > self._limits.images_in_all or self._bytes + size > self._limits.bytes_in_all:
            raise HTTPException(503, "The queue is full. Try again in a moment.", {"retry-after": "1"})
        self._images, self._bytes = self._images + images, self._bytes + size
        claim[:] = claim[0] + images, claim[1] + size

    def give_back(self, claim: list[int]) -> None:
        self._images, self._bytes = self._images - claim[0], self._bytes - claim[1]


def reading_app(
    model: ModelFile, limits: Limits = Limits(), threads: int | None = None, whole: bool | None = None
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.batcher = Batcher(model.spec, threads or default_threads())
        app.state.documents = Documents(threads or default_threads())
        yield
        await run_in_threadpool(app.state.batcher.close)

    app, room = new_app("read.html", lifespan=lifespan), _Room(limits)
    is_whole = reads_whole(model.spec, whole)
    plain_reader = Reader(model, whole=is_whole)

    @lru_cache(_CACHED_CONSTRAINTS)
    def other_reader(constraint: Constraint | None, whole: bool) -> Reader:
        return Reader(model.constrained(constraint), whole=whole)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "waiting": app.state.batcher.waiting}

    @app.get("/info")
    async def info() -> dict[str, Any]:
        """The model's metadata, as `glyphsmith info --json` prints it, with only the file's name."""
        overridden = {} if whole is None else {"whole": whole}
        return facts_of(model) | {"file": model.path.name} | overridden

    # Decoding takes memory, and these are only for show.
    one_picture = asyncio.Lock()

    def as_picture(content: bytes) -> bytes:
        return as_jpeg(load_image(content, most_pixels=MOST_WHOLE_PIXELS))

    @app.post("/picture", include_in_schema=False)
    async def picture(request: Request) -> Response:
        """For the page, an image whose format the browser cannot show."""
        claim = [0, 0]
        try:
            room.take(claim, 1, 0)
            _, (content, *_) = await _images(request, limits, room, claim)
            async with one_picture:
                return Response(await run_in_threadpool(as_picture, content), media_type="image/jpeg")
        except ImageError as error:
            raise _cannot_read([], error) from None
        finally:
            room.give_back(claim)

    async def read(request: Request) -> Response:
        """One image as the body gives one reading. Several as multipart, or several pages, give a list, in order."""
        query = Options.of(request.query_params)
        box = parse_box(query.crop) if query.crop else None
        options = ReadOptions(query.top, query.characters, is_whole if query.whole is None else query.whole)
        claim = [0, 0]
        try:
            room.take(claim, 1, 0)
            constraint = constraint_from(query.allow, query.pattern, query.lexicon)
            reader = plain_reader
            if constraint or options.whole != is_whole:
                reader = await run_in_threadpool(other_reader, constraint, options.whole)
            may_search = options.whole or query.top > 1 or bool(constraint or model.spec.constraint)
            names, contents = await _images(request, limits, room, claim)
            room.take(claim, len(contents) - 1, 0)
            if query.to:
                pages = await run_in_threadpool(PageReader, model.constrained(constraint), options.whole)
                return await _as_file(request, query, query.to, pages, names, contents, limits)
            answers = await _answers(request, query.page, Method(reader, options, may_search), box, contents, limits)
        finally:
            room.give_back(claim)
        errors = [answer for _, _, answer in answers if isinstance(answer, ImageError)]
        if len(errors) == len(answers):
            raise _cannot_read(names, errors[0])
        rows = []
        for at, page, answer in answers:
            row: dict[str, Any] = ({"file": names[at]} if names else {}) | ({"page": page} if page else {})
            rows.append(
                row
                | (
                    {"error": str(answer)}
                    if isinstance(answer, ImageError)
                    else as_fields(answer, options, query.min_confidence)
                )
            )
        return JSONResponse(rows if names or len(rows) > 1 else rows[0])

    # The plain route answers, since FastAPI's own adds to the cost of each request. That one is for OpenAPI.
    app.router.routes.insert(0, Route("/read", read, methods=["POST"]))
    problems: dict[int | str, Any] = {status: {"model": ErrorBody} for status in (400, 408, 413, 415, 422, 503)}
    inputs = {"parameters": Options.parameters(), "requestBody": _BODY}
    app.post("/read", response_model=Read | list[Read], responses=problems, openapi_extra=inputs)(read)
    return app


async def _answers(
    request: Request, page: int | None, method: Method, box: Box | None, contents: list[bytes], limits: Limits
) -> list[tuple[int, int | None, Answer]]:
    """Each with the place of its file, and its page in a file of several."""
    state, has_left = request.app.state, request.is_disconnected
    if not (page or (method.options.whole and any(map(may_have_pages, contents)))):
        return [(at, None, own) for at, own in enumerate(await state.batcher.read(contents, box, method, has_left))]
    if not method.options.whole:
        raise RefusedError("`page` is for whole pages, and this reads crops. Add `whole=true`.")
    answers: list[tuple[int, int | None, Answer]] = []
    for at, content in enumerate(contents):
        most = max(0, limits.images_in_request - len(answers))
        try:
            pages = await state.documents.readings(content, page, most, method.reader, box, method.options, has_left)
        except ImageError as error:
            pages = [(None, error)]
        answers += [(at, number, answer) for number, answer in pages]
    return answers


async def _as_file(
    request: Request,
    query: Options,
    to: PageFormat,
    reader: PageReader,
    names: list[str],
    contents: list[bytes],
    limits: Limits,
) -> Response:
    if len(contents) > 1 or query.model_dump(exclude_defaults=True).keys() & {
        "crop",
        "top",
        "characters",
        "min_confidence",
    }:
        raise RefusedError("`to` takes one file, and none of `crop`, `top`, `characters` and `min_confidence`.")
    if is_pdf(contents[0]) and not reader.finds_lines:
        raise RefusedError("A PDF has whole pages, and this reads crops. Add `whole=true`.")
    documents: Documents = request.app.state.documents
    try:
        name, most = names[0] if names else "image", limits.images_in_request
        return await documents.written(contents[0], name, query.page, most, reader, to, request.is_disconnected)
    except ImageError as error:
        raise _cannot_read(names, error) from None


def _cannot_read(names: list[str], error: ImageError) -> HTTPException:
    return HTTPException(_STATUSES.get(type(error), 422), f"Cannot read {names[0] if names else 'the image'}: {error}")


class _Parser(MultiPartParser):
    """Starlette's drops a part that is cut short, and says nothing."""

    has_ended = False

    def on_end(self) -> None:
        self.has_ended = True


async def _images(request: Request, limits: Limits, room: _Room, claim: list[int]) -> tuple[list[str], list[bytes]]:
    """The names are empty unless the body is multipart."""

    async def chunks() -> AsyncGenerator[bytes, None]:
        async for chunk in limited_body(request, limits.body_bytes, limits.body_seconds):
            room.take(claim, 0, len(chunk))
            yield chunk

    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return [], [b"".join([chunk async for chunk in chunks()])]
    parser = _Parser(request.headers, chunks(), max_files=limits.images_in_request)
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"The multipart body cannot be used: {getattr(error, 'message', error)}") from None
    try:
        if not parser.has_ended:
            raise HTTPException(400, "The multipart body is cut short: it lacks its closing boundary. Send it again.")
        files = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
        if not files or len(files) < len(form.multi_items()):
            raise HTTPException(400, "Every part of a multipart body must be a file. Put options in the URL's query.")
        return [file.filename or "" for file in files], [await file.read() for file in files]
    finally:
        await form.close()
