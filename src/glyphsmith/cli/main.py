"""The `glyphsmith` program: the exit status and message for each way that one can end."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import threading
import warnings
from contextlib import ExitStack, suppress
from typing import NoReturn

from glyphsmith.cli.starting import loading_quickly
from glyphsmith.core.messages import UNSTOPPABLE_THREAD, GlyphsmithError, MessageFormatter, log, printable


def _fail(message: str, status: int) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)


def _run() -> None:
    with ExitStack() as starting:
        # Typer imports more as it parses.
        starting.enter_context(loading_quickly())
        from glyphsmith.cli.commands import program_for, refuse_misplaced_addresses

        app = program_for(sys.argv[1:], on_parsed=starting.close)
        refuse_misplaced_addresses(app, sys.argv[1:])
        # On Windows, Typer would expand even quoted globs and patterns. The commands expand their own.
        app(prog_name="glyphsmith", windows_expand_args=False)


def main() -> None:
    try:
        _run_and_explain()
    except SystemExit as end:
        if isinstance(end.code, int) and any(thread.name == UNSTOPPABLE_THREAD for thread in threading.enumerate()):
            # It would crash as it called back into a Python that has shut down.
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(end.code)
        raise


def _run_and_explain() -> None:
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
        _run()
    except GlyphsmithError as error:
        _fail(str(error), error.exit_status)
    except MemoryError:
        _fail("The memory ran out. Give less data or smaller images at a time, or more memory.", 1)
    except Exception as error:
        if os.environ.get("GLYPHSMITH_DEBUG"):
            raise
        cause = " ".join(str(error).split())
        _fail(f"{type(error).__name__}: {cause}. Set GLYPHSMITH_DEBUG=1 to see where this happened.", 1)
