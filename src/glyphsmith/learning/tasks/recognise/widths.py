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


def fit_widths(
    natural: Floats, needed: Floats, preferred: float, stretch: float | None, min_width: int | None
) -> tuple[float, int]:
    """The cheapest stretch and minimum width for crops of `natural` widths whose labels need `needed` columns.

    The stretch is at least `preferred`, and a value that is given is kept. A few labels far denser than
    the rest, most likely wrong ones, may not double the width of every crop; the run names those.
    """
    density = needed / natural
    least = max(preferred, _SLACK * float(np.median(density)))
    plausible = density <= 3 * np.quantile(density, 0.9)
    fits = [
        _cheapest(natural[chosen], needed[chosen], least, stretch, min_width)
        for chosen in (np.ones_like(plausible), plausible)
    ]
    cost_of_all, cost_of_plausible = (_columns(natural, *fit) for fit in fits)
    return fits[0] if cost_of_all <= 2 * cost_of_plausible else fits[1]


def _cheapest(
    natural: Floats, needed: Floats, least: float, stretch: float | None, min_width: int | None
) -> tuple[float, int]:
    """A higher minimum width takes care of more short crops, and leaves less for the stretch to do."""
    if stretch is not None:
        return stretch, min_width or int(needed[natural * stretch < needed].max(initial=_NARROWEST))
    floors = [min_width] if min_width else np.unique(np.append(needed, 0).clip(min=_NARROWEST)).astype(int).tolist()
    options = [
        (math.ceil(100 * float((needed / natural)[needed > floor].max(initial=least))) / 100, floor) for floor in floors
    ]
    return min(options, key=lambda option: _columns(natural, *option))


def _columns(natural: Floats, stretch: float, min_width: int) -> float:
    return float(np.maximum(natural * stretch, min_width).sum())
