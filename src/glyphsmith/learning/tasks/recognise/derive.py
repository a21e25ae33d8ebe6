"""Deriving the settings that the user left open from the data, the base and the budget."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.machine import usable_cores
from glyphsmith.core.settings.schema import InputSettings, NetworkSettings, Settings
from glyphsmith.core.settings.values import OptimiserName
from glyphsmith.data.splitting import Split
from glyphsmith.evaluation.predictions import shapes_of
from glyphsmith.learning.engine.devices import Device
from glyphsmith.learning.engine.schedule import Budget
from glyphsmith.learning.nets.bases import Base
from glyphsmith.learning.nets.network import ENCODERS
from glyphsmith.learning.tasks.recognise.input_shape import height_for
from glyphsmith.learning.tasks.recognise.mixing import Mix, mix_for, unasked_mix
from glyphsmith.learning.tasks.recognise.model_shape import derive_spec
from glyphsmith.learning.tasks.recognise.repetition import (
    BALANCED,
    augment_at,
    gains_from_lookalikes,
    rate_factor_at,
    repetition_at,
)
from glyphsmith.media.augmentation import Augmentation
from glyphsmith.modelfile.opening import MINI
from glyphsmith.modelfile.spec import Constraint, ModelSpec
from glyphsmith.reading.decoding import decoder_for
from glyphsmith.reading.decoding.constraints import constraint_from
from glyphsmith.text.alphabet import NO_CLASS
from glyphsmith.text.metrics import Protocol

CACHE_BYTES = 1 << 30
_SHORT_RUN_SECONDS = 120
_LEISURE_FOR_HEIGHT = 1 / 40
# Up to here `mini` takes half batches, leaves its first layers alone, and hurries to learn new characters.
_SPRINT_SECONDS, _SPRINT_FROZEN_STAGES, _SPRINT_OUTPUT_FACTOR = 30, 2, 10.0
_ONE_SIDED = re.compile(r"^.{0,2}$|^[\W\d_]+$|left|right|east|west|clockwise|mirror|arrow", re.I)
_BLANK_SHARE, _MOST_BLANK_SHARE = 0.02, 0.1


@dataclass(frozen=True)
class Plan:
    """A run with nothing left open. `settings` give this plan again without deriving anything."""

    settings: Settings
    spec: ModelSpec
    device: Device
    budget: Budget
    mix: Mix | None
    constraint: Constraint | None
    blank_share: float
    batch_size: int
    optimiser: OptimiserName
    learning_rate: float
    output_rate_factor: float
    warmup_steps: int
    guide_steps: int
    augment: float
    flip: bool
    frozen_stages: int
    validations: int
    best_by: str
    workers: int
    accumulate: int

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def shares(self) -> tuple[float, ...]:
        return self.settings.shares

    def augmentation(self, step: int) -> Augmentation:
        chosen, views = self.settings, self.spec.preprocessing.views
        # A new network finds its way in upright text first.
        turns = chosen.quarter_turns * (min(1.0, step / self.guide_steps) ** 2 if self.guide_steps else 1.0)
        return Augmentation(self.augment, chosen.augmentation, chosen.rotation, turns, self.flip, views)

    @property
    def protocol(self) -> Protocol:
        return Protocol(self.settings.ignore_case, self.settings.alnum, whole=self.spec.output == "class")


def derive_plan(
    settings: Settings,
    split: Split,
    base: Base | None,
    device: Device,
    processes: int = 1,
    spec: ModelSpec | None = None,
) -> Plan:
    """A run that goes on has its `spec` already."""
    labels = [item.sample.label for item in split.train]
    characters = sum(map(len, labels))
    budget = Budget(settings.time, settings.steps)
    if budget.seconds is None and budget.steps is None:
        # A minute for every 4,000 labelled characters, from two minutes to an hour.
        budget = Budget(60.0 * min(60, max(2, round(characters / 4000))), None)
    leisure = _leisure(budget, characters)
    mix = mix_for(settings, labels)
    can_read = base is not None and settings.warm_start == "whole"
    power = processes * (1 if device.kind == "cpu" else 4)
    is_mini = base is not None and base.network.spec.architecture.name == MINI and not settings.recipe
    repetition = repetition_at(leisure * power) if is_mini and can_read else BALANCED
    spec = spec or derive_spec(
        settings, split, base, mix.characters if mix else (), repetition, leisure >= _LEISURE_FOR_HEIGHT
    )
    spec = spec.model_copy(update={"shapes": shapes_of(split, spec)})
    if mix and spec.output == "class":
        raise RefusedError("A classifier learns nothing from rendered text. Leave the `synth_` settings unset.")
    if settings.blank_share and spec.output == "class" and NO_CLASS not in spec.alphabet:
        raise RefusedError("Blank images would have no class. Set `none_class`, or leave `blank_share` unset.")
    traits = ENCODERS[spec.architecture.name].traits
    is_new_script = base is not None and can_read and base.is_general and _share_known(labels, base) < 0.5

    # Short runs gain most from many small steps. Longer ones, GPUs and several processes can afford smoother gradients.
    growth = power * min(4.0, math.sqrt(max(1.0, (budget.seconds or 0) / _SHORT_RUN_SECONDS)))
    if not mix and settings.synth_share is None and gains_from_lookalikes(repetition, characters):
        mix = unasked_mix(settings, labels)
    typical_width = float(np.median([spec.preprocessing.width_for(item.aspect) for item in split.measured]))
    decoded_bytes = len(split.train) * typical_width * spec.preprocessing.height * spec.preprocessing.channels
    is_large = len(split.measured) < len(split.train) or decoded_bytes > CACHE_BYTES
    rate = traits.learning_rate * _rate_factor(growth, repetition, is_new_script)
    is_sprint = is_mini and can_read and not is_new_script and (budget.seconds or math.inf) * power <= _SPRINT_SECONDS
    output_factor = _SPRINT_OUTPUT_FACTOR if is_sprint else traits.head.rate_factor
    frozen_stages = _SPRINT_FROZEN_STAGES if is_sprint else traits.frozen_stages
    derived: dict[str, Any] = {
        "batch_size": max(2, round(traits.batch_columns * growth / (2 if is_sprint else 1) / typical_width)),
        "optimiser": "adamw",
        "learning_rate": float(f"{rate:.2g}"),
        "output_rate_factor": output_factor if settings.optimiser in (None, "adamw", "muon") else 1.0,
        # Counted in steps, not progress: on a slow machine a share of the time may be only a step or two.
        "warmup_steps": 30 if budget.steps is None else min(30, budget.steps // 5),
        # A base already finds where characters lie, even in a script that it has never seen.
        "guide_steps": 0 if can_read else traits.head.guide_steps,
        "augment": augment_at(repetition) if base else _augment_from_nothing(spec, leisure, power),
        # A mirrored letter, digit or arrow is another one. Photographs of things bear mirroring.
        "flip": settings.augmentation == "photo" and not any(map(_ONE_SIDED.search, spec.alphabet)),
        "blank_share": _blank_share(spec, labels),
        # Early layers already see strokes well. A short run does better to spend their share on more steps.
        "frozen_stages": frozen_stages if base and growth < 2 else 0,
        "validations": _validations(budget),
        # The weights that reach a goal must be the ones that are kept.
        "best_by": "cer" if settings.stop_accuracy is None else "accuracy",
        # What fits in memory is decoded once, and needs none. On a CPU, most cores are better spent on the network.
        "workers": min(8, max(1, usable_cores() // (8 if device.kind == "cpu" else 2))) if is_large else 0,
    }
    chosen = derived | settings.model_dump(include=set(derived), exclude_none=True)
    chosen["batch_size"] = max(len(settings.shares), min(chosen["batch_size"], len(split.train)))
    chosen["accumulate"] = settings.accumulate or math.ceil(chosen["batch_size"] / processes / traits.most_at_once)
    resolved = chosen | _settings_of(spec) | {"synth_share": mix.share if mix else 0.0, "valid_names": split.names}
    resolved |= {"time": budget.seconds, "device": device.name, "precision": device.precision}
    constraint = constraint_from(settings.allow, settings.pattern, settings.lexicon)
    # One that cannot work is refused now, not after the training.
    decoder_for(spec.model_copy(update={"constraint": constraint}))
    return Plan(settings.model_copy(update=resolved), spec, device, budget, mix, constraint, **chosen)


def height_of_mini(split: Split, budget: Budget) -> int:
    """What a run on this split alone would take."""
    leisure = _leisure(budget, sum(len(item.sample.label) for item in split.train))
    return height_for(split.measured, ENCODERS[MINI].traits, leisure >= _LEISURE_FOR_HEIGHT)


def _leisure(budget: Budget, characters: int) -> float:
    """How many seconds there are for each labelled character. Two cores take about 20 steps a second."""
    return (budget.seconds or (budget.steps or 0) / 20) / max(1, characters)


def _validations(budget: Budget) -> int:
    """Ten show a curve, but with their checkpoints would take much of a short run. A long one gets more."""
    usual = 10 if budget.seconds is None else min(10, max(2, round(budget.seconds / 6)))
    return max(usual, round((budget.seconds or 0) / 300), (budget.steps or 0) // 2000)


def _augment_from_nothing(spec: ModelSpec, leisure: float, power: int) -> float:
    """A network that will see each crop many times needs more variety not to learn them by heart."""
    if spec.output == "steps":
        # These learn slowly, and variety only holds back one that will see each crop a few times.
        return round(min(1.0, math.log10(max(1.0, 100 * leisure * power))), 1)
    return 1.5 if leisure >= 1 / 100 else 1.0


def _rate_factor(growth: float, repetition: float, is_new_script: bool) -> float:
    """Larger batches bear a higher rate, though not without end. In a new script, a base has little to lose."""
    for_batch = math.sqrt(min(growth, 4))
    return 3 * for_batch if is_new_script else min(2.0, for_batch * rate_factor_at(repetition))


def _blank_share(spec: ModelSpec, labels: Sequence[str]) -> float:
    """A network that has never seen a crop without text reads some, and is sure of it."""
    if spec.output != "class":
        return _BLANK_SHARE
    return min(_MOST_BLANK_SHARE, 1 / len(spec.alphabet)) * (NO_CLASS in spec.alphabet and NO_CLASS not in labels)


def _settings_of(spec: ModelSpec) -> dict[str, Any]:
    values = spec.preprocessing.model_dump(include=set(InputSettings.model_fields))
    values |= {"stretch": None, "min_width": None} if spec.preprocessing.width else {}
    values |= {key: value for key, value in spec.architecture.options.items() if key in NetworkSettings.model_fields}
    if spec.output != "class":
        values |= {"alphabet": "".join(spec.alphabet), "direction": spec.direction, "beam_width": spec.beam_width}
    return values | {"max_length": spec.max_length or None}


def _share_known(labels: Sequence[str], base: Base) -> float:
    """The share of all the labels' characters that the base can already give."""
    known = set(base.network.spec.alphabet)
    text = "".join(labels)
    return sum(char in known for char in text) / max(1, len(text))
