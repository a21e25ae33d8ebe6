"""Pretrain the built-in detector on rendered and real scenes and pages, going on from where it stands.

python -m pretraining.detector --minutes 60
"""

from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor

from glyphsmith.core.model_names import FROM_NOTHING
from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.evaluation.predictions import matched_by_overlap
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import DETECTOR_FILE
from glyphsmith.modelfile.spec import DetectorSpec
from glyphsmith.pipeline.detection.search import search
from glyphsmith.training.engine.task import Result, Validation
from glyphsmith.training.export.graph import detector_to_onnx
from glyphsmith.training.nets.bases import load_detector
from glyphsmith.training.nets.network import DetectorNetwork
from glyphsmith.training.nets.trainable import Weights
from glyphsmith.training.tasks.detection.loss import loss_on
from glyphsmith.training.tasks.detection.patches import Scene, Variety, Views, patch_of, strip_of
from pretraining.feeding import from_workers
from pretraining.scenes import Scenes
from pretraining.session import EndlessTask, Machine, Schedule, main

# For all processes together.
PATCHES, STRIPS = 16, 10
# Rendering an image costs as much as learning from five patches, so each gives several.
_POOL, _VIEWS_FOR_EACH = 200, 40
_HELD_OUT = 80
_VARIETY = Variety(zoom=1.5, tilt_degrees=12, any_angle=0.22)


def _batches(scenes: Scenes, first_step: int, machine: Machine, worker: int) -> Iterator[list[Views]]:
    rng, team = Random(f"{first_step}/{machine.team.rank}/{worker}"), machine.team
    counts = [max(1, count * machine.batch_scale // team.size) for count in (PATCHES, STRIPS)]
    pool, owed, chance = deque[Scene](maxlen=_POOL), _POOL / 4, np.random.default_rng(rng.getrandbits(60))
    while True:
        owed += sum(counts) / _VIEWS_FOR_EACH
        while owed >= 1:
            pool.append(scenes(rng))
            owed -= 1
        kinds = zip((patch_of, strip_of), counts, strict=True)
        yield [Views.of([cut(rng.choice(pool), _VARIETY, chance) for _ in range(count)]) for cut, count in kinds]


class DetectorTask(EndlessTask):
    loss_divisor = PATCHES + STRIPS

    def __init__(self, model: str, first_step: int, machine: Machine) -> None:
        self.network = DetectorNetwork(DetectorSpec()) if model == FROM_NOTHING else load_detector(Path(model))
        scenes = Scenes()
        self._batches = from_workers(partial(_batches, scenes, first_step, machine), machine.workers)
        self._held_out = [scenes(Random(f"held out/{number}"), held_out=True) for number in range(_HELD_OUT)]

    def batches(self, step: int) -> list[list[Views]]:
        batch = next(self._batches)
        self.crops += self.count_targets(batch)
        return [batch]

    def loss(self, batch: list[Views], guidance: float) -> Tensor:
        return torch.stack([loss_on(views, self.network) for views in batch]).sum()

    def count_targets(self, batch: list[Views]) -> int:
        return sum(len(views.images) for views in batch)

    def validate(self, network: DetectorNetwork, step: int) -> Validation:
        """The error is 1 less the F1 of the boxes."""
        right = total = 0
        for scene in self._held_out:
            wanted, ignored = (list(map(Rectangle.of, own)) for own in (scene.wanted, scene.ignored))
            found = [one.rectangle for one in search(network, scene.pixels, [np.median(scene.scales)]) if one.score > 0]
            right += len(matched_by_overlap(wanted, found))
            total += len(wanted) + len(found) - len(matched_by_overlap(ignored, found))
        rng = np.random.default_rng(0)
        views = Views.of([patch_of(scene, _VARIETY, rng) for scene in self._held_out for _ in range(4)])
        with torch.no_grad():
            loss, f1 = float(loss_on(views, network)) / len(views.images), 2 * right / max(1, total)
        return Validation(Result(step, loss, 1 - f1, f1, {}), {}, [], total)


def _to_onnx(trained: DetectorNetwork, weights: Weights) -> bytes:
    network = DetectorNetwork(DetectorSpec())
    network.load_weights(weights)
    return detector_to_onnx(network)


SCHEDULE = Schedule(
    DETECTOR_FILE,
    "detector-position.json",
    LoopSettings(
        steps=40_000, validation_steps=1000, optimiser="muon", learning_rate=2e-3, weight_decay=0.05, warmup_steps=100
    ),
    DetectorTask,
    _to_onnx,
    base=str(DETECTOR_FILE),
)

if __name__ == "__main__":
    main(SCHEDULE, __doc__)
