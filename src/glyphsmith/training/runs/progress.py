"""What a run says as it trains: its bar, and a line for each validation."""

from collections.abc import Sequence
from typing import Any

from glyphsmith.core.console import PLAIN_ONLY, Progress
from glyphsmith.core.messages import duration, log, printable, visible
from glyphsmith.training.engine.learner import StepResult
from glyphsmith.training.engine.loop import Watcher
from glyphsmith.training.engine.state import State
from glyphsmith.training.engine.task import Validation

_SAMPLES_SHOWN = 3


class ProgressDisplay(Progress, Watcher):
    def __init__(self) -> None:
        super().__init__()
        self._loss: float | None = None
        self._samples: list[str] = []

    def stepped(self, state: State, result: StepResult, batches: Sequence[Any]) -> None:
        loss = result.loss
        self._loss = self._loss + 0.1 * (loss - self._loss) if self._loss and self._loss < float("inf") else loss
        self.show(state.progress, f"step {state.step:,}  loss {self._loss:.3f}{_time_left(state)}", self._samples)

    def validated(self, state: State, validation: Validation) -> None:
        result = validation.pooled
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
