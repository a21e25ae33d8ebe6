from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.core.messages import log, printable

_HELP = "SATRN's YAML file, captcha_trainer's two, or attention-ocr, aon or classifier followed by its flags."


def command(
    arguments: Annotated[list[str], typer.Argument(metavar="ARGUMENT", help=_HELP)],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the config here, and do not print it.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")] = False,
) -> None:
    """Turn a TensorFlow trainer's settings into a config."""
    result = glyphsmith.migrate(arguments, out, overwrite=overwrite)
    for note in result.notes:
        log.warning("%s", note)
    print(result.config.rstrip("\n") if out is None else printable(str(out)))
