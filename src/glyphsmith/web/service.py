"""`glyphsmith.serve`: the reading service's routes."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from functools import lru_cache
from typing import Any, Literal

from fastapi import FastAPI, Request
from fastapi.responses import Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.routing import Route

from glyphsmith.core.files import PathLike
from glyphsmith.document.reasons import Reason
from glyphsmith.jobs.info import facts_of
from glyphsmith.media.loading import parse_box
from glyphsmith.modelfile.opening import ModelFile, default_threads
from glyphsmith.modelfile.spec import Constraint
from glyphsmith.pipeline.choosing import takes_pages
from glyphsmith.pipeline.decoding.constraints import Lexicon, constraint_from
from glyphsmith.text.checks import Check
from glyphsmith.web.common import new_app
from glyphsmith.web.read_request import Options, Pipelines, ReadRequest
from glyphsmith.web.server import Listener, Server
from glyphsmith.web.uploads import InFlight, Limits, Upload
from glyphsmith.web.work_queue import WorkQueue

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
_CACHED_PIPELINES = 16
_USUAL_LIMITS = Limits()


class ReadRegion(BaseModel):
    """`points` are four corners, clockwise from the text's top left."""

    text: str
    confidence: float
    points: list[tuple[float, float]]
    constraint: Literal["met", "forced", "unmet"] | None = None
    reasons: list[Reason] | None = None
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
    reasons: list[Reason] | None = None
    hint: str | None = None
    review: bool | None = None
    regions: list[ReadRegion] | None = None
    preview: Preview | None = None
    error: str | None = None


class ErrorBody(BaseModel):
    error: str


def serve(
    model: PathLike,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    token: str | None = None,
    allow_host: str | Iterable[str] = (),
    allow: str | None = None,
    pattern: str | None = None,
    lexicon: Lexicon | None = None,
    check: str | Check | None = None,
    provider: str | None = None,
    whole: bool | None = None,
    wait: bool = True,
) -> Server:
    """Read images over HTTP: `POST /read`, or drop one on the page at the server's address.

    >>> serve("run", port=8000)
    http://127.0.0.1:8000/

    It prints its address and runs until Ctrl-C. Without `wait`, it returns at once, and serves in the background.
    `port` 0 picks a free one. Any `host` but loopback needs a `token`, which is made if none is given. `allow_host` are
    further host names to answer to. The other arguments are as for `Reader`, and apply to requests without their own.
    """
    app = asgi_app(model, allow=allow, pattern=pattern, lexicon=lexicon, check=check, provider=provider, whole=whole)
    server = Server(app, Listener(host, port, token, allow_host), "POST images to /read at this address, or open it.")
    return server.wait() if wait else server


def asgi_app(
    model: PathLike,
    *,
    allow: str | None = None,
    pattern: str | None = None,
    lexicon: Lexicon | None = None,
    check: str | Check | None = None,
    provider: str | None = None,
    whole: bool | None = None,
) -> FastAPI:
    """The routes and the page of `serve` as an ASGI app, to mount in your own or to run with a server of your choice.

    >>> app = fastapi.FastAPI()
    >>> app.mount("/ocr", asgi_app("run"))

    It asks for no token, and checks neither host names nor origins: who may reach it is for your server to decide.
    """
    # The service has a thread for each core, and each runs the network alone.
    opened = ModelFile(model, threads=1, provider=provider)
    return reading_app(opened.constrained(constraint_from(allow, pattern, lexicon, check)), whole=whole)


def reading_app(
    model: ModelFile, limits: Limits = _USUAL_LIMITS, threads: int | None = None, whole: bool | None = None
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        for queue in queues:
            await run_in_threadpool(queue.close)

    @lru_cache(_CACHED_PIPELINES)
    def pipelines_for(constraint: Constraint | None, whole: bool | None, layout: bool) -> Pipelines:
        return Pipelines.of(model.constrained(constraint), whole, layout)

    app, in_flight = new_app("read.html", lifespan=lifespan), InFlight(limits)
    # Each has its own threads, so that no crop waits behind a page.
    queues = crops, pages = [WorkQueue(threads or default_threads()) for _ in range(2)]
    usual = pipelines_for(None, whole, False)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "waiting": crops.waiting + pages.waiting}

    @app.get("/info")
    async def info() -> dict[str, Any]:
        """The model's metadata, as `glyphsmith info --json` prints it, with only the file's name."""
        overridden = {} if whole is None else {"whole": whole}
        most = {
            "bytes": limits.body_bytes,
            "bytes_of_crops": limits.body_bytes_of_crops,
            "pages": limits.images_in_request,
        }
        return facts_of(model) | {"file": model.path.name, "general": model.is_general, "limits": most} | overridden

    # The page asks for it. A server that has a token answers before this does.
    app.add_api_route("/token", lambda: {"token": None}, include_in_schema=False)

    async def read(request: Request) -> Response:
        """One image as the body gives one reading. Several as multipart, or several pages, give a list, in order."""
        query = Options.of(request.query_params)
        box = parse_box(query.crop) if query.crop else None
        constraint = constraint_from(query.allow, query.pattern, query.lexicon, query.check)
        pipelines, is_whole = usual, whole if query.whole is None else query.whole
        with closing(Upload(request, in_flight)) as upload:
            await upload.receive(limits.body_bytes if takes_pages(model, is_whole) else limits.body_bytes_of_crops)
            if constraint or query.to or is_whole != whole:
                pipelines = await run_in_threadpool(pipelines_for, constraint, is_whole, bool(query.to))
            return await ReadRequest(query, box, upload, pipelines, crops, pages).response()

    # The plain route answers, since FastAPI's own adds to the cost of each request. That one is for OpenAPI.
    app.router.routes.insert(0, Route("/read", read, methods=["POST"]))
    problems: dict[int | str, Any] = {status: {"model": ErrorBody} for status in (400, 408, 413, 415, 422, 503)}
    schemas = Options.model_json_schema()["properties"]
    parameters = [{"name": name, "in": "query", "schema": schema} for name, schema in schemas.items()]
    inputs = {"parameters": parameters, "requestBody": _BODY}
    app.post("/read", response_model=Read | list[Read], responses=problems, openapi_extra=inputs)(read)
    return app
