"""What the detector should give for a patch, and how far its answer is from that."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.detector import CELL, LEAST_HEIGHT, MOST_HEIGHT, REACH, USUAL_HEIGHT, Channel
from glyphsmith.modelfile.graph import Floats

# After the channels come three weights: for the score, for the text's shape, and for its ends.
_FOR_SCORE, _FOR_SHAPE, _FOR_ENDS = range(len(Channel), len(Channel) + 3)
# In text heights from the middle line. Nearer than the first is on it, and up to the second is neither on nor off.
_ON_LINE, _NEAR_LINE = 0.22, 0.38
# In pixels, so that even the smallest text has a cell on its line.
_LEAST_REACH = 0.75 * CELL
# A text that is this much too small or too large is left to another size of the image.
_OUT_OF_SIGHT = 1.3
_CELLS_FOR_A_TEXT = 40


def targets_for(
    wanted: Sequence[Rectangle], ignored: Sequence[Rectangle], size: tuple[int, int], knows_background: bool = True
) -> Floats:
    """The channels and their weights for each cell of a patch of this width and height."""
    columns, rows = size[0] // CELL, size[1] // CELL
    targets = np.zeros((_FOR_ENDS + 1, rows, columns), np.float32)
    targets[_FOR_SCORE] = knows_background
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
            targets[_FOR_SCORE][window][inside & (nearest[window] == np.inf)] = 0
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

    values = np.empty((_FOR_ENDS + 1, len(along)))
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
    values[_FOR_SCORE] = np.where(is_on_line, for_length, ~is_near_line)
    values[_FOR_SHAPE] = weight * for_length * np.where(is_on_line, 1, 0.3)
    values[_FOR_ENDS] = values[_FOR_SHAPE] * are_ends_seen
    return values


def detection_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """Summed over the patches, and about 1 for a text that is found poorly."""
    score = Channel.SCORE
    total = functional.binary_cross_entropy_with_logits(
        maps[:, score], targets[:, score], targets[:, _FOR_SCORE], reduction="sum"
    )
    on_text = targets[:, _FOR_SHAPE] > 0
    wanted, given = targets.permute(0, 2, 3, 1)[on_text].T, maps.permute(0, 2, 3, 1)[on_text].T
    errors, cos, sin = given - wanted[: len(Channel)], wanted[Channel.COS], wanted[Channel.SIN]
    along = errors[Channel.ACROSS] * cos + errors[Channel.DOWN] * sin
    across = errors[Channel.DOWN] * cos - errors[Channel.ACROSS] * sin
    ends = (along + errors[Channel.HALF_LENGTH]).abs() + (along - errors[Channel.HALF_LENGTH]).abs()
    shape = 2 * across.abs() + 2 * errors[Channel.LOG_HEIGHT].abs()
    shape += errors[Channel.AXIS_COS].abs() + errors[Channel.AXIS_SIN].abs()
    # Squared, so that doubt about which way is up gives a short vector, and not a guess.
    shape += (errors[Channel.COS].square() + errors[Channel.SIN].square()) / 2
    total += (shape * wanted[_FOR_SHAPE] + ends * wanted[_FOR_ENDS] / 2).sum()
    return torch.as_tensor(total / _CELLS_FOR_A_TEXT)
