"""The labelling page's routes. They serve only the folder's own images."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool

from glyphsmith.core.errors import ImageError
from glyphsmith.media.image_formats import as_jpeg, as_png
from glyphsmith.pipeline.detection.search import LINES_OF_A_PAGE
from glyphsmith.web.access import SINGLE_FILE_HEADERS
from glyphsmith.web.common import limited_body, new_app
from glyphsmith.web.labelling.folder_state import Decision
from glyphsmith.web.labelling.label_file import ConflictError
from glyphsmith.web.labelling.models import FinalModel
from glyphsmith.web.labelling.page_names import page_named
from glyphsmith.web.labelling.session import Session
from glyphsmith.web.labelling.worklist import State

# Three versions of a dense page.
_MOST_BYTES = 2_000_000
_LISTED_AT_ONCE = 50
_LONGEST_SIDE = 5000

_Body = TypeVar("_Body")


class DrawnBox(BaseModel):
    file: str
    points: tuple[tuple[float, float], ...] = Field(min_length=4, max_length=4)


def labelling_app(session: Session, final: FinalModel, options: Sequence[str] = ()) -> FastAPI:
    """`options` are those that `label` must be given again, besides the folder and --whole, to go on after a stop."""
    words = ["glyphsmith", "label", str(session.folder), *["--whole"] * session.whole, *options]
    command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

    async def same_folder(folder: str | None = None) -> None:
        if folder not in (None, session.identity):
            raise HTTPException(410, f"This address now serves other work: {command}.")

    app = new_app("label.html", openapi_url=None)
    api = APIRouter(prefix="/api", dependencies=[Depends(same_folder)])

    def known(file: str) -> str:
        if not session.has(file):
            raise HTTPException(404, f"The folder has no image {file}. If it is new, start `label` again.")
        return file

    @api.get("/folder")
    def folder() -> dict[str, Any]:
        return {
            "id": session.identity,
            "command": command,
            "review": session.review,
            "is_rtl": session.is_rtl(),
            "labels": session.file.path.name,
            "whole": session.whole,
            "lines_of_a_page": LINES_OF_A_PAGE,
            "can_train": True,
        }

    @api.get("/progress")
    def progress() -> dict[str, Any]:
        return session.progress() | {"training": asdict(final.training())}

    @api.get("/crop")
    def crop(tab: str, file: str | None = None, besides: str | None = None) -> dict[str, Any]:
        """The named image, or the next one for this tab `besides` the one that it shows."""
        offer = session.offer(tab, None if file is None else known(file), besides)
        return {"crop": offer and asdict(offer), "progress": progress()}

    @api.get("/image")
    def image(file: str, side: Annotated[int | None, Query(ge=1, le=_LONGEST_SIDE)] = None) -> Response:
        """Upright, as the model sees it. `side` limits its longer side."""
        try:
            pixels = page_named(session.folder, known(file)).load()
        except ImageError as error:
            raise HTTPException(422, f"Cannot show {file}: {error}") from None
        if not (session.whole or side):
            return Response(as_png(pixels), media_type="image/png")
        return Response(as_jpeg(pixels, side or _LONGEST_SIDE), media_type="image/jpeg")

    @api.get("/images")
    def images(state: State | None = None, search: str = "", start: Annotated[int, Query(ge=0)] = 0) -> dict[str, Any]:
        return session.listing(state, search, slice(start, start + _LISTED_AT_ONCE))

    @api.post("/decide")
    async def decide(request: Request) -> dict[str, Any]:
        """Answers only once the decision is on disk."""
        decision = await _body_as(Decision, request)
        known(decision.file)
        try:
            return {"label": await run_in_threadpool(session.decide, decision)}
        except ConflictError as error:
            raise HTTPException(409, str(error)) from None

    @api.post("/revisit")
    def revisit() -> dict[str, Any]:
        """Offers the skipped images again."""
        session.revisit_skipped()
        return {}

    @api.post("/read")
    async def read(request: Request) -> dict[str, Any]:
        box = await _body_as(DrawnBox, request)
        region = await run_in_threadpool(session.read_box, known(box.file), box.points)
        return {"text": region.text, "confidence": region.confidence}

    @api.post("/train")
    def train() -> dict[str, Any]:
        final.start()
        return progress()

    @app.get("/report")
    def report() -> Response:
        if not (final.report and final.report.is_file()):
            raise HTTPException(404, "There is no report yet. Train the final model first.")
        return FileResponse(final.report, headers=SINGLE_FILE_HEADERS)

    app.include_router(api)
    return app


async def _body_as(kind: type[_Body], request: Request) -> _Body:
    body = b"".join([chunk async for chunk in limited_body(request, _MOST_BYTES)])
    try:
        return TypeAdapter(kind).validate_json(body)
    except ValidationError as error:
        raise HTTPException(422, f"This request cannot be used: {error.errors()[0]['msg']}. Reload the page.") from None
