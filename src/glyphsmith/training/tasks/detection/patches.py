"""Random views of labelled images, which the detector learns from.

A *patch* is a part of an image as the first search meets it, most often round a text. A *strip* is the second look
at one text: level, and at the height that the detector sees best.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Affine, Rectangle, inverted, looking_at, transformed, view
from glyphsmith.modelfile.graph import Floats
from glyphsmith.pipeline.detection.search import STRIP_HEIGHT, STRIP_TEXT_HEIGHT
from glyphsmith.training.nets.detector import DetectorNetwork
from glyphsmith.training.tasks.detection.targets import detection_loss, targets_for

PATCH_SIZE, STRIP_SIZE = (160, 160), (192, STRIP_HEIGHT)
_SHARE_ROUND_A_TEXT, _SHARE_OF_OTHERS = 0.7, 0.35
# A compact text may have two rows, of which the first search finds one.
_SHARE_OF_ONE_ROW = 0.25


@dataclass(frozen=True)
class Scene:
    """An RGB image with the corners of its texts, (texts, 4, 2). `scales` are those at which it will be searched."""

    pixels: Pixels
    wanted: np.ndarray
    ignored: np.ndarray
    scales: Sequence[float]
    # False if a text lies in an unknown place, so that only the boxes can be learned from.
    knows_background: bool = True
    # Texts, and what looks like one, that are not wanted.
    others: Sequence[Rectangle] = ()

    @property
    def has_texts(self) -> bool:
        return bool(len(self.wanted) or self.others)


@dataclass(frozen=True)
class Variety:
    """How far a view may differ from its image: a factor of scale, an angle, and the chance of any other angle."""

    zoom: float = 1.7
    tilt_degrees: float = 20
    any_angle: float = 0.1


@dataclass(frozen=True)
class Views:
    """Patches, or strips."""

    images: Pixels
    targets: Floats

    @classmethod
    def of(cls, views: Sequence[tuple[Pixels, Floats]]) -> "Views":
        return cls(np.stack([image for image, _ in views]), np.stack([targets for _, targets in views]))

    def loss(self, network: DetectorNetwork) -> Tensor:
        images, targets = (
            torch.from_numpy(part).to(network.cells.weight.device) for part in (self.images, self.targets)
        )
        return detection_loss(network(images), targets)


def patch_of(scene: Scene, variety: Variety, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    scale = scene.scales[int(rng.integers(len(scene.scales)))] * variety.zoom ** rng.triangular(-1.2, 0, 1.2)
    angle = math.radians(variety.tilt_degrees) * rng.triangular(-1.3, 0, 1.3)
    if rng.random() < variety.any_angle:
        angle += rng.uniform(0, math.tau) if rng.random() < 0.4 else rng.integers(1, 4) * math.pi / 2
    if scene.has_texts and rng.random() < _SHARE_ROUND_A_TEXT:
        x, y = _point_on(_any_text(scene, rng), rng) + rng.uniform(-0.35, 0.35, 2) * PATCH_SIZE / scale
    else:
        # Far enough in to show little beyond the edges, and far enough out to show them.
        extent = np.array(scene.pixels.shape[1::-1])
        inset = np.minimum(extent / 2, 0.3 * np.array(PATCH_SIZE) / scale)
        x, y = inset + rng.random(2) * (extent - 2 * inset)
    return _seen(scene, _distorted(looking_at(x, y, angle, scale, PATCH_SIZE), PATCH_SIZE, 0.12, rng), PATCH_SIZE, rng)


def strip_of(scene: Scene, variety: Variety, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    """With the errors of a first search. Some show another place, as after a false detection."""
    text = Rectangle(0, 0, 1, STRIP_TEXT_HEIGHT / scene.scales[-1], 0)
    if scene.has_texts:
        text = _any_text(scene, rng)
    if text.length < 3 * text.height and rng.random() < _SHARE_OF_ONE_ROW:
        x, y = (text.x, text.y) + rng.uniform(-0.3, 0.3) * text.height * text.axes()[1]
        text = text._replace(x=x, y=y, height=text.height * rng.uniform(0.45, 0.8))
    x, y = _point_on(text, rng) + rng.normal(0, (0.4, 0.2)) * text.height @ text.axes()
    if not scene.has_texts or rng.random() < 0.1:
        x, y = rng.random(2) * scene.pixels.shape[1::-1]
    angle = text.angle + rng.normal(0, 0.1) + (math.pi if rng.random() < variety.any_angle else 0)
    scale = STRIP_TEXT_HEIGHT / text.height * math.exp(rng.normal(0, 0.15))
    return _seen(scene, _distorted(looking_at(x, y, angle, scale, STRIP_SIZE), STRIP_SIZE, 0.08, rng), STRIP_SIZE, rng)


def _any_text(scene: Scene, rng: np.random.Generator) -> Rectangle:
    if scene.others and (not len(scene.wanted) or rng.random() < _SHARE_OF_OTHERS):
        return scene.others[int(rng.integers(len(scene.others)))]
    return Rectangle.of(scene.wanted[rng.integers(len(scene.wanted))])


def _point_on(text: Rectangle, rng: np.random.Generator) -> np.ndarray:
    """A short text's centre, or any place on a line. The ends of a line come up most, since they are hardest."""
    room = max(0.0, text.length / 2 - 3 * text.height)
    return np.asarray((text.x, text.y) + room * np.clip(rng.uniform(-1.6, 1.6), -1, 1) * text.axes()[0])


