import sys
import threading
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from glyphsmith.cli.shared import AllowedHosts, Host, Token
from glyphsmith.core.errors import RefusedError


def command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The images. Their labels are saved in it.")],
    whole: Annotated[bool, typer.Option("--whole", help="Label photographs or pages, with boxes.")] = False,
    model: Annotated[str, typer.Option(metavar="NAME|PATH", help="The model that suggests, and learns.")] = "mini",
    review: Annotated[bool, typer.Option("--review", help="Audit the labels, and walk through the suspects.")] = False,
    suspects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Review those of this saved `audit --json` instead.")
    ] = None,
    found_boxes: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Review the boxes that this run found. It implies --whole.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="RUN", help="Where the page's button trains a model.")] = Path("run"),
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="By default the last, or a free one.")] = 0,
    host: Host = "127.0.0.1",
    token: Token = None,
    allow_host: AllowedHosts = None,
    browser: Annotated[bool, typer.Option(help="Open the page, if started from a terminal.")] = True,
) -> None:
    """Label crops or whole images on a local page, with a model that learns from you."""
    from glyphsmith.modelfile.opening import ModelFile
    from glyphsmith.web.labelling.final_model import FinalModel
    from glyphsmith.web.labelling.memory import Memory
    from glyphsmith.web.labelling.retraining import Retrainer
    from glyphsmith.web.labelling.review import found_boxes_in, suspects_in
    from glyphsmith.web.labelling.routes import labelling_app
    from glyphsmith.web.labelling.session import Session, open_labels
    from glyphsmith.web.running import listen

    if found_boxes and (review or suspects):
        raise RefusedError("--found-boxes, --review and --suspects each choose what to review. Give one.")
    whole, listener = whole or found_boxes is not None, None
    if not port and (last_port := Memory(folder, whole).port()):
        with suppress(RefusedError):
            listener = listen(host, last_port, token, allow_host or ())
    listener, opened = listener or listen(host, port, token, allow_host or ()), ModelFile(model)
    file, to_review = open_labels(folder, whole), None
    if found_boxes:
        to_review = found_boxes_in(file, found_boxes)
    elif review or suspects:
        to_review = suspects_in(file, suspects)
    session = Session(folder, opened, to_review, file)
    session.memory.keep_port(listener.port)
    # Not the token, which the page would show to whoever looks at it.
    given = {"--model": model != "mini" and model, "--suspects": suspects, "--found-boxes": found_boxes}
    given |= {"--out": out != Path("run") and out, "--host": host != "127.0.0.1" and host}
    pairs = [*given.items(), *(("--allow-host", name) for name in allow_host or ())]
    options = ["--review"] * review + [str(word) for pair in pairs if pair[1] for word in pair]
    with ExitStack() as stack:
        final = FinalModel(session, model, out)
        stack.callback(final.stop)
        if to_review is None:
            retrainer = Retrainer(session, model, final.is_running)
            retrainer.start()
            stack.callback(retrainer.stop)
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[listener.url], daemon=True).start()
        listener.run(labelling_app(session, final, options), "Open this address to label. Each label is saved at once.")
