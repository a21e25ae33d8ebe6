"""The recogniser's part of training: batches of crops, and its head's loss."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from glyphsmith.data.batch_loader import Batch
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Problem
from glyphsmith.media.loading import Pixels
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.network import Network
from glyphsmith.training.tasks.detection.plan import are_pages
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.batches import Batches
from glyphsmith.training.tasks.recognition.crops import Crops
from glyphsmith.training.tasks.self_training import mixed

_MASKED_LOGIT = -1e4

# From a step and a width, a crop of a text that is not wanted, if there is one.
Negatives = Callable[[int, int], Pixels | None]


class RecogniserPart:
    """It adds to `problems` the samples that turn out to be unusable."""

    def __init__(
        self, network: Network, plan: Plan, team: Team, problems: dict[Problem, None], negatives: Negatives | None
    ) -> None:
        self._network, self._plan, self._team, self._problems = network, plan, team, problems
        self._negatives = negatives if plan.spec.reads_text else None
        self._piece_size = math.ceil(plan.settings.batch_size / team.size / plan.settings.accumulate)
        self._crops: Crops | None = None
        self._batches: Batches | None = None

    def take(self, labelled: Split, pseudo_labelled: Split) -> None:
        plan, crops = self._plan, mixed(labelled.train_crops, pseudo_labelled.train_crops)
        if not crops:
            # Alignment has lost the few that there were.
            return
        self.close()
        self._crops = Crops(crops, plan.spec.preprocessing, are_pages(labelled.boxed), self._crops)
        self._batches = Batches(self._crops, plan, labelled.valid_crops, self._team)
        self._batches.problems, self.steps_per_epoch = self._problems, self._batches.steps_per_epoch
        rendered, labels = plan.mix.characters if plan.mix else (), (crop.text for crop in labelled.train_crops)
        self._unseen = set(plan.settings.untaught or "").difference(rendered, *labels)

    def close(self) -> None:
        if self._batches:
            self._batches.close()

    def batches(self, step: int) -> list[Batch]:
        assert self._batches
        size = self._piece_size
        pieces = [
            Batch(batch.crops[start : start + size], batch.labels[start : start + size])
            for batch in self._batches.batch(step)
            for start in range(0, len(batch.labels), size)
        ]
        # A recogniser that has never met one would make a wanted text of it, and so confirm a false detection.
        if pieces and self._negatives and (crop := self._negatives(step, pieces[-1].crops.shape[2])) is not None:
            last = pieces.pop()
            pieces.append(Batch(np.concatenate([last.crops, crop[None]]), [*last.labels, self._plan.spec.blank_label]))
        return pieces

    def loss(self, batch: Batch, guidance: float) -> Tensor:
        crops = torch.from_numpy(batch.crops).to(self._plan.device.name)
        with self._masking(self._unseen.difference(*batch.labels)):
            losses: Tensor = self._network(crops, batch.labels, guidance)
        return losses.sum()

    def _masking(self, characters: set[str]) -> AbstractContextManager[object]:
        """A character that is only ever a wrong answer is soon unlearned, so these are left out of the choice."""
        if not characters:
            return nullcontext()
        offsets = torch.tensor([_MASKED_LOGIT * (symbol in characters) for symbol in self._network.head.symbols])

        def lower(layer: nn.Module, inputs: object, logits: Tensor) -> Tensor:
            return logits + offsets.to(logits.device)

        return self._network.output_layer().register_forward_hook(lower)

    def count_targets(self, batch: Batch) -> int:
        return sum(map(self._network.head.length, batch.labels))
