"""`glyphsmith.label`: starting a folder's labelling page, and its routes, which serve only that folder's images."""

import os
import shlex
import subprocess
import sys
import threading
import webbrowser
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool

from glyphsmith.core.files import PathLike
from glyphsmith.core.messages import ImageError, RefusedError
from glyphsmith.media.image_formats import as_jpeg, as_png
from glyphsmith.modelfile.opening import ModelFile, is_model_name
from glyphsmith.pipeline.detection.search import LINES_OF_A_PAGE
from glyphsmith.web.access import SINGLE_FILE_HEADERS
from glyphsmith.web.common import limited_body, new_app
from glyphsmith.web.labelling.folder_state import Decision, FolderState
from glyphsmith.web.labelling.label_file import ConflictError
from glyphsmith.web.labelling.labels import page_named
from glyphsmith.web.labelling.models import FinalModel, Retrainer
from glyphsmith.web.labelling.review import found_boxes_in, suspects_in
from glyphsmith.web.labelling.session import Session, open_labels
from glyphsmith.web.labelling.worklist import State
from glyphsmith.web.server import Listener, Server

# Three versions of a dense page.
_MOST_BYTES = 2_000_000
_LISTED_AT_ONCE = 50
_LONGEST_SIDE = 5000

_Body = TypeVar("_Body")


class DrawnBox(BaseModel):
    file: str
    points: tuple[tuple[float, float], ...] = Field(min_length=4, max_length=4)


def label(
    folder: PathLike,
    *,
    whole: bool = False,
    model: PathLike = "mini",
    review: bool = False,
    suspects: PathLike | None = None,
    found_boxes: PathLike | None = None,
    out: PathLike = "run",
    port: int = 0,
    host: str = "127.0.0.1",
    token: str | None = None,
    allow_host: str | Iterable[str] = (),
    browser: bool = True,
    wait: bool = True,
) -> Server:
    """Label the images of a folder on a local page, with a model that suggests texts and learns from your corrections.

    >>> label("crops")
    http://127.0.0.1:40123/

    Each label is saved at once in the folder's labels.tsv or, with `whole`, with its boxes in labels.jsonl.
    `model` gives the first suggestions, and the page's button trains the final model into `out`.

    `review` audits the labels first, and walks through the suspects. `suspects` is a saved `audit --json` to use
    instead. `found_boxes` is a run whose boxes are to be reviewed, and implies `whole`.

    `port` 0 takes the folder's last one, or a free one. `browser` opens the page, if the program runs in a terminal.
    `host`, `token`, `allow_host` and `wait` are as for `serve`.
    """
    if found_boxes and (review or suspects):
        raise RefusedError("--found-boxes, --review and --suspects each choose what to review. Give one.")
    names = [allow_host] if isinstance(allow_host, str) else list(allow_host)
    # To start it again. Not the token, which the page would show to whoever looks at it.
    given = {"--model": model != "mini" and model, "--suspects": suspects, "--found-boxes": found_boxes}
    given |= {"--out": Path(out) != Path("run") and out, "--host": host != "127.0.0.1" and host}
    pairs = [*given.items(), *(("--allow-host", name) for name in names)]
    options = ["--review"] * review + [str(word) for pair in pairs if pair[1] for word in pair]
    # A program that goes on may change its working directory.
    folder, out = (Path(path) if wait else Path(path).absolute() for path in (folder, out))
    base = os.fspath(model if is_model_name(model) else Path(model).absolute())
    whole, listener = whole or found_boxes is not None, None
    if not port and (last_port := FolderState(folder, whole).port()):
        with suppress(RefusedError):
            listener = Listener(host, last_port, token, names)
    listener = listener or Listener(host, port, token, names)
    with ExitStack() as stack:
        stack.enter_context(listener.socket)
        opened, file, to_review = ModelFile(model), open_labels(folder, whole), None
        if found_boxes:
            to_review = found_boxes_in(file, Path(found_boxes))
        elif review or suspects:
            to_review = suspects_in(file, Path(suspects) if suspects else None)
        session = Session(folder, opened, to_review, file)
        session.kept.keep_address(port=listener.port)
        final = FinalModel(session, base, out)
        stack.callback(final.stop)
        if to_review is None:
            retrainer = Retrainer(session, base, final.is_running)
            retrainer.start()
            stack.callback(retrainer.stop)
        purpose = "Open this address to label. Each label is saved at once."
        server = Server(labelling_app(session, final, options), listener, purpose, stack.pop_all())
    if browser and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    return server.wait() if wait else server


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
