"""Showing a job's messages and progress: a live bar on a terminal, one output in a notebook, and lines in a log.

A public function wraps its work in `showing_messages`. Any loop below it may then use `tracked` or `Progress`.
The libraries that draw are imported only when there is something to show.
"""

import html
import logging
import sys
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Self, TypeVar

from glyphsmith.core.messages import MessageFormatter, also_logging_to, duration, log

_Item = TypeVar("_Item")

# So that a log file shows signs of life during a long job.
_SECONDS_BETWEEN_LINES = 60
_SECONDS_BETWEEN_REFRESHES = 0.25
# A loop that is over sooner needs no bar.
_SECONDS_BEFORE_BAR = 1.0
_MOST_LINES_IN_NOTEBOOK = 200
# Marks a record that a live display shows in its own way.
PLAIN_ONLY = {"plain_only": True}


class _Terminal:
    """Standard error. Where that is a file or a pipe, it gets the lines alone."""

    def __init__(self) -> None:
        from rich.console import Console

        self._console = Console(stderr=True)
        self._live: Any = None
        self.is_live = self._console.is_interactive

    def write(self, line: str, is_warning: bool) -> None:
        self._console.out(line, style="yellow" if is_warning else None, highlight=False)

    def draw(self, share: float | None, status: str, details: Sequence[str]) -> None:
        from rich.console import Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        if not self._live:
            self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
            self._live.start()
        bar = Table.grid(padding=(0, 2))
        bar.add_row(ProgressBar(None if share is None else 1, share or 0, width=24), Text(status))
        lines = (Text(line, "dim", no_wrap=True, overflow="ellipsis") for line in details)
        self._live.update(Group(bar, *lines), refresh=True)

    def clear(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def end(self, has_succeeded: bool) -> None:
        self.clear()


class _Notebook:
    """One output for the whole job: a bar, the latest message, and the others folded. It needs no widgets."""

    is_live = True

    def __init__(self) -> None:
        self._output: Any = None
        self._lines = deque[str](maxlen=_MOST_LINES_IN_NOTEBOOK)
        self._bar: tuple[float | None, str, Sequence[str]] = None, "", ()

    def write(self, line: str, is_warning: bool) -> None:
        if is_warning:
            print(line, file=sys.stderr)
        else:
            self._lines.append(line)
            self.draw(*self._bar)

    def draw(self, share: float | None, status: str, details: Sequence[str]) -> None:
        from IPython.display import display

        self._bar = share, status, details
        value = "" if share is None else f' value="{share:.3f}"'
        shown, lines = (html.escape("\n".join(part)) for part in ([status, *details], self._lines))
        markup = f'<pre><progress{value} style="width: 16em"></progress>  {shown}</pre>'
        if lines:
            markup += f"<details><summary>{html.escape(self._lines[-1])}</summary><pre>{lines}</pre></details>"
        content = {"text/html": markup, "text/plain": "\n".join([*self._lines, status])}
        if self._output:
            self._output.update(content, raw=True)
        else:
            self._output = display(content, raw=True, display_id=True)

    def clear(self) -> None:
        self.draw(None, "", ())

    def end(self, has_succeeded: bool) -> None:
        if self._output:
            self.draw(float(has_succeeded), "Done" if has_succeeded else "Stopped", ())


class _Display(logging.Handler):
    """A job's. It has one bar, so a loop within a loop shows none."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(MessageFormatter())
        self.has_bar = False

    @cached_property
    def screen(self) -> _Terminal | _Notebook:
        from rich.console import Console

        return _Notebook() if Console().is_jupyter else _Terminal()

    def emit(self, record: logging.LogRecord) -> None:
        if not (self.screen.is_live and getattr(record, "plain_only", False)):
            self.screen.write(self.format(record), record.levelno >= logging.WARNING)


_job_display: ContextVar[_Display | None] = ContextVar("display", default=None)


@contextmanager
def showing_messages(progress: bool, is_silent: bool = False) -> Iterator[None]:
    """Show the package's messages and progress. Without `progress`, only warnings. Nested jobs share one bar."""
    level = logging.ERROR if is_silent else logging.INFO if progress else logging.WARNING
    with _display() as display, also_logging_to(display):
        earlier, token = display.level, _job_display.set(display)
        display.setLevel(max(level, earlier))
        try:
            yield
        finally:
            display.setLevel(earlier)
            _job_display.reset(token)


@contextmanager
def _display() -> Iterator[_Display]:
    """The running job's, or else a new one."""
    if display := _job_display.get():
        yield display
        return
    display, has_succeeded = _Display(), False
    try:
        yield display
        has_succeeded = True
    finally:
        # A job that had nothing to show has opened none.
        if "screen" in vars(display):
            display.screen.end(has_succeeded)


class Progress:
    """The bar of one loop, for use in `with`. Outside `showing_messages` it shows nothing."""

    def __init__(self, display: _Display | None = None) -> None:
        display = display or _job_display.get()
        self._display = None if not display or display.has_bar else display
        self._drawn = self._logged = time.monotonic()
        self._is_drawn = False

    def __enter__(self) -> Self:
        if self._display:
            self._display.has_bar = True
        return self

    def __exit__(self, *_: object) -> None:
        if self._display:
            self._display.has_bar = False
            if self._is_drawn:
                self._display.screen.clear()

    def show(self, share: float | None, status: str, details: Sequence[str] = ()) -> None:
        """`share` runs from 0 to 1, if the end is known. `details` are lines beneath the bar."""
        if not (display := self._display):
            return
        now = time.monotonic()
        if now - self._logged > _SECONDS_BETWEEN_LINES:
            self._logged = now
            with also_logging_to(display):
                log.info("%s", status, extra=PLAIN_ONLY)
        is_due = not self._is_drawn or now - self._drawn > _SECONDS_BETWEEN_REFRESHES
        if is_due and display.level <= logging.INFO and display.screen.is_live:
            self._drawn, self._is_drawn = now, True
            display.screen.draw(share, status if share is None else f"{share:4.0%}  {status}", details)


def tracked(
    items: Iterable[_Item], total: int | None, unit: str, *, done: int = 0, always: bool = False
) -> Generator[_Item]:
    """The items, with a bar once they have taken a second. `done` were there before, and are among the `total`.

    `always` shows it outside `showing_messages` too, which cannot span the yields of a public iterator.
    """
    with _display() if always else nullcontext(None) as display, Progress(display) as progress:
        started = time.monotonic()
        due = started + _SECONDS_BEFORE_BAR
        for new, item in enumerate(items, 1):
            yield item
            if (now := time.monotonic()) < due:
                continue
            due, count = now + _SECONDS_BETWEEN_REFRESHES, done + new
            if total:
                left = duration((now - started) / new * max(0, total - count))
                progress.show(count / total, f"{count:,} of {total:,} {unit}  {left} left")
            else:
                progress.show(None, f"{count:,} {unit}")
