"""Deriving the settings that the user left open from the data, the base and the budget."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.machine import usable_cores
from glyphsmith.core.settings.config import given
from glyphsmith.core.settings.schema import InputSettings, NetworkSettings, Role, Settings, keys_with
from glyphsmith.data.splitting import Split
from glyphsmith.evaluation.predictions import shapes_of
from glyphsmith.modelfile.spec import Constraint, ModelSpec
from glyphsmith.pipeline.decoding import decoder_for
from glyphsmith.pipeline.decoding.constraints import constraint_from
from glyphsmith.text.unseen import likely_unseen, rest_of_script
from glyphsmith.training.engine.devices import Device
from glyphsmith.training.engine.schedule import Budget
from glyphsmith.training.nets.bases import Base
from glyphsmith.training.nets.network import ENCODERS
from glyphsmith.training.tasks.recognition.crooked_lines import as_straightened
from glyphsmith.training.tasks.recognition.input_shape import height_for
from glyphsmith.training.tasks.recognition.mixing import Mix, mix_for, unasked_mix
from glyphsmith.training.tasks.recognition.model_shape import derive_spec
from glyphsmith.training.tasks.recognition.repetition import (
    BALANCED,
    augment_at,
    gains_from_lookalikes,
    rate_factor_at,
    repetition_at,
)

CACHE_BYTES = 1 << 30
_SHORT_RUN_SECONDS = 120
# With this many seconds for each labelled character, a run can afford a taller input.
_SECONDS_FOR_HEIGHT = 1 / 40
# So short a run takes half batches, leaves the first layers alone, and hurries to learn new characters.
_HURRIED_SECONDS, _HURRIED_FROZEN_STAGES, _HURRIED_OUTPUT_FACTOR = 30, 2, 10.0
_SIDES = re.compile(
    r"(top|bottom|up|down|upper|lower|north|south|turn|keep)?(left|right|east|west)(ern|wards?|bound|most|hand|turn)?"
    r"|(anti|counter)?clockwise|mirror(ed)?|(left|right|up|down)?arrows?"
)
_BLANK_SHARE, _MOST_BLANK_SHARE = 0.02, 0.1
# In labelled crops, for how often a run will meet the same ones.
_WORTH_OF_UNLABELLED, _MOST_UNLABELLED_FOR_EACH = 0.2, 30


@dataclass(frozen=True)
class Plan:
    """A run with nothing left open. Its `settings` give this plan again without deriving anything."""

    settings: Settings
    spec: ModelSpec
    device: Device
    mix: Mix | None
    constraint: Constraint | None


def derive_plan(
    settings: Settings,
    split: Split,
    base: Base | None,
    device: Device,
    processes: int = 1,
    spec: ModelSpec | None = None,
    time_share: float = 1,
) -> Plan:
    """A run that goes on has its `spec` already. `time_share` is the reader's, where a detector learns beside it."""
    labels = split.labels()
    characters = sum(map(len, labels))
    budget = Budget(settings.time, settings.steps)
    if budget.seconds is None and budget.steps is None:
        # A minute for every 4,000 labelled characters, from two minutes to an hour.
        budget = Budget(60.0 * min(60, max(2, round(characters / 4000))), None)
    seconds_per_character = time_share * _seconds_per_character(budget, characters)
    # Roughly how many times as fast as one process on a CPU.
    speed = processes * (1 if device.kind == "cpu" else 4)
    can_read = base is not None and settings.warm_start == "whole"
    adapts = base is not None and can_read and not settings.recipe and base.network.encoder.traits.adapts_to_budget
    repetition = repetition_at(seconds_per_character * speed) if adapts else BALANCED
    has_few_labels = gains_from_lookalikes(repetition, characters)
    if adapts:
        repetition /= 1 + _WORTH_OF_UNLABELLED * min(
            _MOST_UNLABELLED_FOR_EACH, split.unlabelled.found / len((split.images or split).train)
        )

    mix = mix_for(settings, labels)
    extra = list(mix.characters) if mix else []
    if base and has_few_labels and not settings.charset:
        extra += likely_unseen(labels, base.network.spec.alphabet)
    untaught = settings.untaught or ""
    if base and can_read and base.network.spec.output == "ctc" and not (settings.charset or settings.alphabet):
        rest = rest_of_script(labels, base.network.spec.alphabet) if settings.untaught is None else untaught
        untaught = "".join(char for char in rest if char not in extra)
        extra += untaught
    can_afford_height = seconds_per_character >= _SECONDS_FOR_HEIGHT
    spec = spec or derive_spec(settings, split, base, extra, repetition, can_afford_height, has_few_labels)
    spec = spec.model_copy(update={"shapes": spec.shapes or shapes_of(split, spec)})
    constraint = constraint_from(settings.allow, settings.pattern, settings.lexicon)
    _refuse_unworkable(settings, spec, mix, constraint)
    if not mix and settings.synth_share is None and has_few_labels:
        mix = unasked_mix(settings, labels)
    if mix:
        mix.cover(labels, [char for char in spec.alphabet if char not in untaught])

    traits = ENCODERS[spec.architecture.name].traits
    is_new_script = base is not None and can_read and base.is_general and _share_known(labels, base) < 0.5
    # Short runs gain most from many small steps. Longer ones, GPUs and several processes can afford smoother gradients.
    growth = speed * min(4.0, math.sqrt(max(1.0, time_share * (budget.seconds or 0) / _SHORT_RUN_SECONDS)))
    batch_columns, output_factor = traits.batch_columns * growth, traits.head.rate_factor
    frozen_stages = traits.frozen_stages
    is_hurried = adapts and not is_new_script and (budget.seconds or math.inf) * speed <= _HURRIED_SECONDS
    if is_hurried:
        batch_columns, output_factor, frozen_stages = batch_columns / 2, _HURRIED_OUTPUT_FACTOR, _HURRIED_FROZEN_STAGES
    measured, _ = as_straightened(split.measured, spec.preprocessing)
    typical_width = float(np.median([spec.preprocessing.width_for(item.aspect) for item in measured]))
    asked = given(settings)
    batch_size = asked.get("batch_size") or max(2, round(batch_columns / typical_width))
    batch_size = max(len(settings.shares), min(batch_size, max(len(labels), len(split.train))))
    has_few_channels = ENCODERS[spec.architecture.name].has_few_channels(spec.architecture.options)
    rate_factor = _rate_factor(growth, repetition, is_new_script, has_few_channels)
    augment = augment_at(repetition, is_hurried) if base else _augment_from_nothing(spec, seconds_per_character, speed)
    derived = {
        "accumulate": math.ceil(batch_size / processes / traits.most_at_once),
        "learning_rate": float(f"{traits.learning_rate * rate_factor:.2g}"),
        "output_rate_factor": output_factor if settings.optimiser in ("adamw", "muon") else 1.0,
        # Counted in steps, not progress: on a slow machine a share of the time may be only a step or two.
        "warmup_steps": 30 if budget.steps is None else min(30, budget.steps // 5),
        # A base already finds where characters lie, even in a script that it has never seen.
        "guide_steps": 0 if can_read else traits.head.guide_steps,
        "augment": augment,
        # A mirrored letter, digit or arrow is another one. Photographs of things bear mirroring.
        "flip": settings.augmentation == "photo" and not any(map(_is_one_sided, spec.alphabet)),
        "blank_share": _blank_share(spec, labels),
        # Early layers already see strokes well. A short run does better to spend their share on more steps.
        "frozen_stages": frozen_stages if base and growth < 2 else 0,
        "validations": _validations(budget),
        # The weights that reach a goal must be the ones that are kept.
        "best_by": "cer" if settings.stop_accuracy is None else "accuracy",
        "workers": _workers(split, spec, typical_width, device),
    }
    resolved = {key: asked.get(key, derived.get(key, getattr(settings, key))) for key in keys_with(Role.DERIVED)}
    resolved |= _settings_of(spec) | {"synth_share": mix.share if mix else 0.0, "valid_names": split.names}
    resolved |= {"untaught": untaught or None}
    resolved |= {"batch_size": batch_size, "time": budget.seconds, "device": device.name, "precision": device.precision}
    return Plan(settings.model_copy(update=resolved), spec, device, mix, constraint)


def _is_one_sided(name: str) -> bool:
    """A character, a number, or a name with a word for a side, as in "turn_left" or "TurnLeft"."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return len(name) <= 2 or not words or any(map(_SIDES.fullmatch, words))


def _refuse_unworkable(settings: Settings, spec: ModelSpec, mix: Mix | None, constraint: Constraint | None) -> None:
    if mix and not spec.reads_text:
        raise RefusedError("A classifier learns nothing from rendered text. Leave the `synth_` settings unset.")
    if settings.blank_share and not spec.reads_text and spec.blank_label not in spec.alphabet:
        raise RefusedError("Blank images would have no class. Set `none_class`, or leave `blank_share` unset.")
    # A constraint that cannot work is refused now, not after the training.
    decoder_for(spec.model_copy(update={"constraint": constraint}))


def height_for_budget(network: str, split: Split, budget: Budget) -> int:
    """The input's height that a run on this split alone would take."""
    seconds_per_character = _seconds_per_character(budget, sum(len(item.text) for item in split.train))
    return height_for(split.measured, ENCODERS[network].traits, seconds_per_character >= _SECONDS_FOR_HEIGHT)


def _seconds_per_character(budget: Budget, characters: int) -> float:
    """Two cores take about 20 steps a second."""
    return (budget.seconds or (budget.steps or 0) / 20) / max(1, characters)


def _workers(split: Split, spec: ModelSpec, typical_width: float, device: Device) -> int:
    """What fits in memory is decoded once, and needs none. On a CPU, most cores are better spent on the network."""
    decoded_bytes = len(split.train) * typical_width * spec.preprocessing.height * spec.preprocessing.channels
    if len(split.measured) == len(split.train) and decoded_bytes <= CACHE_BYTES:
        return 0
    return min(8, max(1, usable_cores() // (8 if device.kind == "cpu" else 2)))


def _validations(budget: Budget) -> int:
    """Ten show a curve, but with their checkpoints would take much of a short run. A long one gets more."""
    usual = 10 if budget.seconds is None else min(10, max(2, round(budget.seconds / 6)))
    return max(usual, round((budget.seconds or 0) / 300), (budget.steps or 0) // 2000)


def _augment_from_nothing(spec: ModelSpec, seconds_per_character: float, speed: int) -> float:
    """A network that will see each crop many times needs more variety not to learn them by heart."""
    if spec.output == "steps":
        # These learn slowly, and variety only holds back one that will see each crop a few times.
        return round(min(1.0, math.log10(max(1.0, 100 * seconds_per_character * speed))), 1)
    return 1.5 if seconds_per_character >= 1 / 100 else 1.0


def _rate_factor(growth: float, repetition: float, is_new_script: bool, has_few_channels: bool) -> float:
    """Larger batches bear a higher rate, though not without end. In a new script, a base has little to lose."""
    for_batch = math.sqrt(min(growth, 4))
    if is_new_script:
        return 3 * for_batch
    factor = for_batch * rate_factor_at(repetition)
    # So small a network has to give up much of what it knows to make room for the labels.
    return min(4.0, 3 * factor) if has_few_channels else min(2.0, factor)


def _blank_share(spec: ModelSpec, labels: Sequence[str]) -> float:
    """A network that has never seen a crop without text reads some, and is sure of it."""
    if spec.reads_text:
        return _BLANK_SHARE
    if spec.blank_label in spec.alphabet and spec.blank_label not in labels:
        return min(_MOST_BLANK_SHARE, 1 / len(spec.alphabet))
    return 0.0


def _settings_of(spec: ModelSpec) -> dict[str, Any]:
    values = spec.preprocessing.model_dump(include=set(InputSettings.model_fields))
    if spec.preprocessing.width:
        values |= {"stretch": None, "min_width": None}
    values |= {key: value for key, value in spec.architecture.options.items() if key in NetworkSettings.model_fields}
    if spec.reads_text:
        values |= {"alphabet": "".join(spec.alphabet), "direction": spec.direction, "beam_width": spec.beam_width}
    return values | {"max_length": spec.max_length or None}


def _share_known(labels: Sequence[str], base: Base) -> float:
    """The share of all the labels' characters that the base can already give."""
    known = set(base.network.spec.alphabet)
    text = "".join(labels)
    return sum(char in known for char in text) / max(1, len(text))
