from typing import Annotated

import typer

from glyphsmith.cli.shared import Allow, AllowedHosts, Host, Lexicon, Model, Pattern, Provider, Token, Whole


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
    from glyphsmith.modelfile.opening import ModelFile
    from glyphsmith.pipeline.decoding.constraints import constraint_from
    from glyphsmith.web.running import listen
    from glyphsmith.web.service import reading_app

    constraint = constraint_from(allow, pattern, lexicon)
    # The service has a thread for each core, and each runs the network alone.
    app = reading_app(ModelFile(model, threads=1, provider=provider).constrained(constraint), whole=whole)
    listen(host, port, token, allow_host or ()).run(app, "POST images to /read at this address, or open it.")
