"""How a quick base is fine-tuned, by how often a run will meet the same labels.

At a repetition of 1, it neither runs out of time nor learns its labels by heart.
"""

import math

import numpy as np

BALANCED = 1.0
_CHARACTERS_FOR_A_SECOND = 150
_FEW_CHARACTERS, _REPETITION_FOR_MIX = 2000, 20
_HURRIED_AUGMENT_FACTOR = 1.4
# Repetitions, and the factor for the rate at each. Where it is level, dropout grows instead.
_RATE_BY_REPETITION = (0.177, 2.44, 16, 64), (2, 0.7, 0.7, 1 / 3)


def repetition_at(seconds_for_each_character: float) -> float:
    return seconds_for_each_character * _CHARACTERS_FOR_A_SECOND or BALANCED


def rate_factor_at(repetition: float) -> float:
    """A base's rate is low to keep what it knows, and the lower the more often it meets the same labels."""
    return math.exp(np.interp(math.log(repetition), *np.log(_RATE_BY_REPETITION)))


def augment_at(repetition: float, is_hurried: bool) -> float:
    """A hurried run's output layer learns so fast that it needs more variety."""
    strength = max(0.6, math.pow(repetition, 0.25))
    if is_hurried:
        strength *= _HURRIED_AUGMENT_FACTOR
    return round(min(1.5, strength), 1)


def dropout_at(repetition: float, needs_every_channel: bool) -> dict[str, float]:
    """It only slows a network that has no time to learn its labels by heart."""
    share = round(float(np.interp(math.log2(repetition), (-0.5, 3.5), (0, 0.2))), 2)
    return {"dropout": share, "channel_dropout": 0.0 if needs_every_channel else share}


def gains_from_lookalikes(repetition: float, characters: int) -> bool:
    return characters <= _FEW_CHARACTERS and repetition >= _REPETITION_FOR_MIX
