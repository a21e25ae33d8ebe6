"""A run's progress on standard error: a live display on a terminal, plain lines anywhere else."""

import time
from collections.abc import Sequence
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from glyphsmith.core.console import PLAIN_ONLY, SECONDS_BETWEEN_LINES
from glyphsmith.core.messages import duration, log, printable, visible
from glyphsmith.training.engine.learner import StepResult
from glyphsmith.training.engine.loop import Watcher
from glyphsmith.training.engine.state import State
from glyphsmith.training.engine.task import Validation

_SAMPLES_SHOWN = 3
_SECONDS_BETWEEN_REFRESHES = 0.25


class ProgressDisplay(Watcher):
    def __init__(self, console: Console) -> None:
        self._live = Live(console=console, auto_refresh=False, transient=True) if console.is_interactive else None
        self._refreshed = self._logged = time.monotonic()
        self._loss: float | None = None
        self._samples: list[str] = []

    def __enter__(self) -> "ProgressDisplay":
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._live.stop()

    def stepped(self, state: State, result: StepResult, batches: Sequence[Any]) -> None:
        loss, progress = result.loss, state.progress
        self._loss = self._loss + 0.1 * (loss - self._loss) if self._loss and self._loss < float("inf") else loss
        now = time.monotonic()
        status = f"step {state.step:,}  loss {self._loss:.3f}{_time_left(state)}"
        if now - self._logged > SECONDS_BETWEEN_LINES:
            self._logged = now
            log.info("%s", status, extra=PLAIN_ONLY)
        if self._live and now - self._refreshed > _SECONDS_BETWEEN_REFRESHES:
            self._refreshed = now
            bar = Table.grid(padding=(0, 2))
            bar.add_row(ProgressBar(total=1, completed=progress, width=24), Text(f"{progress:4.0%}  {status}"))
            samples = (Text(line, "dim", no_wrap=True, overflow="ellipsis") for line in self._samples)
            self._live.update(Group(bar, *samples), refresh=True)

    def validated(self, state: State, validation: Validation) -> None:
        self._logged, result = time.monotonic(), validation.pooled
        name = f"step {state.step:,}" if state.step else "start"
        figures = f"CER {result.error:6.1%}  exact {result.accuracy:6.1%}"
        if validation.has_loss:
            figures += f"  loss {result.loss:6.3f}"
        mark = "best" if state.best.step == state.step > 0 else ""
        log.info("%s", f"{name:<11}  {figures}  {mark:<4}{_time_left(state)}".rstrip())
        if validation.sets:
            log.info("    %s", ", ".join(f"{name} {on_set.accuracy:.1%}" for name, on_set in validation.sets.items()))
        # Mistakes say more than successes, so they come first.
        shown = sorted(validation.examples, key=lambda pair: pair[0] == pair[1])[:_SAMPLES_SHOWN]
        self._samples = [
            printable(f'    read "{text}"' + ("" if text == label else f' for "{visible(label)}"'))
            for label, text in shown
        ]
        for line in self._samples:
            log.info("%s", line, extra=PLAIN_ONLY)


def _time_left(state: State) -> str:
    if not 0 < state.progress < 1:
        return ""
    return f"  {duration((state.seconds - state.since[1]) * (1 - state.progress) / state.progress)} left"
