"""The program's commands, and what is refused before any of them is parsed."""

from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Annotated

import typer

from glyphsmith._version import __version__
from glyphsmith.core.messages import RefusedError, is_address

# In the order of the help, each with its module and function.
_COMMANDS = {
    "train": "training:train", "read": "read:command", "eval": "training:evaluate", "label": "running:label",
    "serve": "running:serve", "watch": "running:watch", "check": "data:check", "audit": "data:audit",
    "convert": "data:convert", "info": "models:info", "export": "models:export", "shrink": "models:shrink",
    "synth": "data:synth", "migrate": "training:migrate", "demo": "training:demo",
}  # fmt: skip
_PARSING = {"watch": {"allow_extra_args": True}, "migrate": {"ignore_unknown_options": True}}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"glyphsmith {__version__}")
        raise typer.Exit


_Version = Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")]


def program_for(arguments: Sequence[str] = (), on_parsed: Callable[[], None] = lambda: None) -> typer.Typer:
    """Only with the command that the arguments name, if they do. Building all would delay each start."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

    @app.callback()
    def program(version: _Version = False) -> None:
        """Turn a folder of labelled images into one small ONNX file that reads them."""
        on_parsed()

    for name in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        app.command(name, context_settings=_PARSING.get(name))(resolve_name(f"glyphsmith.cli.{_COMMANDS[name]}"))
    return app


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
