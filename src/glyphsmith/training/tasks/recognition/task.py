"""Learning to read crops, as a task for the training loop."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import astuple
from functools import partial

import torch
from torch import Tensor, nn

from glyphsmith.core.errors import RefusedError
from glyphsmith.data.loading import Batch
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Problem
from glyphsmith.training.engine.task import Task, Validation
from glyphsmith.training.engine.team import ALONE, Team
from glyphsmith.training.nets.bases import Base, load_detector
from glyphsmith.training.nets.network import Network
from glyphsmith.training.nets.transfer import Transfer, transfer
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.batches import Batches, Crops
from glyphsmith.training.tasks.recognition.self_training import CropTeacher, Rounds
from glyphsmith.training.tasks.recognition.validation import Validator

_LEFT_OUT = -1e4


def starting_network(plan: Plan, base: Base | None) -> tuple[Network, Transfer | None]:
    plan.device.seed(plan.settings.seed)
    try:
        network = Network(plan.spec)
    except ValueError as error:
        raise RefusedError(
            f"The network {plan.spec.architecture.name} cannot be built: {error}. Change its settings."
        ) from error
    if network.detector:
        start = (base and (base.finder or base).network.detector) or load_detector()
        network.detector.load_weights(start.weights())
    return network, transfer(base.network, network, plan.settings.warm_start) if base else None


class RecogniseTask(Task[Network, Batch]):
    """`problems` are the samples that turned out to be unusable, in any process, up to the last validation."""

    def __init__(
        self,
        network: Network,
        split: Split,
        plan: Plan,
        team: Team = ALONE,
        problems: list[Problem] | None = None,
        crops: Crops | None = None,
        rounds: Rounds | None = None,
    ) -> None:
        settings = plan.settings
        self.network, self._device, self._team = network, plan.device, team
        self.validator = Validator(split, plan, team)
        self._new_batches = partial(
            Batches, crops or Crops(split.train, plan.spec.preprocessing), plan, split.valid, team
        )
        self._batches = self._new_batches()
        self._teacher = CropTeacher(split, plan, team, rounds) if rounds and split.unlabelled.files else None
        self.problems = problems or []
        self._batches.problems.update(dict.fromkeys(self.problems))
        self.steps_per_epoch, self.loss_divisor = self._batches.steps_per_epoch, settings.batch_size
        self._piece_size = math.ceil(settings.batch_size / team.size / settings.accumulate)
        taught = plan.mix.characters if plan.mix else ()
        self._untaught = set(settings.untaught or "").difference(taught, *(item.text for item in split.train))
        if self._teacher and self._teacher.rounds.labels:
            self._take(self._teacher.rounds)

    def close(self) -> None:
        self._batches.close()

    def batches(self, step: int) -> list[Batch]:
        size = self._piece_size
        return [
            Batch(part.crops[start : start + size], part.labels[start : start + size])
            for part in self._batches.batch(step)
            for start in range(0, len(part.labels), size)
        ]

    def loss(self, batch: Batch, guidance: float) -> Tensor:
        with self._sparing(self._untaught.difference(*batch.labels)):
            losses: Tensor = self.network(torch.from_numpy(batch.crops).to(self._device.name), batch.labels, guidance)
        return losses.sum()

    def _sparing(self, characters: set[str]) -> AbstractContextManager[object]:
        """A character that is only ever a wrong answer is soon unlearned, so these are left out of the choice."""
        if not characters:
            return nullcontext()
        offsets = torch.tensor([_LEFT_OUT * (symbol in characters) for symbol in self.network.head.symbols])

        def lower(layer: nn.Module, inputs: object, logits: Tensor) -> Tensor:
            return logits + offsets.to(logits.device)

        return self.network.output_layer().register_forward_hook(lower)

    def count_targets(self, batch: Batch) -> int:
        return sum(map(self.network.head.length, batch.labels))

    def validate(self, network: Network, step: int) -> Validation:
        shares = self._team.gather([astuple(problem) for problem in self._batches.problems])
        self.problems = list(dict.fromkeys(Problem(*fields) for share in shares for fields in share))
        return self.validator.validate(network, step)

    def is_review_due(self, step: int, progress: float) -> bool:
        return self._teacher is not None and self._teacher.is_due(step, progress)

    @property
    def review_is_risky(self) -> bool:
        return self._teacher is not None and self._teacher.rounds.first_step is None

    def review(self, network: Network, step: int, progress: float) -> None:
        assert self._teacher
        self._teacher.relabel(network, step, progress)
        self._take(self._teacher.rounds)

    def _take(self, rounds: Rounds) -> None:
        problems = self._batches.problems
        self._batches.close()
        self._batches = self._new_batches(rounds.samples())
        self._batches.problems = problems
