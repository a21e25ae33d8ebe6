"""The training loop. It knows a network only as an encoder and a head, and tells a `Watcher` what happens."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from glyphsmith.messages import log
from glyphsmith.nets.network import Network, Weights
from glyphsmith.reports.summary import Point, Rollback
from glyphsmith.training.batches import Batches, Crops
from glyphsmith.training.derive import Plan
from glyphsmith.training.guard import Guard
from glyphsmith.training.learner import Learner
from glyphsmith.training.schedule import FIXED_STATISTICS_FROM, guidance_factor, rate_factor
from glyphsmith.training.validation import Validation, validate

_RATE_AFTER_ROLLBACK = 0.25
# By then the rate is a millionth of what it was, so the rate is not the cause.
_MOST_ROLLBACKS = 10
# Under a time limit, a validation waits until training has run this many times as long as one takes.
_TRAINING_PER_VALIDATION = 10


class Watcher:
    """Override what you need."""

    def stepped(self, step: int, progress: float, loss: float) -> None:
        pass

    def validated(self, point: Point, validation: Validation, network: Network, is_best: bool) -> None:
        pass


@dataclass(frozen=True)
class Outcome:
    """`network` holds the best weights, which are those of `best_step`."""

    network: Network
    start: Validation
    best: Validation
    best_step: int
    steps: int
    epochs: float
    seconds: float
    history: list[Point]
    rollbacks: list[Rollback]


class Trainer:
    def __init__(
        self, network: Network, plan: Plan, batches: Batches, valid: Crops, watchers: Sequence[Watcher]
    ) -> None:
        self._plan, self._valid, self._watchers = plan, valid, watchers
        self._learner = Learner(network, plan)
        self._batches = batches
        self._guard = Guard()
        self._peak_rate = self._rate = plan.learning_rate
        self._step = 0
        self._losses: list[float] = []
        self._history: list[Point] = []
        self._rollbacks: list[Rollback] = []
        self._started = time.monotonic()
        self._validation_seconds = self._validated_at = 0.0
        # The starting model is the one to beat, so the run can never hand back a worse one.
        self._start = self._best = self._measure()
        self._best_step = self._good_step = 0
        self._best_weights: Weights = self._learner.average.copy_weights()
        self._good_weights = self._best_weights
        self._record(self._start, is_best=True)

    def run(self) -> Outcome:
        # However small the time limit, one step is taken.
        progress = self._plan.budget.progress(0, 0.0)
        validations_due = 0
        while progress < 1 and len(self._rollbacks) < _MOST_ROLLBACKS:
            trouble = self._train_step(progress)
            # The last validation has to fit in the time limit too.
            progress = self._plan.budget.progress(self._step, self._seconds() + self._validation_seconds)
            due = int(progress * self._plan.validations + 1e-9)
            if not trouble and (progress >= 1 or (due > validations_due and self._can_afford_validation(progress))):
                validations_due = due
                trouble = self._validate()
            if trouble:
                self._roll_back(trouble)
        self._learner.average.load_weights(self._best_weights)
        return Outcome(
            network=self._learner.average.cpu(),
            start=self._start,
            best=self._best,
            best_step=self._best_step,
            steps=self._step,
            epochs=self._step / self._batches.steps_per_epoch,
            seconds=self._seconds(),
            history=self._history,
            rollbacks=self._rollbacks,
        )

    def _seconds(self) -> float:
        return time.monotonic() - self._started

    def _train_step(self, progress: float) -> str | None:
        self._rate = self._peak_rate * rate_factor(progress, self._learner.steps_since_restart, self._plan.warmup_steps)
        # After a rollback the weights have had only the guidance of the steps up to there.
        guided = self._learner.steps_since_restart + (self._rollbacks[-1].to_step if self._rollbacks else 0)
        guidance = guidance_factor(progress, guided, self._plan.guide_steps)
        if progress >= FIXED_STATISTICS_FROM:
            self._learner.fix_statistics()
        parts = self._batches.batch(self._step)
        self._step += 1
        if not parts:
            return None
        loss = self._learner.step(parts, self._rate, guidance)
        self._losses.append(loss)
        for watcher in self._watchers:
            watcher.stepped(self._step, progress, loss)
        return self._guard.check_step(loss)

    def _can_afford_validation(self, progress: float) -> bool:
        if self._plan.budget.seconds is None:
            return True
        since = self._seconds() - self._validated_at
        left = (1 - progress) * self._plan.budget.seconds
        return since > _TRAINING_PER_VALIDATION * self._validation_seconds and left > 2 * self._validation_seconds

    def _measure(self) -> Validation:
        before = self._seconds()
        validation = validate(self._learner.average, self._valid)
        self._validated_at = self._seconds()
        self._validation_seconds = self._validated_at - before
        return validation

    def _validate(self) -> str | None:
        validation = self._measure()
        trouble = self._guard.check_validation(validation, self._best)
        is_best = not trouble and validation.beats(self._best)
        if not trouble:
            self._good_step, self._good_weights = self._step, self._learner.average.copy_weights()
        if is_best:
            self._best, self._best_step, self._best_weights = validation, self._step, self._good_weights
        self._record(validation, is_best)
        return trouble

    def _record(self, validation: Validation, is_best: bool) -> None:
        point = Point(
            step=self._step,
            seconds=round(self._seconds(), 2),
            learning_rate=self._rate if self._step else 0.0,
            train_loss=sum(self._losses) / len(self._losses) if self._losses else None,
            valid_loss=validation.loss,
            cer=validation.scores.cer,
            accuracy=validation.scores.accuracy,
        )
        self._losses.clear()
        self._history.append(point)
        for watcher in self._watchers:
            watcher.validated(point, validation, self._learner.average, is_best)

    def _roll_back(self, cause: str) -> None:
        # Trouble twice from the same weights suggests that they were already spoilt.
        if self._rollbacks and self._rollbacks[-1].to_step == self._good_step:
            self._good_step, self._good_weights = self._best_step, self._best_weights
        self._peak_rate *= _RATE_AFTER_ROLLBACK
        self._learner.restart_from(self._good_weights)
        self._guard.forget()
        self._losses.clear()
        rollback = Rollback(step=self._step, to_step=self._good_step, cause=cause, learning_rate=self._peak_rate)
        self._rollbacks.append(rollback)
        log.warning("%s", rollback.describe())
