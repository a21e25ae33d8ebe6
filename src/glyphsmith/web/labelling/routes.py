"""The labelling page's routes. They serve only the folder's own images."""

from dataclasses import asdict
from typing import Any, Literal

from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool

from glyphsmith.core.errors import ImageError
from glyphsmith.media.loading import as_png
from glyphsmith.web.common import limited_body, new_app
from glyphsmith.web.labelling.label_file import ConflictError
from glyphsmith.web.labelling.session import Session

_MOST_BYTES = 200_000


class Decision(BaseModel):
    """`was` is the label that the page showed, if any. `restore` puts `text` back, or no label if it is null."""

    file: str
    action: Literal["label", "skip", "unreadable", "restore"]
    text: str | None = None
    was: str | None = None
    suggested: str | None = None


def labelling_app(session: Session) -> FastAPI:
    app = new_app("label.html", openapi_url=None)

    def known(file: str) -> str:
        if not session.has(file):
            raise HTTPException(404, "The folder has no such image. Reload the page.")
        return file

    @app.get("/api/crop")
    def crop(tab: str, file: str | None = None) -> dict[str, Any]:
        """The named crop, or the next one for this tab."""
        offer = session.offer(tab, None if file is None else known(file))
        return {"crop": offer and asdict(offer), "progress": asdict(session.progress())}

    @app.get("/api/image")
    def image(file: str) -> Response:
        try:
            return Response(as_png(session.picture(known(file))), media_type="image/png")
        except ImageError as error:
            raise HTTPException(422, f"Cannot show {file}: {error}") from None

    @app.post("/api/decide")
    async def decide(request: Request) -> dict[str, Any]:
        """Answers only once the decision is on disk."""
        try:
            decision = Decision.model_validate_json(
                b"".join([chunk async for chunk in limited_body(request, _MOST_BYTES)])
            )
            saved = await run_in_threadpool(
                session.decide, known(decision.file), decision.action, decision.text, decision.was, decision.suggested
            )
        except ValidationError as error:
            raise HTTPException(422, f"This is no decision: {error.errors()[0]['msg']}. Reload the page.") from None
        except ConflictError as error:
            raise HTTPException(409, str(error)) from None
        return {"label": saved}

    return app
