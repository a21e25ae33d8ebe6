"""What both apps have: static files, and errors as JSON."""

import asyncio
import mimetypes
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException as AnyHttpError
from starlette.requests import ClientDisconnect

from glyphsmith._version import __version__
from glyphsmith.core.messages import GlyphsmithError, RefusedError
from glyphsmith.web.access import error_response

BODY_SECONDS = 30
_LEAST_BYTES_A_SECOND = 20_000
_STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}
_ROUTING_ERRORS = {
    "Not Found": "There is no such route. Open / for this server's page.",
    "Method Not Allowed": "This route does not take that method. Use one that the `Allow` header names.",
}


def new_app(page: str, **options: Any) -> FastAPI:
    # Python takes these from the Windows registry, where they may be text/plain, which no browser would run.
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    # FastAPI's own documentation pages load scripts from the network.
    app = FastAPI(title="Glyphsmith", version=__version__, docs_url=None, redoc_url=None, **options)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_api_route("/", lambda: FileResponse(_STATIC / page), include_in_schema=False)
    for kind in (AnyHttpError, RequestValidationError, GlyphsmithError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _as_json)
    return app


async def _as_json(request: Request, error: Exception) -> Response:
    if isinstance(error, AnyHttpError):
        message = _ROUTING_ERRORS.get(error.detail, error.detail)
        return error_response(error.status_code, message, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return error_response(422, f"`{first['loc'][-1]}` is not valid: {first['msg']}.")
    if isinstance(error, RefusedError | ClientDisconnect):
        return error_response(400, str(error))
    if isinstance(error, GlyphsmithError):
        return error_response(500, str(error))
    return error_response(500, f"The server failed at this request ({type(error).__name__}). Its own output says more.")


async def limited_body(request: Request, most_bytes: int, seconds: float = BODY_SECONDS) -> AsyncIterator[bytes]:
    """One that declares itself too large is refused unread. It may fall `seconds` behind a slow line's pace."""
    too_large = HTTPException(
        413, f"The body is over {most_bytes / 1e6:g} MB. Send a smaller file, or fewer at a time."
    )
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    now = asyncio.get_running_loop().time
    size, chunks, deadline = 0, request.stream(), now() + seconds
    while True:
        try:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise HTTPException(
                408, f"The body stopped arriving, or came too slowly, for {seconds:g} s. Send it again."
            ) from None
        if chunk is None:
            return
        if (size := size + len(chunk)) > most_bytes:
            raise too_large
        deadline = min(deadline + len(chunk) / _LEAST_BYTES_A_SECOND, now() + seconds)
        yield chunk
