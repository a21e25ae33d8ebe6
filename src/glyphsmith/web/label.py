"""`glyphsmith.label`: the labelling page of a folder, with the models that learn from it."""

import os
import sys
import threading
import webbrowser
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike
from glyphsmith.modelfile.opening import ModelFile, is_embedded
from glyphsmith.web.labelling.folder_state import FolderState
from glyphsmith.web.labelling.models import FinalModel, Retrainer
from glyphsmith.web.labelling.review import found_boxes_in, suspects_in
from glyphsmith.web.labelling.routes import labelling_app
from glyphsmith.web.labelling.session import Session, open_labels
from glyphsmith.web.server import Server, listen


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
    base = os.fspath(model if is_embedded(model) else Path(model).absolute())
    whole, listener = whole or found_boxes is not None, None
    if not port and (last_port := FolderState(folder, whole).port()):
        with suppress(RefusedError):
            listener = listen(host, last_port, token, names)
    listener = listener or listen(host, port, token, names)
    with ExitStack() as stack:
        stack.enter_context(listener.socket)
        opened, file, to_review = ModelFile(model), open_labels(folder, whole), None
        if found_boxes:
            to_review = found_boxes_in(file, Path(found_boxes))
        elif review or suspects:
            to_review = suspects_in(file, Path(suspects) if suspects else None)
        session = Session(folder, opened, to_review, file)
        session.kept.keep_port(listener.port)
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
