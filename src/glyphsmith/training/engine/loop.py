"""The training loop. It learns whatever task it is given, and tells its watchers what happens.

Every process of a team runs it. They decide alike because they decide from the same figures: the
summed loss, the whole validation, and the leader's clock.
"""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

import numpy as np
from pydantic import BaseModel, Field

from glyphsmith.core.messages import log
from glyphsmith.core.records import Ending, Rollback
from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.training.engine import schedule
from glyphsmith.training.engine.devices import Device, ThreadCount
from glyphsmith.training.engine.learner import Learner
from glyphsmith.training.engine.signals import Interruption
from glyphsmith.training.engine.task import NetworkT, Result, Task, Validation
from glyphsmith.training.engine.team import ALONE, Team
from glyphsmith.training.nets.trainable import Weights

# The loss is judged over this many steps.
_WINDOW = 15
# Losses for each target. Guessing among ten to a hundred choices costs about 2.5 to 5.
_LEARNING_LOSS = 1.0
_WILD_LOSS = 30.0
_RATE_AFTER_ROLLBACK = 0.25
# By then the rate is a millionth of what it was, so the rate is not the cause.
_MOST_ROLLBACKS = 10
# Under a time limit, a validation waits until training has run this many times as long as one takes.
_TRAINING_PER_VALIDATION = 10


