"""The reading service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import Any, Literal, Self

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.routing import Route

from glyphsmith.core.errors import ImageError, ImageSizeError, NotAnImageError, RefusedError
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.document.reading import ReadOptions, as_fields
from glyphsmith.jobs.info import facts_of
from glyphsmith.media.loading import Box, parse_box
from glyphsmith.modelfile.opening import ModelFile, default_threads
from glyphsmith.modelfile.spec import Constraint
from glyphsmith.pipeline.decoding.constraints import constraint_from
from glyphsmith.pipeline.layout.reader import PageReader
from glyphsmith.pipeline.reader import Reader, reads_whole
from glyphsmith.web.batching import Batcher, Method
from glyphsmith.web.common import new_app
from glyphsmith.web.documents import Documents, Row
from glyphsmith.web.uploads import Content, InFlight, Limits, Upload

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
_USUAL_LIMITS = Limits()
_NOT_WITH_TO = {"crop", "top", "characters", "min_confidence", "preview"}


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
    preview: bool = Field(False, description="Add a small picture of each image or page, as it was read.")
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


class Preview(BaseModel):
    """`url` holds a JPEG. The size is that of the image that was read, in which `points` are given."""

    url: str
    width: int
    height: int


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
    preview: Preview | None = None
    error: str | None = None


class ErrorBody(BaseModel):
    error: str


def reading_app(
    model: ModelFile, limits: Limits = _USUAL_LIMITS, threads: int | None = None, whole: bool | None = None
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.batcher = Batcher(model.spec, threads or default_threads())
        app.state.documents = Documents(threads or default_threads())
        yield
        await run_in_threadpool(app.state.batcher.close)
        await run_in_threadpool(app.state.documents.close)

    app, in_flight = new_app("read.html", lifespan=lifespan), InFlight(limits)
    is_whole = reads_whole(model.spec, whole)
    plain_reader = Reader(model, whole=is_whole)

    @lru_cache(_CACHED_CONSTRAINTS)
    def other_reader(constraint: Constraint | None, whole: bool) -> Reader:
        return Reader(model.constrained(constraint), whole=whole)

    @lru_cache(_CACHED_CONSTRAINTS)
    def page_reader(constraint: Constraint | None, whole: bool) -> PageReader:
        return PageReader(model.constrained(constraint), whole)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "waiting": app.state.batcher.waiting + app.state.documents.waiting}

    @app.get("/info")
    async def info() -> dict[str, Any]:
        """The model's metadata, as `glyphsmith info --json` prints it, with only the file's name."""
        overridden = {} if whole is None else {"whole": whole}
        most = {
            "bytes": limits.body_bytes,
            "bytes_of_crops": limits.body_bytes_of_crops,
            "pages": limits.images_in_request,
        }
        return facts_of(model) | {"file": model.path.name, "limits": most} | overridden

    async def read(request: Request) -> Response:
        """One image as the body gives one reading. Several as multipart, or several pages, give a list, in order."""
        query = Options.of(request.query_params)
        box = parse_box(query.crop) if query.crop else None
        options = ReadOptions(query.top, query.characters, is_whole if query.whole is None else query.whole)
        constraint = constraint_from(query.allow, query.pattern, query.lexicon)
        with closing(Upload(request, in_flight)) as upload:
            await upload.receive(options.whole)
            if query.to:
                pages = await run_in_threadpool(page_reader, constraint, options.whole)
                return await _as_file(request, query, query.to, pages, upload, limits)
            reader = plain_reader
            if constraint or options.whole != is_whole:
                reader = await run_in_threadpool(other_reader, constraint, options.whole)
            method = Method(reader, options, query.top > 1 or bool(constraint or model.spec.constraint))
            files = await _rows(request, query, method, box, upload.contents, limits)
        names, answers = upload.names, [row.answer for rows in files for row in rows]
        errors = [answer for answer in answers if isinstance(answer, ImageError)]
        if len(errors) == len(answers):
            raise _cannot_read(names, errors[0])
        listed = [
            ({"file": names[at]} if names else {}) | _fields(row, options, query.min_confidence)
            for at, rows in enumerate(files)
            for row in rows
        ]
        return JSONResponse(listed if names or len(listed) > 1 else listed[0])

    # The plain route answers, since FastAPI's own adds to the cost of each request. That one is for OpenAPI.
    app.router.routes.insert(0, Route("/read", read, methods=["POST"]))
    problems: dict[int | str, Any] = {status: {"model": ErrorBody} for status in (400, 408, 413, 415, 422, 503)}
    inputs = {"parameters": Options.parameters(), "requestBody": _BODY}
    app.post("/read", response_model=Read | list[Read], responses=problems, openapi_extra=inputs)(read)
    return app


async def _rows(
    request: Request, query: Options, method: Method, box: Box | None, contents: list[Content], limits: Limits
) -> list[list[Row]]:
    """For each file, its pages."""
    documents: Documents = request.app.state.documents
    has_left, most = request.is_disconnected, limits.images_in_request
    if method.options.whole:
        return await documents.readings(contents, query.page, most, method, box, query.preview, has_left)
    if query.page:
        raise RefusedError("`page` is for whole pages, and this reads crops. Add `whole=true`.")
    files = []
    for content, answer in zip(
        contents, await request.app.state.batcher.read(contents, box, method, has_left), strict=True
    ):
        is_shown = query.preview and not isinstance(answer, ImageError)
        files.append([Row(answer, None, await documents.preview_of_crop(content, has_left) if is_shown else None)])
    return files


def _fields(row: Row, options: ReadOptions, min_confidence: float | None) -> dict[str, Any]:
    answer, page, preview = row
    fields = {"error": str(answer)} if isinstance(answer, ImageError) else as_fields(answer, options, min_confidence)
    return ({"page": page} if page else {}) | fields | ({"preview": preview} if preview else {})


async def _as_file(
    request: Request, query: Options, to: PageFormat, reader: PageReader, upload: Upload, limits: Limits
) -> Response:
    if len(upload.contents) > 1 or query.model_dump(exclude_defaults=True).keys() & _NOT_WITH_TO:
        raise RefusedError(
            "`to` takes one file, and none of `crop`, `top`, `characters`, `min_confidence` and `preview`."
        )
    documents: Documents = request.app.state.documents
    # A client may send a path, with either kind of slash.
    name, most = PureWindowsPath(*upload.names).name or "image", limits.images_in_request
    try:
        return await documents.written(upload.contents[0], name, query.page, most, reader, to, request.is_disconnected)
    except ImageError as error:
        raise _cannot_read(upload.names, error) from None


def _cannot_read(names: list[str], error: ImageError) -> HTTPException:
    return HTTPException(_STATUSES.get(type(error), 422), f"Cannot read {names[0] if names else 'the image'}: {error}")
