"""The training loop. It knows a network only as an encoder and a head, and tells its watchers what happens.

Every process of a team runs it. They decide alike because they decide from the same figures: the
summed loss, the whole validation, and the leader's clock.
"""

import time
from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from glyphsmith.core.messages import log
from glyphsmith.data.sample import Problem
from glyphsmith.evaluation.summary import Point, Rollback
from glyphsmith.learning.engine.guard import Guard
from glyphsmith.learning.engine.learner import Learner
from glyphsmith.learning.engine.schedule import guidance_factor, has_fixed_statistics, rate_factor, warmup_factor
from glyphsmith.learning.engine.signals import SIGNALS, Interruption
from glyphsmith.learning.engine.state import State
from glyphsmith.learning.engine.team import Team
from glyphsmith.learning.engine.watcher import StepTaken, Watcher
from glyphsmith.learning.nets.network import Network, Weights
from glyphsmith.learning.tasks.recognise.batches import Batches
from glyphsmith.learning.tasks.recognise.derive import Plan
from glyphsmith.learning.tasks.recognise.validation import Validation, Validator

_RATE_AFTER_ROLLBACK = 0.25
# By then the rate is a millionth of what it was, so the rate is not the cause.
_MOST_ROLLBACKS = 10
# Under a time limit, a validation waits until training has run this many times as long as one takes.
_TRAINING_PER_VALIDATION = 10


