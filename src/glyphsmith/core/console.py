"""Messages and progress on standard error: a live display on a terminal, plain lines anywhere else."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.text import Text

from glyphsmith.core.messages import MessageFormatter, also_logging_to, log

# So that a log file shows signs of life during a long job.
SECONDS_BETWEEN_LINES = 60
# Marks a record that the live display shows in its own way.
PLAIN_ONLY = {"plain_only": True}


class _ConsoleHandler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console
        self.setFormatter(MessageFormatter())

    def emit(self, record: logging.LogRecord) -> None:
        if not (self._console.is_interactive and getattr(record, "plain_only", False)):
            style = "yellow" if record.levelno >= logging.WARNING else ""
            self._console.print(Text(self.format(record), style), soft_wrap=True)


@contextmanager
def showing_messages(progress: bool, is_silent: bool = False) -> Iterator[Console]:
    """Print the package's messages. Without `progress`, only warnings."""
    level = logging.INFO if progress else logging.WARNING
    if is_silent:
        level = logging.ERROR
    console = Console(stderr=True, force_interactive=None if level <= logging.INFO else False)
    handler = _ConsoleHandler(console)
    handler.setLevel(level)
    with also_logging_to(handler):
        yield console


@contextmanager
def page_progress(total: int, done: int = 0) -> Iterator[Callable[[], None]]:
    """Gives what to call after each page."""
    columns = BarColumn(), MofNCompleteColumn(), "pages", TimeRemainingColumn()
    with showing_messages(True) as console:
        bar = Progress(
            *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_interactive
        )
        task, logged = bar.add_task("", total=total, completed=done), time.monotonic()

        def advance() -> None:
            nonlocal logged
            bar.advance(task)
            if time.monotonic() - logged > SECONDS_BETWEEN_LINES:
                logged = time.monotonic()
                log.info("%s", f"{bar.tasks[0].completed:,.0f} of {total:,} pages", extra=PLAIN_ONLY)

        with bar:
            yield advance
