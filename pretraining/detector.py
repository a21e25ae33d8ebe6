"""Pretrain the built-in detector on rendered scenes and pages, going on from where it stands.

python -m pretraining.detector --minutes 60
"""

from collections import deque
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor

from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.evaluation.predictions import matched_by_overlap
from glyphsmith.modelfile.opening import DETECTOR_FILE
from glyphsmith.modelfile.spec import DetectorSpec
from glyphsmith.pipeline.detection.search import search
from glyphsmith.synth.fonts import FontPicker
from glyphsmith.synth.pages import PageRenderer
from glyphsmith.synth.renderer import Renderer
from glyphsmith.synth.scenes import RenderedScene, SceneRenderer
from glyphsmith.synth.texts import from_pattern
from glyphsmith.training.engine.task import Result, Validation
from glyphsmith.training.export.graph import detector_to_onnx
from glyphsmith.training.nets.bases import load_detector
from glyphsmith.training.nets.network import DetectorNetwork
from glyphsmith.training.nets.trainable import Weights
from glyphsmith.training.tasks.detection.patches import Scene, Variety, Views, patch_of, strip_of
from pretraining import corpus, materials
from pretraining.session import EndlessTask, Machine, Schedule, main

# For all processes together.
PATCHES, STRIPS = 16, 12
# Rendering an image costs as much as learning from five patches, so each gives several.
_POOL, _VIEWS_FOR_EACH = 200, 40
_PAGE_SHARE = 0.33
_HELD_OUT = 40
_VARIETY = Variety(zoom=1.5, tilt_degrees=12, any_angle=0.15)
_SIZE = (448, 448)
# An image is searched at several sizes, so the detector also meets text that is too small or too large for it.
_SCALES = (0.2, 0.35, 0.5, 2.5) + (1,) * 20
_LAYOUTS = ("line",) * 12 + ("rotated", "rotated", "any-angle")


def renderers(texts_in_a_scene: tuple[int, int] = (2, 14)) -> tuple[SceneRenderer, PageRenderer]:
    fonts, words = FontPicker(materials.load_fonts()), corpus.Corpus()
    kinds = [
        (6, words.word, ["sign", "sign", "sign", "print", "handwriting"]),
        (3, words.phrase, ["sign", "print"]),
        (2, words.line, ["sign", "print", "receipt", "handwriting"]),
        (3, corpus.number, ["sign", "sign", "print", "handwriting"]),
        (3, corpus.registration, ["plate"]),
        (2, corpus.reading, ["seven-segment", "seven-segment", "dot-matrix", "plate"]),
        (1, corpus.serial, ["code", "dot-matrix", "print", "sign"]),
        (2, from_pattern(r"\d|\d|\d|[A-Z]|\d\d"), ["sign", "print", "plate"]),
        (1, from_pattern(r"\d( \d){3,6}"), ["sign", "plate"]),
    ]
    wanted = tuple(Renderer(texts, fonts, styles, _LAYOUTS) for share, texts, styles in kinds for _ in range(share))
    lines = Renderer(words.line, fonts, ["print"] * 4 + ["old-print", "old-print", "receipt"] + ["handwriting"] * 3)
    return SceneRenderer(wanted, _SIZE, texts_in_a_scene, (8, 64), 0.08), PageRenderer(lines, _SIZE, (9, 30))


class DetectorTask(EndlessTask):
    loss_divisor = PATCHES + STRIPS

    def __init__(self, model: Path | None, first_step: int, machine: Machine) -> None:
        team = machine.team
        self.network = load_detector(model) if model else DetectorNetwork(DetectorSpec())
        self._team, self._renderers = team, renderers()
        self._held_out = [self._render(Random(f"held out/{number}")) for number in range(_HELD_OUT)]
        self._rng = Random(f"{first_step}/{team.rank}")
        self._pool: deque[Scene] = deque(maxlen=_POOL)
        self._owed = _POOL / 4

    def _render(self, rng: Random) -> RenderedScene:
        scenes, pages = self._renderers
        return (pages if rng.random() < _PAGE_SHARE else scenes).render(rng.getrandbits(60))

    def batches(self, step: int) -> list[list[Views]]:
        patches, strips = (max(1, count // self._team.size) for count in (PATCHES, STRIPS))
        self.crops, self._owed = self.crops + patches + strips, self._owed + (patches + strips) / _VIEWS_FOR_EACH
        while self._owed >= 1:
            self._pool.append(_as_scene(self._render(self._rng)))
            self._owed -= 1
        rng = np.random.default_rng([step, self._team.rank])
        kinds = ((patch_of, patches), (strip_of, strips))
        return [
            [Views.of([cut(self._rng.choice(self._pool), _VARIETY, rng) for _ in range(count)]) for cut, count in kinds]
        ]

    def loss(self, batch: list[Views], guidance: float) -> Tensor:
        return torch.stack([views.loss(self.network) for views in batch]).sum()

    def count_targets(self, batch: list[Views]) -> int:
        return sum(len(views.images) for views in batch)

    def validate(self, network: DetectorNetwork, step: int) -> Validation:
        """The error is 1 less the F1 of the boxes."""
        right = total = 0
        for scene in self._held_out:
            found = [one.rectangle for one in search(network, scene.pixels, [1]) if one.score > 0]
            right += len(matched_by_overlap([text.rectangle for text in scene.texts], found))
            total += len(scene.texts) + len(found)
        rng = np.random.default_rng(0)
        views = Views.of([patch_of(_as_scene(scene), _VARIETY, rng) for scene in self._held_out])
        with torch.no_grad():
            loss, f1 = float(views.loss(network)) / len(views.images), 2 * right / max(1, total)
        return Validation(Result(step, loss, 1 - f1, f1, {}), {}, [], total)


def _as_scene(rendered: RenderedScene) -> Scene:
    return Scene(rendered.pixels, np.array([text.rectangle.corners() for text in rendered.texts]), np.empty(0), _SCALES)


def _to_onnx(trained: DetectorNetwork, weights: Weights) -> bytes:
    network = DetectorNetwork(DetectorSpec())
    network.load_weights(weights)
    return detector_to_onnx(network)


SCHEDULE = Schedule(
    DETECTOR_FILE,
    "detector-position.json",
    LoopSettings(
        steps=24_000, validation_steps=1000, optimiser="muon", learning_rate=3e-3, weight_decay=0.05, warmup_steps=100
    ),
    DetectorTask,
    _to_onnx,
)

if __name__ == "__main__":
    main(SCHEDULE, __doc__)
