"""What the detector learns from: random views of labelled images, and what it should give for each.

A *patch* is a part of an image as the first search meets it, most often round a text. A *strip* is the second look
at one text: level, and at the height that the detector sees best.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from glyphsmith.media.augmentation import with_noise
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Affine, Rectangle, inverted, looking_at, transformed, view
from glyphsmith.modelfile.graph import Floats
from glyphsmith.modelfile.spec import CELL, LEAST_HEIGHT, MOST_HEIGHT, REACH, USUAL_HEIGHT, Channel
from glyphsmith.pipeline.detection.search import STRIP_HEIGHT, STRIP_TEXT_HEIGHT

PATCH_SIZE, STRIP_SIZE = (160, 160), (192, STRIP_HEIGHT)
_SHARE_ROUND_A_TEXT, _SHARE_OF_OTHERS = 0.7, 0.35
# A compact text may have two rows, of which the first search finds one.
_SHARE_OF_ONE_ROW = 0.25
# Dark, washed out or tinted. Levelling does not help such an image if it has one bright spot, such as a time stamp.
_SHARE_IN_POOR_LIGHT, _LEAST_CONTRAST = 0.2, 0.07
_MOST_NOISE = 25

# After the channels come three weights: for the score, for the text's shape, and for its ends.
FOR_SCORE, FOR_SHAPE, FOR_ENDS = range(len(Channel), len(Channel) + 3)
# In text heights from the middle line. Nearer than the first is on it, and up to the second is neither on nor off.
_ON_LINE, _NEAR_LINE = 0.22, 0.38
# In pixels, so that even the smallest text has a cell on its line.
_LEAST_REACH = 0.75 * CELL
# A text that is this much too small or too large is left to another size of the image.
_OUT_OF_SIGHT = 1.3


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
    targets = targets_for(in_view(scene.wanted), in_view(scene.ignored), size, scene.knows_background)
    return _other_looks(pixels, rng), targets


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
    contrast, tint = math.exp(rng.triangular(-0.9, 0, 0.5)), rng.uniform(0.88, 1.12, (3, 1))
    offset = rng.uniform(40, 180) * (1 - contrast) + rng.triangular(-40, 0, 40)
    if rng.random() < _SHARE_IN_POOR_LIGHT:
        contrast, tint = math.exp(rng.uniform(math.log(_LEAST_CONTRAST), 0)), rng.uniform(0.5, 1.2, (3, 1))
        offset = rng.choice((0, rng.uniform(0, 255))) * (1 - contrast)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * contrast * tint
    changed = np.asarray(cv2.transform(pixels, np.column_stack([mix, np.full(3, offset)])), np.uint8)
    if rng.random() < 0.2:
        changed = np.asarray(cv2.GaussianBlur(changed, (0, 0), rng.uniform(0.4, 1.1)), np.uint8)
    if rng.random() < 0.25:
        changed = with_noise(changed, contrast * rng.triangular(1, 1, _MOST_NOISE), rng)
    return changed


def targets_for(
    wanted: Sequence[Rectangle], ignored: Sequence[Rectangle], size: tuple[int, int], knows_background: bool = True
) -> Floats:
    """The channels and their weights for each cell of a patch of this width and height."""
    columns, rows = size[0] // CELL, size[1] // CELL
    targets = np.zeros((FOR_ENDS + 1, rows, columns), np.float32)
    targets[FOR_SCORE] = knows_background
    cells = (np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=2) + 0.5) * CELL
    # Where boxes overlap, as on a page, a cell belongs to the nearest middle line.
    nearest = np.full((rows, columns), np.inf)
    for rectangle, is_wanted in [*((text, False) for text in ignored), *((text, True) for text in wanted)]:
        height = rectangle.height
        if is_wanted and not LEAST_HEIGHT / _OUT_OF_SIGHT < height < MOST_HEIGHT * _OUT_OF_SIGHT:
            continue
        corners = rectangle.widened(0.2, 0).corners() / CELL
        (left, top), (right, bottom) = corners.min(axis=0).astype(int), corners.max(axis=0).astype(int) + 2
        window = np.s_[max(0, top - 1) : max(0, bottom), max(0, left - 1) : max(0, right)]
        along, across = np.moveaxis(rectangle.local(cells[window]), 2, 0)
        beyond, off_line = np.abs(along) - rectangle.length / 2, np.abs(across)
        inside = (beyond <= max(0.2 * height, 2)) & (off_line <= max(height / 2, _LEAST_REACH))
        if not (is_wanted and LEAST_HEIGHT <= height <= MOST_HEIGHT):
            targets[FOR_SCORE][window][inside & (nearest[window] == np.inf)] = 0
            continue
        distance = np.maximum(off_line, beyond + 0.3 * height) / height
        inside &= distance < nearest[window]
        nearest[window][inside] = distance[inside]
        targets[:, *window][:, inside] = _for_cells(rectangle, along[inside], across[inside], size)
    return targets


def _for_cells(rectangle: Rectangle, along: np.ndarray, across: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    height, half, (forwards, downwards) = rectangle.height, rectangle.length / 2, rectangle.axes()
    start, end = np.maximum(along - REACH * height, -half), np.minimum(along + REACH * height, half)
    is_on_line = np.abs(across) <= max(_ON_LINE * height, _LEAST_REACH)
    is_on_line &= np.abs(along) <= max(half - 0.25 * height, _LEAST_REACH)
    is_near_line = (np.abs(across) <= _NEAR_LINE * height) & (np.abs(along) <= half)
    # An end that the patch cuts off cannot be known.
    ends = np.stack([start, end])[..., None] * forwards + (rectangle.x, rectangle.y)
    are_ends_seen = ((ends > -2) & (ends < np.array(size) + 2)).all(axis=(0, 2))

    values = np.empty((FOR_ENDS + 1, len(along)))
    values[Channel.SCORE] = is_on_line
    offsets = np.outer(forwards, (start + end) / 2 - along) - np.outer(downwards, across)
    values[Channel.ACROSS], values[Channel.DOWN] = offsets / height
    values[Channel.HALF_LENGTH] = (end - start) / 2 / height
    values[Channel.LOG_HEIGHT] = math.log(height / USUAL_HEIGHT)
    values[Channel.AXIS_COS], values[Channel.AXIS_SIN] = math.cos(2 * rectangle.angle), math.sin(2 * rectangle.angle)
    values[Channel.COS], values[Channel.SIN] = forwards
    # A large text has many more cells, and matters no more.
    weight = min(2.0, max(0.2, (USUAL_HEIGHT / height) ** 2))
    # A lone character has a cell or two, which would be drowned among a line's.
    for_length = min(5.0, max(1.0, 2.5 * height / rectangle.length))
    values[FOR_SCORE] = np.where(is_on_line, for_length, ~is_near_line)
    values[FOR_SHAPE] = weight * for_length * np.where(is_on_line, 1, 0.3)
    values[FOR_ENDS] = values[FOR_SHAPE] * are_ends_seen
    return values
