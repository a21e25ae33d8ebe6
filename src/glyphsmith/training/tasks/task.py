"""The one task that trains a model. It has a part for each of the model's heads, and each step trains them all."""

from itertools import zip_longest
from typing import Any, Protocol

import torch
from pydantic import BaseModel, Field
from torch import Tensor

from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation.results import ValidationPoint
from glyphsmith.modelfile.metadata import DETECTOR, RECOGNISER
from glyphsmith.training.engine.loop import State, Watcher
from glyphsmith.training.engine.task import Task, Validation
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.network import Network
from glyphsmith.training.tasks.detection.part import DetectorPart
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.learnable import can_learn
from glyphsmith.training.tasks.recognition.part import RecogniserPart
from glyphsmith.training.tasks.reviews import AlignmentRounds, AlignmentState, SelfTraining, SelfTrainingState
from glyphsmith.training.tasks.validation import Validator

# What goes through the network in one pass: a batch for each part that has one, by the part's name.
Pass = dict[str, Any]


class History(BaseModel, Watcher):
    """What a run remembers besides the loop's state. A checkpoint stores each field by its name or its alias."""

    points: list[ValidationPoint] = Field([], alias="history")
    # The samples that turned out to be unusable, in any process, up to the last validation.
    problems: list[Problem] = []
    # The weights that a warm start did not supply.
    left_new: list[str] = []
    self_training: SelfTrainingState = Field(default_factory=SelfTrainingState, alias="rounds")
    alignment: AlignmentState = Field(default_factory=AlignmentState, alias="placed")

    def validated(self, state: State, validation: Validation) -> None:
        point = ValidationPoint(
            step=state.step,
            seconds=round(state.seconds, 2),
            learning_rate=state.rate,
            train_loss=state.train_loss,
            valid_loss=validation.pooled.loss if validation.has_loss else None,
            cer=validation.pooled.error,
            accuracy=validation.pooled.accuracy,
            sets={name: result.accuracy for name, result in validation.sets.items()},
        )
        self.points.append(point)


class TaskPart(Protocol):
    """What one head learns from, and its loss. The methods with a `batch` or a `step` are as in `Task`."""

    steps_per_epoch: int

    def take(self, labelled: Split, pseudo_labelled: Split) -> None:
        """Learn from their training sides from now on."""

    def batches(self, step: int) -> list[Any]: ...

    def loss(self, batch: Any, guidance: float) -> Tensor: ...

    def count_targets(self, batch: Any) -> int: ...

    def close(self) -> None: ...


class ModelTask(Task[Network, Pass]):
    """It keeps `history` up to date. Epochs and targets are counted by its last part."""

    def __init__(self, network: Network, split: Split, plan: Plan, team: Team, history: History) -> None:
        self.network, self._team, self._history = network, team, history
        self.loss_divisor, self.validator = plan.settings.batch_size, Validator(split, plan, team)
        self._split, self._problems = self._learnable(split), dict.fromkeys(history.problems)
        self._alignment = AlignmentRounds(split, plan.settings, team, history.alignment)
        self._self_training = SelfTraining(split, plan, team, history.self_training) if split.unlabelled.files else None

        self._parts: dict[str, TaskPart] = {}
        negatives = None
        if network.detector:
            self._parts[DETECTOR] = detector = DetectorPart(network.detector, plan, team)
            self.rate_factors, negatives = {network.detector: detector.rate_factor}, detector.unwanted_text
        if self._split.train_crops:
            self._parts[RECOGNISER] = RecogniserPart(network, plan, team, self._problems, negatives)
        else:
            network.encoder.requires_grad_(False)
            network.head.requires_grad_(False)
        *_, self._last = self._parts
        self._feed_parts([])
        self.steps_per_epoch = self._parts[self._last].steps_per_epoch
        if history.self_training.labels:
            self._feed_parts(history.self_training.labels)

    def _learnable(self, split: Split) -> Split:
        """The plan has not seen the texts as alignment divides them."""
        if not split.aligned:
            return split
        crops = [crop for crop in split.train_crops if can_learn(self.network, crop.text)]
        return split.with_crops(crops, split.valid_crops)

    def _feed_parts(self, pseudo_labelled: list[Page]) -> None:
        further, _ = Split.of(pseudo_labelled, whole=self._split.whole)
        for part in self._parts.values():
            part.take(self._split, further)

    def close(self) -> None:
        for part in self._parts.values():
            part.close()

    def batches(self, step: int) -> list[Pass]:
        """The parts' last batches share a pass."""
        backwards = zip_longest(*(reversed(part.batches(step)) for part in self._parts.values()))
        return [{name: own for name, own in zip(self._parts, row, strict=True) if own} for row in backwards][::-1]

    def loss(self, batch: Pass, guidance: float) -> Tensor:
        losses = [self._parts[name].loss(own, guidance) for name, own in batch.items()]
        if len(batch) < len(self._parts):
            # Summing gradients between processes waits for every weight.
            losses.append(0 * torch.stack([weight.sum() for weight in self.network.parameters()]).sum())
        device = next(self.network.parameters()).device
        return torch.stack([loss.to(device) for loss in losses]).sum()

    def count_targets(self, batch: Pass) -> int:
        return self._parts[self._last].count_targets(batch[self._last]) if self._last in batch else 0

    def validate(self, network: Network, step: int) -> Validation:
        shares = self._team.gather(list(self._problems), list[Problem])
        self._history.problems = list(dict.fromkeys(problem for share in shares for problem in share))
        return self.validator.validate(network, step)

    def is_review_due(self, step: int, progress: float) -> bool:
        is_relabelling = self._self_training is not None and self._self_training.is_due(step, progress)
        is_due = is_relabelling or self._alignment.is_due(self.network, progress)
        return is_due and progress < 1 and RECOGNISER in self._parts

    @property
    def review_is_risky(self) -> bool:
        return self._self_training is not None and self._history.self_training.first_step is None

    def review(self, network: Network, step: int, progress: float) -> None:
        if self._alignment.is_due(network, progress):
            self._alignment.realign(network, progress)
            self._split = self._learnable(self._split.with_alignment(self._history.alignment.boxes))
        if self._self_training and self._self_training.is_due(step, progress):
            self._self_training.relabel(network, step, progress)
        self._feed_parts(self._history.self_training.labels)