class Trainer:
    """Call `begin` or `resume`, and then `run`."""

    state: State

    def __init__(
        self,
        network: Network,
        plan: Plan,
        batches: Batches,
        validator: Validator,
        watchers: Sequence[Watcher],
        team: Team,
    ) -> None:
        self._plan, self._batches, self._validator, self._watchers, self._team = (
            plan,
            batches,
            validator,
            watchers,
            team,
        )
        self._learner = Learner(network, plan, team)
        self._best_weights = self._good_weights = self._learner.average.copy_weights()
        self._started = time.monotonic()

    def begin(self) -> None:
        # The starting model is the one to beat, so the run can never hand back a worse one.
        validation = self._validator.validate(self._learner.average, 0)
        start, seconds = validation.pooled, self._clock()
        self.state = State(peak_rate=self._plan.learning_rate, start=start, best=start, set_bests=validation.sets)
        self.state.seconds = self.state.validated_at = self.state.validation_seconds = seconds
        self.state.ended_by = "budget" if self._plan.budget.steps == 0 else None
        self._record(validation)

    def resume(self, state: State, tensors: dict[str, Weights], is_extended: bool) -> None:
        self.state = state
        self._started -= state.seconds
        self._learner.restore(tensors)
        self._best_weights, self._good_weights = tensors["best"], tensors.get("good", tensors["best"])
        self._batches.problems.update(dict.fromkeys(state.problems))
        if is_extended:
            state.since, state.progress, state.validations_due = (state.step, state.seconds), 0.0, 0
            state.ended_by, self._learner.steps_since_restart = None, 0

    def run(self, interruption: Interruption) -> None:
        """To the end, or to a signal in any process."""
        state = self.state
        self._pause(is_notable=True)
        while not state.ended_by:
            trouble, signal = self._train_step(interruption)
            if not trouble and self._is_validation_due():
                trouble = self._validate()
            if trouble:
                self._roll_back(trouble)
            state.ended_by = state.ended_by or ("budget" if state.progress >= 1 else None)
            has_new_best = any(best.step == state.step for best in (state.best, *state.set_bests.values()))
            self._pause(is_notable=bool(has_new_best or state.ended_by or signal))
            if signal:
                interruption.number = signal
                break

    def last_network(self) -> Network:
        return self._learner.average

    def best_network(self) -> Network:
        """On the CPU. The run cannot go on after this."""
        self._learner.average.load_weights(self._best_weights)
        return self._learner.average.cpu()

    def _clock(self) -> float:
        return self._team.sum([(time.monotonic() - self._started) * self._team.is_leader])[0]

    def _train_step(self, interruption: Interruption) -> tuple[str | None, int]:
        """What went wrong, and the signal that any process has had."""
        plan, state, learner = self._plan, self.state, self._learner
        state.rate = state.peak_rate * rate_factor(plan.settings, state.progress, state.step)
        state.rate *= warmup_factor(learner.steps_since_restart, plan.warmup_steps)
        # After a rollback the weights have had only the guidance of the steps up to there.
        guided = learner.steps_since_restart + max(
            state.rollbacks[-1].to_step if state.rollbacks else 0, state.since[0]
        )
        if has_fixed_statistics(plan.settings, state.progress):
            learner.fix_statistics()
        plan.device.seed(int(np.random.SeedSequence([plan.seed, state.step, self._team.rank]).generate_state(1)[0]))
        parts = self._batches.batch(state.step)
        lesson = learner.step(parts, state.rate, guidance_factor(state.progress, guided, plan.guide_steps))

        seconds = (time.monotonic() - self._started) * self._team.is_leader
        own = [lesson.loss, lesson.length, seconds, *(interruption.number == number for number in SIGNALS)]
        loss, length, state.seconds, *signalled = self._team.sum(own)
        signal = max(number * bool(count) for number, count in zip(SIGNALS, signalled, strict=True))
        state.step += 1
        # The last validation has to fit in the time limit too.
        state.progress = plan.budget.progress(state.step, state.seconds + state.validation_seconds, state.since)
        if not length:
            return None, signal
        state.loss_sum, state.loss_count = state.loss_sum + loss / length, state.loss_count + 1
        for watcher in self._watchers:
            watcher.stepped(state, StepTaken(loss / length, lesson.gradient_norm, parts, learner.network))
        return state.guard.check_step(loss / length), signal

    def _is_validation_due(self) -> bool:
        plan, state = self._plan, self.state
        if state.progress >= 1 or plan.settings.validation_steps:
            return state.progress >= 1 or state.step % (plan.settings.validation_steps or 1) == 0
        if self._validations_so_far() <= state.validations_due or plan.budget.seconds is None:
            return self._validations_so_far() > state.validations_due
        since, left = state.seconds - state.validated_at, (1 - state.progress) * (plan.budget.seconds - state.since[1])
        return since > _TRAINING_PER_VALIDATION * state.validation_seconds and left > 2 * state.validation_seconds

    def _validations_so_far(self) -> int:
        return int(self.state.progress * self._plan.validations + 1e-9)

    def _validate(self) -> str | None:
        state, by = self.state, self._plan.best_by
        self._learner.share_statistics()
        validation = self._validator.validate(self._learner.average, state.step)
        state.validated_at = self._clock()
        state.validation_seconds, state.seconds = state.validated_at - state.seconds, state.validated_at
        state.validations_due = self._validations_so_far()
        met = self._team.gather([astuple(problem) for problem in self._batches.problems])
        state.problems = list(dict.fromkeys(Problem(*fields) for own in met for fields in own))
        trouble = state.guard.check_validation(validation.pooled, state.best)
        if not trouble:
            state.good_step, self._good_weights = state.step, self._learner.average.copy_weights()
            if validation.pooled.beats(state.best, by) or self._is_last_and_no_worse(validation):
                state.best, self._best_weights = validation.pooled, self._good_weights
            state.set_bests |= {
                name: now for name, now in validation.sets.items() if now.beats(state.set_bests[name], by)
            }
        self._record(validation)
        if not trouble and self._has_met_goal():
            state.ended_by = "goal"
        return trouble

    def _is_last_and_no_worse(self, validation: Validation) -> bool:
        """Where validation cannot tell two models apart, the one that finished its schedule is the better bet."""
        state = self.state
        is_last = state.progress >= 1 and self._plan.best_by == "cer"
        return is_last and validation.pooled.beats(state.start, "cer") and validation.trails_by_chance(state.best)

    def _has_met_goal(self) -> bool:
        """All the conditions that are set must hold together."""
        settings, state = self._plan.settings, self.state
        loss = state.history[-1].train_loss
        return (
            (settings.stop_accuracy, settings.stop_epochs, settings.stop_loss) != (None, None, None)
            and state.best.scores.accuracy >= (settings.stop_accuracy or 0)
            and state.step / self._batches.steps_per_epoch >= (settings.stop_epochs or 0)
            and (settings.stop_loss is None or (loss is not None and loss <= settings.stop_loss))
        )

    def _record(self, validation: Validation) -> None:
        state = self.state
        point = Point(
            step=state.step,
            seconds=round(state.seconds, 2),
            learning_rate=state.rate,
            train_loss=state.loss_sum / state.loss_count if state.loss_count else None,
            valid_loss=validation.pooled.loss,
            cer=validation.pooled.scores.cer,
            accuracy=validation.pooled.scores.accuracy,
            sets={name: standing.scores.accuracy for name, standing in validation.sets.items()},
        )
        state.history.append(point)
        state.loss_sum, state.loss_count = 0.0, 0
        for watcher in self._watchers:
            watcher.validated(state, validation)

    def _roll_back(self, cause: str) -> None:
        state = self.state
        # Trouble twice from the same weights suggests that they were already spoilt.
        if state.rollbacks and state.rollbacks[-1].to_step == state.good_step:
            state.good_step, self._good_weights = state.best.step, self._best_weights
        state.peak_rate *= _RATE_AFTER_ROLLBACK
        state.guard, state.loss_sum, state.loss_count = Guard(), 0.0, 0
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
