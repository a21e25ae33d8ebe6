"""The program's commands, each of which is a module here."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated

import typer

from glyphsmith._version import __version__

# In the order of the help.
_COMMANDS = (
    "train", "read", "eval", "label", "serve", "watch", "check", "audit", "convert", "info", "export", "shrink",
    "synth", "migrate", "demo",
)  # fmt: skip
_MODULES = {"eval": "evaluate"}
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
        module = import_module(f"glyphsmith.cli.{_MODULES.get(name, name)}")
        app.command(name, context_settings=_PARSING.get(name))(module.command)
    return app
