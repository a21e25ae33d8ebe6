"""The commands that run a server."""

from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import Allow, Lexicon, Model, Pattern, Provider, Whole, call

Host = Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen. Any but loopback needs a token.")]
Token = Annotated[
    str | None, typer.Option(metavar="TEXT", envvar="GLYPHSMITH_TOKEN", help="Required of callers. Made if needed.")
]
AllowedHosts = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Another host name to answer to. Repeatable.")
]


def serve(
    model: Model,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Host = "127.0.0.1",
    token: Token = None,
    allow_host: AllowedHosts = None,
    allow: Allow = None,
    pattern: Pattern = None,
    lexicon: Lexicon = None,
    provider: Provider = None,
    whole: Whole = None,
) -> None:
    """Read images over HTTP: POST /read, or drop one on its page."""
    call(glyphsmith.serve, locals())


def label(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The images. Their labels are saved in it.")],
    whole: Annotated[bool, typer.Option("--whole", help="Label photographs or pages, with boxes.")] = False,
    model: Annotated[
        str, typer.Option(metavar="NAME|PATH", help="The model that suggests, and is fine-tuned.")
    ] = "mini",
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
    call(glyphsmith.label, locals())
