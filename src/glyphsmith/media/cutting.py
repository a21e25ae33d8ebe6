"""Cutting a line of text out of a page."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from glyphsmith.core.errors import ImageError
from glyphsmith.media.loading import Pixels

Point = tuple[float, float]

# A turn that moves a line's far end by less than this many pixels is not worth resampling for.
_LEAST_RISE = 2


def cut_out(page: Pixels, outline: Sequence[Point], along: tuple[Point, Point] | None) -> Pixels:
    """The outline's box, turned so that the line from `along[0]` to `along[1]` runs from left to right.

    Around the outline, which was drawn to keep the neighbouring lines out, the page is painted over.
    """
    points = np.array(outline, dtype=np.float64).reshape(-1, 2)
    if len(points) < 3 or not np.isfinite(points).all() or not np.isfinite(along or 0).all():
        raise ImageError("its outline is not three or more points. Draw the region again.")
    size = np.array(page.shape[1::-1])
    if (points.max(axis=0) <= 0).any() or (points.min(axis=0) >= size).any():
        raise ImageError(f"its outline lies outside the {size[0]}x{size[1]} image. Check that it is the right image.")
    angle = 0.0
    if along:
        run, rise = along[1][0] - along[0][0], along[1][1] - along[0][1]
        if run <= 0 or abs(rise) >= _LEAST_RISE:
            angle = math.atan2(rise, run)
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    within = points.clip(0, size) @ turn.T
    corner = within.min(axis=0).round()
    width, height = (within.max(axis=0).round() - corner).astype(int).tolist()
    if min(width, height) < 1:
        raise ImageError("its outline has no area. Draw the region again.")
    # The half pixels turn about pixels' corners, where OpenCV counts from their centres.
    move = np.column_stack([turn, turn.sum(axis=1) / 2 - 0.5 - corner])
    try:
        crop = np.asarray(cv2.warpAffine(page, move, (width, height), borderMode=cv2.BORDER_REPLICATE), dtype=np.uint8)
    except cv2.error as error:
        raise ImageError("the page is too long to cut from. Keep its sides under 32,767 pixels.") from error
    # Not cut to the page, which would bend the sides of an outline that passes its edge.
    corners = (points.clip(-size, 2 * size) @ turn.T - corner).round().astype(np.int32)
    if len(corners) == 4:
        # Four corners that are listed row by row would give a bow tie.
        corners = np.asarray(cv2.convexHull(corners), np.int32)
    inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [corners], (1,))
    if inside.any() and not inside.all():
        crop[inside == 0] = np.median(crop[inside > 0], axis=0)
    return crop