def _distorted(matrix: Affine, size: tuple[int, int], most: float, rng: np.random.Generator) -> Affine:
    """Stretched and slanted about the view's middle, as if seen from one side."""
    change, middle = np.eye(2) + most * rng.triangular(-1, 0, 1, (2, 2)), np.array(size) / 2
    return np.column_stack([change @ matrix[:, :2], change @ (matrix[:, 2] - middle) + middle])


def _seen(scene: Scene, matrix: Affine, size: tuple[int, int], rng: np.random.Generator) -> tuple[Pixels, Floats]:
    def in_view(texts: np.ndarray) -> list[Rectangle]:
        corners = transformed(texts.reshape(-1, 4, 2), matrix)
        return list(map(Rectangle.of, corners[((corners.max(axis=1) > 0) & (corners.min(axis=1) < size)).all(axis=1)]))

    pixels = view(scene.pixels, matrix, size)
    if rng.random() < 0.5:
        pixels = _with_plain_surround(pixels, scene, matrix, rng)
    return _other_looks(pixels, rng), targets_for(
        in_view(scene.wanted), in_view(scene.ignored), size, scene.knows_background
    )


def _with_plain_surround(pixels: Pixels, scene: Scene, matrix: Affine, rng: np.random.Generator) -> Pixels:
    """As round a photograph that was turned or padded."""
    frame = Rectangle(pixels.shape[1] / 2, pixels.shape[0] / 2, pixels.shape[1], pixels.shape[0], 0).corners()
    height, width, _ = scene.pixels.shape
    seen = transformed(frame, inverted(matrix))
    if (seen >= 0).all() and (seen <= (width, height)).all():
        return pixels
    outline = transformed(Rectangle(width / 2, height / 2, width, height, 0).corners(), matrix)
    inside = cv2.fillConvexPoly(np.zeros(pixels.shape[:2], np.uint8), outline.round().astype(np.int32), (1,))
    pixels[inside == 0] = rng.choice((0, 128, 255, int(rng.integers(256))))
    return pixels


def _other_looks(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Another light, camera and focus."""
    saturation = 0.0 if rng.random() < 0.1 else rng.uniform(0.5, 1.3)
    contrast = math.exp(rng.triangular(-0.9, 0, 0.5))
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * contrast * rng.uniform(0.88, 1.12, (3, 1))
    offset = rng.uniform(40, 180) * (1 - contrast) + rng.triangular(-40, 0, 40)
    changed = cv2.transform(pixels, np.column_stack([mix, np.full(3, offset)]))
    if rng.random() < 0.2:
        changed = cv2.GaussianBlur(changed, (0, 0), rng.uniform(0.4, 1.1))
    if rng.random() < 0.2:
        level = int(rng.integers(4, 20))
        changed = cv2.addWeighted(changed, 1, rng.integers(0, level, pixels.shape, np.uint8), 1, -level / 2)
    return np.asarray(changed, np.uint8)
