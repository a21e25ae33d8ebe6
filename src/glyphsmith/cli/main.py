"""The `glyphsmith` program: its commands, and the exit status and message for each way that one can end."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import warnings
from typing import Annotated, NoReturn

import typer

from glyphsmith._version import __version__
from glyphsmith.cli import (
    audit,
    check,
    convert,
    demo,
    evaluate,
    export,
    info,
    label,
    migrate,
    read,
    serve,
    shrink,
    synth,
    train,
    watch,
)
from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.core.messages import MessageFormatter, log, printable

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("train")(train.command)
app.command("read")(read.command)
app.command("eval")(evaluate.command)
app.command("label")(label.command)
app.command("serve")(serve.command)
app.command("watch", context_settings={"allow_extra_args": True})(watch.command)
app.command("check")(check.command)
app.command("audit")(audit.command)
app.command("convert")(convert.command)
app.command("info")(info.command)
app.command("export")(export.command)
app.command("shrink")(shrink.command)
app.command("synth")(synth.command)
app.command("migrate", context_settings={"ignore_unknown_options": True})(migrate.command)
app.command("demo")(demo.command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"glyphsmith {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Turn a folder of labelled images into one small ONNX file that reads them."""


def _fail(message: str, status: int) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would give a pipe its legacy code page, which cannot hold most alphabets.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Pillow warns of odd metadata, and of large images, for which there is a limit here.
    warnings.filterwarnings("ignore", module="PIL")
    handler = logging.StreamHandler()
    handler.setFormatter(MessageFormatter())
    log.handlers = [handler]
    # Unwind, rather than die, so that the terminal is restored and files are closed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # A last search for garbage among the libraries' objects would take a sixth of a short command's time.
    atexit.register(gc.freeze)
    try:
        # On Windows, Typer would expand even quoted globs and patterns. The commands expand their own.
        app(prog_name="glyphsmith", windows_expand_args=False)
    except GlyphsmithError as error:
        _fail(str(error), error.exit_status)
    except MemoryError:
        _fail("The memory ran out. Give less data or smaller images at a time, or more memory.", 1)
    except Exception as error:
        if os.environ.get("GLYPHSMITH_DEBUG"):
            raise
        cause = " ".join(str(error).split())
        _fail(f"{type(error).__name__}: {cause}. Set GLYPHSMITH_DEBUG=1 to see where this happened.", 1)
