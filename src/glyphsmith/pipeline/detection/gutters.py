"""Parting a find that has run across a narrow gutter, which the lines above and below it leave clear."""

from collections.abc import Sequence

import cv2
import numpy as np

from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Points, Rectangle, cut_level
from glyphsmith.pipeline.detection.cells import Find

# All in text heights.
LEAST_LINE, WIDEST_GUTTER, LEAST_CLEAR = 4, 3, 0.3
NEIGHBOURHOOD, NEXT_ROW, SAME_PLACE = 6, 1.6, 0.8
SAME_ROW, LEAST_PART, HEADING, INSET, OFF_PLACE = 0.7, 1.5, 1.3, 0.2, 0.3
FEWEST_ROWS, MOST_ROUNDS = 3, 5
STRIP_HEIGHT = 16
# A column of pixels is clear if it has under this share of the contrast that the ink has.
CLEAR_SHARE, INK_QUANTILE = 0.3, 0.9


def parted_at_gutters(finds: list[Find], image: Pixels) -> list[Find]:
    for _ in range(MOST_ROUNDS):
        lines = [find.rectangle for find in finds if find.rectangle.length > LEAST_LINE * find.rectangle.height]
        if len(lines) < 2 * FEWEST_ROWS:
            break
        gaps, heights = _gaps_between(lines)
        parted = [
            find._replace(rectangle=part) for find in finds for part in _parts(find.rectangle, gaps, heights, image)
        ]
        if len(parted) == len(finds):
            break
        finds = parted
    return finds


def _gaps_between(lines: Sequence[Rectangle]) -> tuple[Points, np.ndarray]:
    """The middle of each gap between two lines that stand side by side, and the height of those."""
    starts = np.array([(line.x, line.y) - line.axes()[0] * line.length / 2 for line in lines])
    gaps, heights = [], []
    for line in lines:
        along, across = line.local(starts).T
        beyond = (along - line.length / 2) / line.height
        for start in starts[(beyond > -1) & (beyond < WIDEST_GUTTER) & (np.abs(across) < SAME_ROW * line.height)][:1]:
            gaps.append((start + (line.x, line.y) + line.axes()[0] * line.length / 2) / 2)
            heights.append(line.height)
    return np.array(gaps).reshape(-1, 2), np.array(heights)


def _parts(line: Rectangle, gaps: Points, heights: np.ndarray, image: Pixels) -> list[Rectangle]:
    """A heading stays whole: it is larger than the columns' lines, or stands apart, or has ink in the gutter."""
    along, across = line.local(gaps).T / line.height
    near = (np.abs(across) < NEIGHBOURHOOD) & (np.abs(along) < line.length / line.height / 2 - LEAST_PART)
    for place in along[near & (np.abs(across) < NEXT_ROW) & (line.height < HEADING * heights)]:
        in_line = near & (np.abs(along - place) < SAME_PLACE)
        if in_line.sum() >= FEWEST_ROWS and (clear := _clear_span(line, np.median(along[in_line]), image)):
            return [line.between(-line.length / 2, clear[0]), line.between(clear[1], line.length / 2)]
    return [line]


def _clear_span(line: Rectangle, place: float, image: Pixels) -> tuple[float, float] | None:
    """The longest stretch without ink that lies near that place, in pixels from the line's centre."""
    window = line.between((place - 2) * line.height, (place + 2) * line.height).widened(0, -INSET)
    strip = cut_level(image, window, STRIP_HEIGHT).mean(axis=2).astype(np.float32)
    # Strokes that come and go within a letter's width, and not shadows.
    contrast = cv2.morphologyEx(strip, cv2.MORPH_GRADIENT, np.ones((1, 3), np.uint8)).max(axis=0)
    is_clear = np.pad(contrast < CLEAR_SHARE * np.quantile(contrast, INK_QUANTILE), 1)
    spans = np.flatnonzero(is_clear[1:] != is_clear[:-1]).reshape(-1, 2) * 4 / len(contrast) - 2
    spans = spans[(spans[:, 0] < OFF_PLACE) & (spans[:, 1] > -OFF_PLACE) & (spans[:, 1] - spans[:, 0] >= LEAST_CLEAR)]
    if not len(spans):
        return None
    start, end = (place + spans[np.argmax(spans[:, 1] - spans[:, 0])]) * line.height
    reach = line.length / 2 - line.height / 2
    return max(start, -reach), min(end, reach)
