import sys
import threading
import webbrowser
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from glyphsmith.cli.shared import AllowedHosts, Host, Token


def command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The crops. Labels go to FOLDER/labels.tsv.")],
    model: Annotated[str, typer.Option(metavar="NAME|PATH", help="The model that suggests, and learns.")] = "mini",
    review: Annotated[bool, typer.Option("--review", help="Audit the labels, and walk through the suspects.")] = False,
    suspects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Review those of this saved `audit --json` instead.")
    ] = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="By default, a free one.")] = 0,
    host: Host = "127.0.0.1",
    token: Token = None,
    allow_host: AllowedHosts = None,
    browser: Annotated[bool, typer.Option(help="Open the page, if started from a terminal.")] = True,
) -> None:
    """Label crops on a local page, with a model that learns from you."""
    from glyphsmith.modelfile.opening import ModelFile
    from glyphsmith.web.labelling.retraining import Retrainer
    from glyphsmith.web.labelling.review import suspects_in
    from glyphsmith.web.labelling.routes import labelling_app
    from glyphsmith.web.labelling.session import Session
    from glyphsmith.web.running import listen

    listener, opened = listen(host, port, token, allow_host or ()), ModelFile(model)
    is_review = review or suspects is not None
    session = Session(folder, opened, suspects_in(folder, suspects) if is_review else None)
    with ExitStack() as stack:
        if not is_review:
            retrainer = Retrainer(session, model)
            retrainer.start()
            stack.callback(retrainer.stop)
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[listener.url], daemon=True).start()
        listener.run(labelling_app(session), "Open this address to label. Each label is saved at once.")
