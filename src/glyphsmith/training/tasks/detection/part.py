"""The detector's part of training: each step's views, from this process or from workers, and their loss."""

import math
from contextlib import ExitStack, closing

import torch
from torch import Tensor

from glyphsmith.data.splitting import Split
from glyphsmith.data.workers import Workers
from glyphsmith.media.loading import Pixels
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.network import DetectorNetwork
from glyphsmith.training.tasks.detection.loss import loss_on
from glyphsmith.training.tasks.detection.patches import Variety, Views
from glyphsmith.training.tasks.detection.viewer import Viewer
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.reviews import mixed


class DetectorPart:
    def __init__(self, network: DetectorNetwork, plan: Plan, team: Team) -> None:
        settings, detector = plan.settings, plan.spec.detector
        assert detector and settings.locator_patches and settings.locator_rate  # noqa: PT018
        self._network, self._detector, self._preprocessing = network, detector, plan.spec.preprocessing
        self._settings, self._team, self._count = settings, team, settings.locator_patches
        self.rate_factor = settings.locator_rate / settings.learning_rate
        # A patch counts for as much as a crop, whatever their numbers.
        self._weight = settings.batch_size / (2 * self._count)
        strength = min(1.0, settings.locator_augment)
        self._variety = Variety(1.7**settings.locator_augment, 20 * settings.locator_augment, 0.1 * strength)
        self._closing, self._unwanted = ExitStack(), list[Pixels]()

    def take(self, labelled: Split, pseudo_labelled: Split) -> None:
        self.close()
        images, settings, team = mixed(labelled.boxed, pseudo_labelled.train_pages), self._settings, self._team
        height = self._preprocessing.height
        viewer = Viewer(images, self._detector, self._variety, height, self._count, settings.seed, team.rank, team.size)
        self._closing.callback(viewer.forget)
        self._workers = self._closing.enter_context(closing(Workers(settings.workers, viewer, int)))
        self.steps_per_epoch = max(1, len(images) // self._count)

    def close(self) -> None:
        self._closing.close()

    def batches(self, step: int) -> list[list[Views]]:
        """One at most, of this process's patches and its strips."""
        batch, self._unwanted = self._workers.take(step)
        return [batch] if batch else []

    def loss(self, batch: list[Views], guidance: float) -> Tensor:
        return torch.stack([self._weight * loss_on(views, self._network) for views in batch]).sum()

    def count_targets(self, batch: list[Views]) -> int:
        return math.ceil(self._weight * sum(len(views.images) for views in batch))

    def unwanted_text(self, width: int) -> Pixels | None:
        """The recogniser's input for a text of the last step that has no label, if one has a shape near this width."""
        shape = self._preprocessing.model_copy(update={"width": width, "turn": 0})
        aspect = width / shape.height / shape.stretch
        return next((shape.apply(own) for own in self._unwanted if 1 / 2 < own.shape[1] / len(own) / aspect < 2), None)
