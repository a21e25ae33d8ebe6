"""Deriving the settings that the user left open from the data, the base and the budget."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glyphsmith.data.charsets import load_charset
from glyphsmith.data.splitting import Split
from glyphsmith.nets.bases import Base
from glyphsmith.nets.network import ENCODERS
from glyphsmith.reading.spec import ModelSpec
from glyphsmith.settings.schema import Settings
from glyphsmith.training.devices import Device
from glyphsmith.training.mixing import Mix, mix_for
from glyphsmith.training.model_shape import derive_spec
from glyphsmith.training.schedule import Budget

CACHE_BYTES = 1 << 30
_SHORT_RUN_SECONDS = 120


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
    guide_steps: int
    weight_decay: float
    clip_norm: float
    augment: float
    frozen_stages: int
    validations: int
    mix: Mix | None
    shares: tuple[float, ...]
    workers: int

    def resolve(self, settings: Settings) -> Settings:
        """The settings that would give this plan again without deriving anything."""
        derived = {name: value for name, value in vars(self).items() if name in Settings.model_fields}
        derived |= self.spec.preprocessing.model_dump(include={"height", "stretch", "min_width"})
        derived |= {"alphabet": "".join(self.spec.alphabet), "direction": self.spec.direction}
        derived |= {"time": self.budget.seconds, "device": self.device.name, "precision": self.device.precision}
        derived |= {"synth_share": self.mix.share if self.mix else 0.0}
        return settings.model_copy(update=derived)


def derive_plan(settings: Settings, split: Split, base: Base | None, device: Device) -> Plan:
    labels = [item.sample.label for item in split.train]
    characters = sum(map(len, labels))
    budget = Budget(settings.time, settings.steps)
    if budget.seconds is None and budget.steps is None:
        # A minute for every 4,000 labelled characters, from two minutes to an hour.
        budget = Budget(60.0 * min(60, max(2, round(characters / 4000))), None)
    # How many seconds there are for each labelled character. Two cores take about 20 steps a second.
    leisure = (budget.seconds or (budget.steps or 0) / 20) / max(1, characters)
    mix = mix_for(settings, labels)
    charset = load_charset(settings.charset).characters if settings.charset else ""
    spec = derive_spec(
        settings, split, base, [*charset, *(mix.characters if mix else ())], can_afford_height=leisure >= 1 / 40
    )
    traits = ENCODERS[spec.architecture.name].traits
    is_new_script = base is not None and base.is_general and _share_known(labels, base) < 0.5

    # Short runs gain most from many small steps. Longer ones, and GPUs, can afford smoother gradients.
    growth = min(4.0, math.sqrt(max(1.0, (budget.seconds or 0) / _SHORT_RUN_SECONDS)))
    growth *= 1 if device.kind == "cpu" else 4
    typical_width = float(np.median([spec.preprocessing.width_for(item.aspect) for item in split.measured]))
    decoded_bytes = len(split.train) * typical_width * spec.preprocessing.height * spec.preprocessing.channels
    is_large = len(split.measured) < len(split.train) or decoded_bytes > CACHE_BYTES
    # Larger batches bear a higher rate, though not without end. A general base's rate is set low to keep
    # what it knows, which matters less for a script that it has never seen.
    rate = traits.learning_rate * math.sqrt(min(growth, 4)) * (3 if is_new_script else 1)
    derived: dict[str, Any] = {
        "batch_size": max(2, round(traits.batch_columns * growth / typical_width)),
        "learning_rate": float(f"{rate:.2g}"),
        # Counted in steps, not progress: on a slow machine a share of the time may be only a step or two.
        "warmup_steps": 30 if budget.steps is None else min(30, budget.steps // 5),
        # A base already finds where characters lie, even in a script that it has never seen.
        "guide_steps": 0 if base else 150,
        # A new network that will see each crop many times needs more variety not to learn them by heart.
        "augment": 1.5 if base is None and leisure >= 1 / 100 else 1.0,
        # Early layers already see strokes well. A short run does better to spend their share on more steps.
        "frozen_stages": traits.frozen_stages if base and growth < 2 else 0,
        # Ten show a curve. A long run gets one every five minutes or 2,000 steps.
        "validations": max(10, round((budget.seconds or 0) / 300), (budget.steps or 0) // 2000),
        # What fits in memory is decoded once, and needs none. On a CPU, most cores are better spent on the network.
        "workers": min(8, max(1, (os.cpu_count() or 1) // (8 if device.kind == "cpu" else 2))) if is_large else 0,
    }
    chosen = derived | settings.model_dump(include={*derived, "seed", "weight_decay", "clip_norm"}, exclude_none=True)
    chosen["batch_size"] = max(len(settings.shares), min(chosen["batch_size"], len(split.train)))
    return Plan(spec=spec, device=device, budget=budget, mix=mix, shares=settings.shares, **chosen)


def _share_known(labels: Sequence[str], base: Base) -> float:
    """The share of all the labels' characters that the base can already give."""
    known = set(base.network.spec.alphabet)
    text = "".join(labels)
    return sum(char in known for char in text) / max(1, len(text))
