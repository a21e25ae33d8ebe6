"""How a recogniser is trained: its batches, learning rate and augmentation.

A base's rate follows from the run's repetition, which says how often it will meet the same labels.
benchmarks/ablation.py measures what each rule gains.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glyphsmith.core.machine import usable_cores
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.config import given
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.nets.bases import Base, FineTuning
from glyphsmith.training.nets.network import ENCODERS
from glyphsmith.training.tasks.budget import Work
from glyphsmith.training.tasks.recognition.input_shape import affords_height, as_straightened

CACHE_BYTES = 1 << 30
# At a repetition of 1, each step has so many labelled characters. The run neither underfits nor memorises them.
_CHARACTERS_PER_STEP = 7.5
# Repetitions, and the factor for the rate at each.
_RATE_BY_REPETITION = (0.177, 2.44, 16, 64), (2, 0.7, 0.7, 1 / 3)
_FEW_CHARACTERS, _REPETITION_FOR_MIX = 2000, 20
# In labelled crops, for how often a run will meet the same ones.
_WORTH_OF_UNLABELLED, _MOST_UNLABELLED_FOR_EACH = 0.2, 30
# Of a run's time, the recogniser gets about this much beside a detector.
_SHARE_BESIDE_DETECTOR = 0.55
_SHORT_RUN_STEPS = 2400
_BLANK_SHARE, _MOST_BLANK_SHARE = 0.02, 0.1
_SIDES = re.compile(
    r"(top|bottom|up|down|upper|lower|north|south|turn|keep)?(left|right|east|west)(ern|wards?|bound|most|hand|turn)?"
    r"|(anti|counter)?clockwise|mirror(ed)?|(left|right|up|down)?arrows?"
)


@dataclass(frozen=True)
class Regime:
    """What a run starts from, and how much work it can spend on its labels."""

    base: Base | None
    fine_tuning: FineTuning
    # Whether it starts with the base's head too.
    can_read: bool
    work: Work
    steps_per_character: float
    repetition: float
    # So few, and met so often, that it needs rendered look-alikes beside them.
    has_few_labels: bool
    can_afford_height: bool


def regime_for(settings: Settings, split: Split, base: Base | None, work: Work) -> Regime:
    characters, share = max(1, sum(map(len, split.labels()))), _SHARE_BESIDE_DETECTOR if split.whole else 1
    work = replace(work, steps=share * work.steps)
    steps_per_character, can_afford_height = work.steps / characters, affords_height(work.budget, characters / share)
    # A recipe brings its own network, which the base's settings would not suit.
    fine_tuning = base.fine_tuning if base and not settings.recipe else FineTuning()
    can_read = base is not None and settings.warm_start == "whole"
    repetition, has_few_labels = 1.0, False
    if can_read and fine_tuning.follows_repetition:
        repetition = _CHARACTERS_PER_STEP * steps_per_character * work.batch_scale or 1.0
        has_few_labels = characters <= _FEW_CHARACTERS and repetition >= _REPETITION_FOR_MIX
        unlabelled_for_each = split.unlabelled.found / len(split.train_pages)
        repetition /= 1 + _WORTH_OF_UNLABELLED * min(_MOST_UNLABELLED_FOR_EACH, unlabelled_for_each)
    return Regime(base, fine_tuning, can_read, work, steps_per_character, repetition, has_few_labels, can_afford_height)


def hyperparameters_for(settings: Settings, split: Split, spec: ModelSpec, regime: Regime) -> dict[str, Any]:
    traits, labels, work = ENCODERS[spec.architecture.name].traits, split.labels(), regime.work
    # Short runs gain most from many small steps. Longer ones can afford smoother gradients, unless they count steps.
    length = work.steps / _SHORT_RUN_STEPS if work.budget.seconds else 1
    growth = work.batch_scale * min(4, math.sqrt(max(1, length)))
    measured, _ = as_straightened(split.measured, spec.preprocessing)
    typical_width = float(np.median([spec.preprocessing.width_for(item.aspect) for item in measured]))
    batch_size = given(settings).get("batch_size") or max(2, round(traits.batch_columns * growth / typical_width))
    batch_size = max(len(settings.shares), min(batch_size, max(len(labels), len(split.train_crops))))
    return {
        "batch_size": batch_size,
        "accumulate": math.ceil(batch_size / work.processes / traits.most_at_once),
        "workers": _workers(split, spec, typical_width, work.is_on_gpu),
        "learning_rate": float(f"{traits.learning_rate * _rate_factor(regime, labels, growth):.2g}"),
        "output_rate_factor": traits.head.rate_factor if settings.optimiser in ("adamw", "muon") else 1.0,
        # A base already finds where characters lie, even in a script that it has never seen.
        "guide_steps": 0 if regime.can_read else traits.head.guide_steps,
        "frozen_stages": regime.fine_tuning.frozen_stages if growth < 2 else 0,
        "augment": _augment(regime, spec),
        # A mirrored letter, digit or arrow is another one. Photographs of things bear mirroring.
        "flip": settings.augmentation == "photo" and not any(map(_is_one_sided, spec.alphabet)),
        "blank_share": _blank_share(settings, spec, labels),
    }


def _workers(split: Split, spec: ModelSpec, typical_width: float, is_on_gpu: bool) -> int:
    """What fits in memory is decoded once, and needs none. On a CPU, most cores are better spent on the network."""
    decoded_bytes = len(split.train_crops) * typical_width * spec.preprocessing.height * spec.preprocessing.channels
    if len(split.measured) == len(split.train_crops) and decoded_bytes <= CACHE_BYTES:
        return 0
    return min(8, max(1, usable_cores() // (2 if is_on_gpu else 8)))


def _rate_factor(regime: Regime, labels: Sequence[str], growth: float) -> float:
    """Larger batches bear a higher rate. A base's is low to keep what it knows, and falls with repetition."""
    for_batch, base = math.sqrt(min(growth, 4)), regime.base
    # In a new script, a base has little to lose.
    if base and regime.can_read and base.is_general and not base.knows_script(labels):
        return 3 * for_batch
    for_repetition = math.exp(np.interp(math.log(regime.repetition), *np.log(_RATE_BY_REPETITION)))
    return min(regime.fine_tuning.most_rate_factor, regime.fine_tuning.rate_factor * for_batch * for_repetition)


def _augment(regime: Regime, spec: ModelSpec) -> float:
    """A new attention network learns slowly, and variety only holds back one that will see each crop a few times."""
    if regime.base or spec.output != "steps":
        return 1.0
    return round(math.log10(np.clip(5 * regime.steps_per_character * regime.work.batch_scale, 1, 10)), 1)


def _is_one_sided(name: str) -> bool:
    """A character, a number, or a name with a word for a side, as in "turn_left" or "TurnLeft"."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return len(name) <= 2 or not words or any(map(_SIDES.fullmatch, words))


def _blank_share(settings: Settings, spec: ModelSpec, labels: Sequence[str]) -> float:
    """A network that has never seen a crop without text reads some, and is sure of it."""
    if spec.reads_text:
        return _BLANK_SHARE
    if spec.blank_label in spec.alphabet:
        return 0.0 if spec.blank_label in labels else min(_MOST_BLANK_SHARE, 1 / len(spec.alphabet))
    if settings.blank_share:
        raise RefusedError("Blank images would have no class. Set `none_class`, or leave `blank_share` unset.")
    return 0.0
