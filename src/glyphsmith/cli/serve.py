from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import Allow, AllowedHosts, Host, Lexicon, Model, Pattern, Provider, Token, Whole, call


def command(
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
