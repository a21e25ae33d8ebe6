"""Deriving the settings that the user left open from the data, the base and the budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glyphsmith.data.checking import CheckedSample
from glyphsmith.data.splitting import Split
from glyphsmith.errors import RefusedError
from glyphsmith.images.preprocessing import DEFAULT_MAX_WIDTH, Preprocessing
from glyphsmith.nets.bases import Base
from glyphsmith.nets.network import COMPACT, ENCODERS, HEADS
from glyphsmith.nets.parts import Traits
from glyphsmith.reading.spec import Architecture, ModelSpec, OutputKind
from glyphsmith.settings.schema import Settings
from glyphsmith.text.alphabet import characters_of
from glyphsmith.text.direction import direction_of, to_visual
from glyphsmith.training.devices import Device
from glyphsmith.training.schedule import Budget
from glyphsmith.training.widths import Floats, fit_widths

_SHORT_RUN_SECONDS = 120
# OpenCV warps at most 32,766 columns, and this is the last width bucket below that.
_WIDEST = 30720


@dataclass(frozen=True)
class Plan:
    """A run with nothing left open."""

    spec: ModelSpec
    device: Device
    budget: Budget
    seed: int
    batch_size: int
    learning_rate: float
    warmup_steps: int
    weight_decay: float
    clip_norm: float
    augment: float
    frozen_stages: int
    validations: int

    def resolve(self, settings: Settings) -> Settings:
        """The settings that would give this plan again without deriving anything."""
        derived = {name: value for name, value in vars(self).items() if name in Settings.model_fields}
        derived |= self.spec.preprocessing.model_dump(include={"height", "stretch", "min_width"})
        derived |= {"alphabet": "".join(self.spec.alphabet), "direction": self.spec.direction}
        derived |= {"time": self.budget.seconds, "device": self.device.name, "precision": self.device.precision}
        return settings.model_copy(update=derived)


def derive_plan(settings: Settings, split: Split, base: Base | None, device: Device) -> Plan:
    spec = _spec(settings, split, base)
    traits = ENCODERS[spec.architecture.name].traits
    budget = Budget(settings.time, settings.steps)
    if budget.seconds is None and budget.steps is None:
        budget = Budget(_default_seconds(split.train), None)

    typical_width = float(np.median([spec.preprocessing.width_for(item.aspect) for item in split.train]))
    # Short runs gain most from many small steps. Longer ones, and GPUs, can afford smoother gradients.
    growth = min(4.0, math.sqrt(max(1.0, (budget.seconds or 0) / _SHORT_RUN_SECONDS)))
    growth *= 1 if device.kind == "cpu" else 4
    batch_size = settings.batch_size or max(2, round(traits.batch_columns * growth / typical_width))
    # Larger batches bear a higher rate, though not in proportion, and not without end.
    learning_rate = float(f"{traits.learning_rate * min(growth, 4) ** 0.5:.2g}")
    # Counted in steps, not progress: on a slow machine a share of the time may be only a step or two.
    warmup_steps = 30 if budget.steps is None else min(30, budget.steps // 5)
    # Early layers already see strokes well. A short run does better to spend their share on more steps.
    frozen_stages = traits.frozen_stages if base and growth < 2 else 0
    # Ten show a curve. A long run gets one every five minutes or 2,000 steps, and a very short one fewer.
    validations = max(10, round((budget.seconds or 0) / 300), (budget.steps or 0) // 2000)
    return Plan(
        spec=spec,
        device=device,
        budget=budget,
        seed=settings.seed,
        batch_size=min(batch_size, len(split.train)),
        learning_rate=settings.learning_rate or learning_rate,
        warmup_steps=warmup_steps if settings.warmup_steps is None else settings.warmup_steps,
        weight_decay=settings.weight_decay,
        clip_norm=settings.clip_norm,
        augment=settings.augment,
        frozen_stages=frozen_stages if settings.frozen_stages is None else settings.frozen_stages,
        validations=settings.validations or validations,
    )


def _default_seconds(train: Sequence[CheckedSample]) -> float:
    """A minute for every 4,000 labelled characters, from two minutes to an hour."""
    return 60.0 * min(60, max(2, round(sum(len(item.sample.label) for item in train) / 4000)))


def columns_needed(spec: ModelSpec, label: str) -> int:
    """The narrowest input from which the network can give this label."""
    frames = HEADS[spec.output].frames_needed(to_visual(label, spec.direction))
    return frames * ENCODERS[spec.architecture.name].traits.frame_width


def _spec(settings: Settings, split: Split, base: Base | None) -> ModelSpec:
    # Labels that the split held out count too, so that the alphabet does not depend on the split.
    labels = [item.sample.label for item in (split.train if settings.valid else split.train + split.valid)]
    alphabet = tuple(settings.alphabet) if settings.alphabet else characters_of(labels)
    if not alphabet:
        raise RefusedError("Every label is empty, so there is nothing to learn. Put each image's text after its tab.")
    name = base.network.spec.architecture.name if base else COMPACT
    output: OutputKind = base.network.spec.output if base else "ctc"
    encoder = ENCODERS[name]
    inherited = base.network.spec.preprocessing if base and not base.is_general else None
    height = settings.height or (inherited.height if inherited else _height(split.train, encoder.traits))
    architecture = (
        base.network.spec.architecture if base else Architecture(name=name, options=encoder.options_for(height))
    )
    if base and encoder.options_for(height) != encoder.options_for(base.network.spec.preprocessing.height):
        raise RefusedError(
            f"The base was built for crops {base.network.spec.preprocessing.height} high and cannot take {height}. "
            "Leave `height` unset, or train with --base none."
        )
    unfitted = Preprocessing(
        colour=encoder.traits.colour, height=height, stretch=1, min_width=1, max_width=DEFAULT_MAX_WIDTH
    )
    direction = settings.direction or direction_of(labels)
    spec = ModelSpec(
        architecture=architecture, output=output, alphabet=alphabet, direction=direction, preprocessing=unfitted
    )
    return spec.model_copy(update={"preprocessing": _fit_preprocessing(spec, settings, split.train, inherited)})


def _height(train: Sequence[CheckedSample], traits: Traits) -> int:
    """Cost grows with the square of the height, so take the lowest that the text allows.

    Characters that are narrow beside the crop's height are small ones: they need the higher input,
    provided that the images have the detail to fill it.
    """
    character_aspect = np.median([item.aspect / max(1, len(item.sample.label)) for item in train])
    has_detail = np.median([item.height for item in train]) > traits.heights[0]
    return traits.heights[-1] if has_detail and character_aspect < 0.45 else traits.heights[0]


def _fit_preprocessing(
    spec: ModelSpec, settings: Settings, train: Sequence[CheckedSample], inherited: Preprocessing | None
) -> Preprocessing:
    natural: Floats = np.array([item.aspect * spec.preprocessing.height for item in train])
    needed: Floats = np.array([columns_needed(spec, item.sample.label) for item in train], dtype=float)
    if needed.max() > _WIDEST:
        longest = train[int(needed.argmax())].sample
        cause = f"its label of {len(longest.label):,} characters is more than a line. Cut the image into lines."
        raise RefusedError(str(longest.problem(cause)))
    stretch, min_width = settings.stretch, settings.min_width
    if inherited and all(
        inherited.width_for(item.aspect) >= columns for item, columns in zip(train, needed, strict=True)
    ):
        stretch, min_width = stretch or inherited.stretch, min_width or inherited.min_width
    stretch, min_width = fit_widths(natural, needed, stretch, min_width)
    max_width = min(_WIDEST, max(DEFAULT_MAX_WIDTH, 2 * int(needed.max())))
    return spec.preprocessing.model_copy(update={"stretch": stretch, "min_width": min_width, "max_width": max_width})
