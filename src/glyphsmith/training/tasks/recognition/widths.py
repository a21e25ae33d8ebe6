"""Deriving one stretch and one minimum width that give every training label enough frames."""

import math

import numpy as np
from numpy.typing import NDArray

from glyphsmith.media.preprocessing import WIDTH_STEP

Floats = NDArray[np.float64]

# The typical label gets this many times the frames that it needs. With less, runs of one character
# lose the blanks between them, and a denser crop than training saw could not be read.
_SLACK = 2.1
_NARROWEST = 2 * WIDTH_STEP
# The most crowded labels may double the cost of reading if they are this share of all, and add less if they are fewer.
_SHARE_TO_DOUBLE = 0.05


def fit_widths(
    natural: Floats, needed: Floats, preferred: float, stretch: float | None, min_width: int | None, short: int
) -> tuple[float, int]:
    """The cheapest stretch and minimum width for crops of `natural` widths whose labels need `needed` columns.

    The stretch is at least `preferred`, and a value that is given is kept. The minimum width is at most `short`,
    since it distorts every shorter crop. A few labels far denser than the rest, most likely wrong ones, may not
    widen every crop by much; the run names those.
    """
    density = needed / natural
    least = max(preferred, _SLACK * float(np.median(density)))
    plausible = density <= min(3 * np.quantile(density, 0.9), np.quantile(density, 0.99))
    for_all, for_plausible = (
        _cheapest(natural[chosen], needed[chosen], least, stretch, min_width, short)
        for chosen in (np.ones_like(plausible), plausible)
    )
    left_out = np.mean(needed > _widths(natural, *for_plausible))
    allowed = (1 + min(1, left_out / _SHARE_TO_DOUBLE)) * _widths(natural, *for_plausible).sum()
    return for_all if _widths(natural, *for_all).sum() <= allowed else for_plausible


def _cheapest(
    natural: Floats, needed: Floats, least: float, stretch: float | None, min_width: int | None, short: int
) -> tuple[float, int]:
    """A higher minimum width takes care of more short crops, and leaves less for the stretch to do."""
    is_short = needed <= short
    if stretch is not None:
        return stretch, min_width or int(needed[is_short & (natural * stretch < needed)].max(initial=_NARROWEST))
    floors = np.unique(np.append(needed[is_short], 0).clip(min=_NARROWEST)).astype(int).tolist()
    options = [
        (math.ceil(100 * float((needed / natural)[needed > floor].max(initial=least))) / 100, floor)
        for floor in ([min_width] if min_width else floors)
    ]
    return min(options, key=lambda option: float(_widths(natural, *option).sum()))


def _widths(natural: Floats, stretch: float, min_width: int) -> Floats:
    return np.maximum(natural * stretch, min_width)
