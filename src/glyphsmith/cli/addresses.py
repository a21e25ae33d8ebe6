"""An address may hold a password. In the wrong place it would be repeated in a message, or become a file's name."""

import os
import re
from collections.abc import Sequence

import typer

from glyphsmith.core.errors import RefusedError

_ADDRESS = r"""(?isx)
    (?: --[\w-]+= )? (?: [\w.]+= )? [\s"']*
    (?: (?:rtsp|rtmp|mqtt)s?:/                  # Cameras take passwords even in the path.
      | https?:/ [^\\]* [?&] .* =
      | \w\w+:/ [^@]* : .* @
      | [\w.-]{2,} : [^/\\]+ @ [\w.-]+ (?::\d+)? (?:/|$)
    )"""


def is_address(argument: str) -> bool:
    """Of a kind that may hold a password."""
    return ":" in argument and bool(re.match(_ADDRESS, argument)) and not os.path.lexists(argument)


def refuse_misplaced_addresses(app: typer.Typer, arguments: Sequence[str]) -> None:
    """Before the arguments are parsed. Only `watch` takes one: as its source, or as its broker."""
    for place, argument in enumerate(arguments):
        if is_address(argument) and not (
            arguments[0] == "watch" and _takes_address(app, arguments[place - 1], argument)
        ):
            raise RefusedError(
                f"Argument {place + 1} is an address, which is not shown since it may hold a password. Give a file "
                "there. A stream's address goes after the model, as in `glyphsmith watch run 'rtsp://host/stream'`."
            )


def _takes_address(app: typer.Typer, before: str, argument: str) -> bool:
    if argument.startswith("-"):
        return argument.startswith("--mqtt=")
    watch = typer.main.get_command(app).commands["watch"]  # type: ignore[attr-defined]
    valued = {name for option in watch.params if not getattr(option, "is_flag", True) for name in option.opts}
    return before not in valued - {"--mqtt"}