@dataclass
class CollapseDetector:
    """Notices that training has gone wrong."""

    recent: list[float] = field(default_factory=list)
    lowest: float = math.inf

    def check_step(self, loss: float) -> str | None:
        """What went wrong, judging by the training loss."""
        if not math.isfinite(loss):
            return "the loss or its gradient is not a finite number"
        self.recent = [*self.recent, loss][-_WINDOW:]
        if len(self.recent) < _WINDOW:
            return None
        self.lowest = min(self.lowest, statistics.fmean(self.recent))
        # Batches of like width can be all easy or all hard. A collapse spoils the easy ones too.
        easy = sorted(self.recent)[_WINDOW // 4]
        if easy > 2 * self.lowest + _LEARNING_LOSS:
            return f"the training loss jumped from {self.lowest:.2f} to {easy:.2f}"
        return None

    def check_validation(self, now: Result, best: Result) -> str | None:
        """What went wrong, judging by validation. This also sees a collapse in the very first steps."""
        if not now.loss < max(_WILD_LOSS, 2 * best.loss):
            return f"the validation loss is {now.loss:.3g}"
        # A small validation set can swing this far by chance, so the training loss must agree.
        is_lost = not self.recent or statistics.median(self.recent) > _LEARNING_LOSS
        if is_lost and now.error > max(0.6, best.error + 0.3) and now.loss > best.loss:
            return f"the validation error rose from {best.error:.0%} to {now.error:.0%}"
        return None


class State(BaseModel):
    """All that the loop has to remember besides tensors. Data order and random numbers follow from the seed.

    The fields' names are part of the checkpoint format.
    """

    step: int = 0
    seconds: float = 0.0
    # The step and time from which the schedule runs. A larger budget starts it anew.
    since: tuple[int, float] = (0, 0.0)
    progress: float = 0.0
    ended_by: Ending | None = None

    peak_rate: float
    rate: float = 0.0
    # Of the steps since the last validation.
    loss_sum: float = 0.0
    loss_count: int = 0
    guard: CollapseDetector = Field(default_factory=CollapseDetector)
    # The last step that validated without trouble, to which a collapse goes back.
    good_step: int = 0

    start: Result
    best: Result
    set_bests: dict[str, Result]
    validations_due: int = 0
    validation_seconds: float = 0.0
    validated_at: float = 0.0

    rollbacks: list[Rollback] = []

    @property
    def train_loss(self) -> float | None:
        return self.loss_sum / self.loss_count if self.loss_count else None


class Watcher:
    """Displays, records or saves a run. Override what you need."""

    def stepped(self, state: State, loss: float, gradient_norm: float, batches: Sequence[Any]) -> None:
        """The loss is for each target. The network still holds the step's gradients, after clipping."""

    def validated(self, state: State, validation: Validation) -> None:
        pass

    def paused(self, state: State, tensors: Callable[[], dict[str, Weights]], is_notable: bool) -> None:
        """Between steps, where a run can go on from. Its start and end, a new best and a signal are notable."""


class Trainer(Generic[NetworkT]):
    """Call `begin` or `resume`, and then `run`."""

    state: State

    def __init__(
        self,
        task: Task[NetworkT, Any],
        settings: LoopSettings,
        device: Device,
        watchers: Sequence[Watcher] = (),
        team: Team = ALONE,
    ) -> None:
        self._task, self._settings, self._device, self._watchers, self._team = task, settings, device, watchers, team
        self._budget = schedule.Budget(settings.time, settings.steps)
        # The number of threads changes how sums are rounded, and a run of so many steps must be repeatable.
        self._adapt_threads = ThreadCount().adapt if settings.time else lambda: None
        self._adapt_threads()
        self._learner = Learner(task, settings, device, team)
        self._best_weights = self._good_weights = self._learner.average.copy_weights()
        self._started = time.monotonic()

    def begin(self, step: int = 0, seconds_spent: float = 0) -> None:
        """With a new optimiser, at this step of the schedule, and with so much of the time used up."""
        self._started -= seconds_spent
        # The starting model is the one to beat, so the run can never hand back a worse one.
        validation = self._task.validate(self._learner.average, step)
        start, rate = validation.pooled, self._settings.learning_rate
        self.state = state = State(
            step=step, good_step=step, peak_rate=rate, start=start, best=start, set_bests=validation.sets
        )
        state.seconds = state.validated_at = state.validation_seconds = self._team.sum([self._leaders_clock()])[0]
        if step:
            state.progress = self._budget.progress(step, 0)
        if step == self._budget.steps:
            state.ended_by = "budget"
        self._report(validation)

    def resume(self, state: State, tensors: dict[str, Weights], is_extended: bool = False) -> None:
        """From what a watcher was given at a pause. An extended run starts its schedule anew."""
        self.state = state
        self._started -= state.seconds
        self._learner.restore(tensors)
        self._best_weights, self._good_weights = tensors["best"], tensors.get("good") or tensors["best"]
        if is_extended:
            state.since, state.progress, state.validations_due = (state.step, state.seconds), 0.0, 0
            state.ended_by, self._learner.steps_since_restart = None, 0

    def run(self, interruption: Interruption | None = None, stop_at_seconds: float = math.inf) -> None:
        """To the end, to a signal in any process, or to a time that has no say in the schedule."""
        state, interruption = self.state, interruption or Interruption()
        self._pause(is_notable=True)
        must_stop = False
        while not (state.ended_by or must_stop):
            self._adapt_threads()
            trouble, is_signalled = self._train_step(interruption)
            is_review_due = self._task.is_review_due(state.step, state.progress)
            if not trouble and ((is_review_due and self._task.review_is_risky) or self._is_validation_due()):
                trouble = self._validate()
            if not trouble and is_review_due and not state.ended_by:
                self._learner.share_statistics()
                self._task.review(self._learner.average, state.step, state.progress)
            if trouble:
                self._roll_back(trouble)
            if state.progress >= 1 and not state.ended_by:
                state.ended_by = "budget"
            must_stop = is_signalled or state.seconds >= stop_at_seconds
            has_new_best = any(best.step == state.step for best in (state.best, *state.set_bests.values()))
            self._pause(is_notable=bool(has_new_best or state.ended_by or must_stop))

    def last_network(self) -> NetworkT:
        return self._learner.average

    def best_network(self) -> NetworkT:
        """On the CPU. The run cannot go on after this."""
        self._learner.average.load_weights(self._best_weights)
        return self._learner.average.cpu()

    def _leaders_clock(self) -> float:
        """0 in the other processes, so that the team's sum is the leader's."""
        return time.monotonic() - self._started if self._team.is_leader else 0.0

    def _train_step(self, interruption: Interruption) -> tuple[str | None, bool]:
        """What went wrong, and whether any process has had a signal."""
        task, settings, state, learner = self._task, self._settings, self.state, self._learner
        state.rate = state.peak_rate * schedule.rate_factor(settings, state.progress, state.step, task.decay_from)
        state.rate *= schedule.warmup_factor(learner.steps_since_restart, settings.warmup_steps)
        # After a rollback the weights have had only the guidance of the steps up to there.
        restarted_at = max(state.rollbacks[-1].to_step if state.rollbacks else 0, state.since[0])
        guided_steps = restarted_at + learner.steps_since_restart
        guidance = schedule.guidance_factor(state.progress, guided_steps, settings.guide_steps)
        if schedule.ends_at_low_rate(settings) and state.progress >= task.fixed_statistics_from:
            learner.fix_statistics()
        seed = np.random.SeedSequence([settings.seed, state.step, self._team.rank]).generate_state(1)[0]
        self._device.seed(int(seed))
        batches = task.batches(state.step)
        with self._device.quick_products():
            loss, gradient_norm = learner.step(batches, state.rate, guidance)

        # One exchange for all of them, since each takes a round trip.
        figures = [loss, sum(map(task.count_targets, batches)), self._leaders_clock(), *interruption.flags()]
        loss, targets, state.seconds, *flags = self._team.sum(figures)
        is_signalled = interruption.adopt(flags)
        state.step += 1
        # The last validation has to fit in the time limit too.
        state.progress = self._budget.progress(state.step, state.seconds + state.validation_seconds, state.since)
        if not targets:
            return None, is_signalled
        state.loss_sum, state.loss_count = state.loss_sum + loss / targets, state.loss_count + 1
        for watcher in self._watchers:
            watcher.stepped(state, loss / targets, gradient_norm, batches)
        return state.guard.check_step(loss / targets), is_signalled

    def _is_validation_due(self) -> bool:
        state = self.state
        if state.progress >= 1:
            return True
        if self._settings.validation_steps:
            return state.step % self._settings.validation_steps == 0
        if self._validations_so_far() <= state.validations_due:
            return False
        if self._budget.seconds is None:
            return True
        since, left = state.seconds - state.validated_at, (1 - state.progress) * (self._budget.seconds - state.since[1])
        return since > _TRAINING_PER_VALIDATION * state.validation_seconds and left > 2 * state.validation_seconds

    def _validations_so_far(self) -> int:
        return int(self.state.progress * self._settings.validations + 1e-9)

    def _validate(self) -> str | None:
        """What went wrong."""
        state = self.state
        self._learner.share_statistics()
        validation = self._task.validate(self._learner.average, state.step)
        state.validated_at = self._team.sum([self._leaders_clock()])[0]
        state.validation_seconds, state.seconds = state.validated_at - state.seconds, state.validated_at
        state.validations_due = self._validations_so_far()
        trouble = state.guard.check_validation(validation.pooled, state.best)
        if not trouble:
            self._keep_if_best(validation)
            if self._has_met_goal():
                state.ended_by = "goal"
        self._report(validation)
        return trouble

    def _keep_if_best(self, validation: Validation) -> None:
        state, now, by_accuracy = self.state, validation.pooled, self._settings.best_by == "accuracy"
        state.good_step, self._good_weights = state.step, self._learner.average.copy_weights()
        # Where validation cannot tell two models apart, the one that finished its schedule is the better bet.
        is_last = state.progress >= 1 and not by_accuracy
        is_as_good = is_last and now.beats(state.start) and validation.trails_by_chance(state.best)
        if is_as_good or now.beats(state.best, by_accuracy):
            state.best, self._best_weights = now, self._good_weights
        for name, result in validation.sets.items():
            if result.beats(state.set_bests[name], by_accuracy):
                state.set_bests[name] = result

    def _has_met_goal(self) -> bool:
        """All the conditions that are set must hold together."""
        settings, state = self._settings, self.state
        if settings.stop_loss is not None and (state.train_loss is None or state.train_loss > settings.stop_loss):
            return False
        return (
            settings.has_goal
            and state.best.accuracy >= (settings.stop_accuracy or 0)
            and state.step / self._task.steps_per_epoch >= (settings.stop_epochs or 0)
        )

    def _report(self, validation: Validation) -> None:
        for watcher in self._watchers:
            watcher.validated(self.state, validation)
        self.state.loss_sum, self.state.loss_count = 0.0, 0

    def _roll_back(self, cause: str) -> None:
        state = self.state
        # Trouble twice from the same weights suggests that they were already spoilt.
        if state.rollbacks and state.rollbacks[-1].to_step == state.good_step:
            state.good_step, self._good_weights = state.best.step, self._best_weights
        state.peak_rate *= _RATE_AFTER_ROLLBACK
        state.guard, state.loss_sum, state.loss_count = CollapseDetector(), 0.0, 0
        self._learner.restart_from(self._good_weights)
        state.rollbacks.append(
            Rollback(step=state.step, to_step=state.good_step, cause=cause, learning_rate=state.peak_rate)
        )
        log.warning("%s", state.rollbacks[-1].describe())
        if len(state.rollbacks) >= _MOST_ROLLBACKS:
            state.ended_by = "collapse"

    def _pause(self, is_notable: bool) -> None:
        for watcher in self._watchers:
            watcher.paused(self.state, self._tensors, is_notable)

    def _tensors(self) -> dict[str, Weights]:
        good = {} if self._good_weights is self._best_weights else self._good_weights
        return self._learner.state() | {"best": self._best_weights, "good": good}
