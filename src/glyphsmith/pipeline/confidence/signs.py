"""The signs that a reading is wrong, what is assumed of each before a run has fitted it, and what they add up to.

A sign is a measure that lies beyond what is usual in the training images. The standalone export traces `SignWeigher`.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from glyphsmith.core.messages import RefusedError
from glyphsmith.core.tracing import Array
from glyphsmith.document.reasons import OF_THE_IMAGE, REASONS, Reason
from glyphsmith.modelfile.scorer import Sign, Subject
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.confidence.measures import MEASURES

# In spreads: from where a sign is given as a reason, and beyond which it says no more.
_NOTABLE, _MOST_EXCESS = 2, 5
# Weighted signs up to this total are met in sound images too, and leave the calibration as it is.
HARMLESS = 1.0
# The odds of a mistake that the signs start from.
BASE_ODDS = 0.018
_WEIGHT_IF_EMPTY = 0.8
# A model without a scorer keeps its confidence unless its characters are so many times too wide or too narrow.
_UNFITTED_MARGIN = 2.5


class SignKind(NamedTuple):
    """`terms` has a factor for each measure that it is the sum of. A spread is at least `spread`.

    `weight` is what a fit starts from. A `limit` is what is usual in any image, for a model that has measured none.
    With `is_fixed`, it holds for every model. No spoilt copy shows a sign that `is_firm`, so no fit lowers its weight.
    """

    terms: Mapping[str, float]
    reason: Reason
    spread: float
    weight: float
    limit: float | None = None
    is_fixed: bool = False
    is_firm: bool = False


def _ratio(above: str, below: str, power: float = 1) -> dict[str, float]:
    return {above: power, below: -power}


_GRAIN = _ratio("near_across", "far_across", 0.25) | _ratio("near_down", "far_down", 0.25)
_CHARACTER_WIDTH = {"width": 1, "height": -1, "characters": -1}
_OF_LOOKS = {
    "dark": SignKind({"light": -1}, "too_dark", 0.3, 0.1, limit=-math.log(45)),
    "faint": SignKind({"far_across": -0.25, "far_down": -0.25}, "washed_out", 0.3, 0.15, limit=-math.log(6)),
    "blur_across": SignKind(_ratio("far_across", "near_across", 0.5), "blurred", 0.04, 0.7, limit=1.2),
    "blur_down": SignKind(_ratio("far_down", "near_down", 0.5), "blurred", 0.04, 0.7, limit=1.25),
    "shake_across": SignKind(_ratio("far_down", "far_across", 0.5), "blurred", 0.08, 0.7),
    "shake_down": SignKind(_ratio("far_across", "far_down", 0.5), "blurred", 0.08, 0.7),
    "grain": SignKind(_GRAIN, "unlike_training", 0.04, 0.3),
    **{
        f"gap_at_{third}": SignKind(_ratio("near_across", third, 0.5), "cut_off", 0.15, 0.7)
        for third in ("start", "middle", "end")
    },
}
_OF_SIZE = {
    "small": SignKind({"height": -1}, "too_small", 0.15, 0.5, limit=-math.log(12)),
    "short": SignKind(_ratio("height", "width"), "unlike_training", 0.1, 0.5),
    "long": SignKind(_ratio("width", "height"), "unlike_training", 0.1, 0.3),
    "sparse": SignKind(_CHARACTER_WIDTH, "unlike_training", 0.07, 0.7),
    "crowded": SignKind({name: -own for name, own in _CHARACTER_WIDTH.items()}, "unlike_training", 0.07, 0.5),
}
_OF_TEXT = {
    "doubt": SignKind({"doubt": 1}, "ambiguous", 0.03, 0.3),
    # One doubtful character can make a short text's mean doubt high, but not a long one's.
    "garbled": SignKind({"log_doubt": 1, "characters": 0.4}, "unknown_script", 0.1, 0, limit=-0.3, is_fixed=True),
    "forced": SignKind({"is_forced": 1}, "constraint", 0.1, 0, limit=0, is_fixed=True),
    "rare_length": SignKind({"length_rarity": 1}, "unusual_length", 1, 0.7, limit=1, is_fixed=True),
    "rare_form": SignKind({"form_rarity": 1}, "unusual_length", 1, 0.7, limit=1, is_fixed=True),
}
_PHOTOGRAPH = {"photograph": SignKind({"photograph": 1}, "whole_image", 0.02, 1.5, 1.85, is_fixed=True, is_firm=True)}
_OF_CROP = _PHOTOGRAPH | {
    "two_rows": SignKind({"row_gap": 1}, "two_rows", 0.02, 1.5, limit=0.55, is_fixed=True, is_firm=True),
    **{f"ink_at_{edge}": SignKind(_ratio(edge, "near_across", 0.5), "cut_off", 0.2, 0.3) for edge in ("first", "last")},
}
_OF_DETECTION = {
    "weak": SignKind({"detection": -1}, "unlike_training", 1, 0.3),
    # Barely detected, and read as a few guesses in a long stretch.
    "void": SignKind(
        _CHARACTER_WIDTH | {"log_doubt": 1, "detection": -0.4}, "not_text", 0.1, 0, limit=0.3, is_fixed=True
    ),
    "end_at_frame": SignKind({"room_at_ends": -1}, "cut_off", 0.06, 0.8, limit=-0.4),
    "corner_at_frame": SignKind({"room_at_corners": -1}, "cut_off", 0.12, 0.4),
}
_OF_IMAGE = {
    "rare_count": SignKind({"count_rarity": 1}, "missed_text", 1, 0.9, limit=1, is_fixed=True),
    "left_out": SignKind({"left_out": 1}, "missed_text", 0.02, 0, limit=0, is_fixed=True),
}
_BLANK = {"blank": SignKind({"is_blank": 1}, "nothing_found", 0.1, 0, limit=0, is_fixed=True)}
_OF_ANY_TEXT = _OF_LOOKS | _OF_SIZE | _OF_TEXT
_KINDS = _OF_ANY_TEXT | _OF_CROP | _OF_DETECTION | _OF_IMAGE | _BLANK

# Each of these is not given beside one that would bring it about.
_FOLLOWS_FROM: dict[Reason, tuple[Reason, ...]] = {
    "two_rows": ("whole_image", "blurred"),
    "washed_out": ("whole_image", "too_dark", "blurred"),
    "blurred": ("whole_image", "too_dark", "too_small"),
    "cut_off": ("whole_image", "two_rows", "too_dark", "too_small", "blurred", "nothing_found"),
    "nothing_found": ("whole_image", "constraint"),
    "unusual_length": ("whole_image", "two_rows", "not_text", "constraint"),
    "unknown_script": (*(own for own in OF_THE_IMAGE if own != "cut_off"), "not_text", "constraint"),
    "unlike_training": (*OF_THE_IMAGE, "not_text", "unusual_length", "unknown_script"),
    "ambiguous": REASONS[:-1],
}
_EXPLAINS = np.array([[cause in _FOLLOWS_FROM.get(effect, ()) for effect in REASONS] for cause in REASONS], np.float32)
_AMBIGUOUS = np.array([reason == "ambiguous" for reason in REASONS])


def kinds_for(subject: Subject, whole: bool) -> dict[str, SignKind]:
    if subject == "text":
        return _OF_ANY_TEXT | (_OF_DETECTION if whole else _OF_CROP)
    if subject == "image":
        return _OF_IMAGE
    # Where nothing is read, only the looks can show that the camera has failed.
    looks = {name: kind._replace(weight=_WEIGHT_IF_EMPTY) for name, kind in _OF_LOOKS.items()}
    return looks | _BLANK | ({} if whole else _PHOTOGRAPH | {name: _KINDS[name] for name in ("small", "forced")})


def assumed_signs(subject: Subject, whole: bool, spec: ModelSpec) -> dict[str, Sign]:
    """For a model without a scorer. They give reasons, but weigh only against an image that it was not made for."""
    kinds = kinds_for(subject, whole)
    limits = {name: kind.limit for name, kind in kinds.items() if kind.limit is not None}
    weighing = {"photograph", "two_rows"} | (set() if spec.detector else {"end_at_frame"})
    if spec.shapes and subject == "text" and not whole:
        narrowest, widest = (math.log(max(own, 1e-3)) for own in spec.shapes.character_aspects)
        margin = math.log(_UNFITTED_MARGIN)
        limits |= {"sparse": widest + margin, "crowded": margin - narrowest}
        limits["short"] = math.log(2 / max(spec.shapes.aspects[0], 1e-3))
        weighing |= {"sparse", "crowded", "short"}
    weight = _PHOTOGRAPH["photograph"].weight
    return {
        name: Sign(usual=limit, spread=kinds[name].spread, weight=weight * (name in weighing))
        for name, limit in limits.items()
    }


def terms_of(names: Mapping[str, object]) -> Array:
    """(measures, signs): what turns rows of measures into rows of those signs' values."""
    return np.array([[_KINDS[name].terms.get(measure, 0) for name in names] for measure in MEASURES], float)


def mistake_odds(total: Array) -> Array:
    """From the sum of the weighted signs."""
    return BASE_ODDS * (np.exp(np.minimum(np.maximum(total - HARMLESS, 0), 50)) - 1)


class SignWeigher:
    """It works on a row of measures, or on many."""

    def __init__(self, signs: Mapping[str, Sign]) -> None:
        if unknown := signs.keys() - _KINDS.keys():
            raise RefusedError(f"The model's scorer is damaged: there is no sign {min(unknown)!r}. Export it again.")
        usual, spread, self._weights = np.array([(own.usual, own.spread, own.weight) for own in signs.values()]).T
        self._terms, self._offsets = terms_of(signs) / spread, usual / spread
        self._reasons = np.array([[_KINDS[name].reason == own for own in REASONS] for name in signs], np.float32)

    def excesses(self, measures: Array) -> Array:
        """How many spreads beyond the usual each sign is."""
        return np.minimum(np.maximum(measures @ self._terms - self._offsets, 0), _MOST_EXCESS)

    def soundness(self, excesses: Array) -> Array:
        """The probability that nothing has gone wrong which the network's own probability does not show."""
        return 1 / (1 + mistake_odds(excesses @ self._weights))

    def reasons(self, excesses: Array) -> Array:
        """For a doubted reading, whether each of the `REASONS` holds. One always does."""
        return unexplained(((excesses >= _NOTABLE) @ self._reasons > 0) | _AMBIGUOUS)


def unexplained(reasons: Array) -> Array:
    return reasons & (reasons @ _EXPLAINS == 0)


def of_image(own: Array, of_texts: Array) -> Array:
    """An image's reasons: its own, and those that a quarter of its texts have. `of_texts` has a row for each."""
    reasons = own | (4 * of_texts.sum(axis=0) >= np.maximum(of_texts.shape[0], 1))
    return reasons & ~(_AMBIGUOUS & (reasons & ~_AMBIGUOUS).any())
