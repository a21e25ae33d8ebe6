"""Deriving what the model file will say about itself: its alphabet, direction and input size."""

from collections.abc import Sequence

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
from glyphsmith.training.widths import Floats, fit_widths

# OpenCV warps at most 32,766 columns, and this is the last width bucket below that.
_WIDEST = 30720


def columns_needed(spec: ModelSpec, label: str) -> int:
    """The narrowest input from which the network can give this label."""
    frames = HEADS[spec.output].frames_needed(to_visual(label, spec.direction))
    return frames * ENCODERS[spec.architecture.name].traits.frame_width


def derive_spec(
    settings: Settings, split: Split, base: Base | None, extra: Sequence[str], can_afford_height: bool
) -> ModelSpec:
    """`extra` are characters that the alphabet takes besides those of the labels."""
    # Labels that the split held out count too, so that the alphabet does not depend on the split.
    labels = [item.sample.label for item in (split.train if settings.valid else split.train + split.valid)]
    alphabet = tuple(settings.alphabet) if settings.alphabet else characters_of([*labels, *extra])
    if not alphabet:
        raise RefusedError("Every label is empty, so there is nothing to learn. Put each image's text after its tab.")
    name = base.network.spec.architecture.name if base else COMPACT
    output: OutputKind = base.network.spec.output if base else "ctc"
    encoder = ENCODERS[name]
    inherited = base.network.spec.preprocessing if base and not base.is_general else None
    height = settings.height or (
        inherited.height if inherited else _height(split.measured, encoder.traits, can_afford_height)
    )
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
    _refuse_overlong(spec, split.train)
    return spec.model_copy(update={"preprocessing": _fit_preprocessing(spec, settings, split.measured, inherited)})


def _refuse_overlong(spec: ModelSpec, train: Sequence[CheckedSample]) -> None:
    for sample in (item.sample for item in train if len(item.sample.label) > 1000):
        if columns_needed(spec, sample.label) > _WIDEST:
            cause = f"its label of {len(sample.label):,} characters is more than a line. Cut the image into lines."
            raise RefusedError(str(sample.problem(cause)))


def _character_aspects(train: Sequence[CheckedSample]) -> Floats:
    """For each crop, its width for each character over its height."""
    return np.array([item.aspect / max(1, len(item.sample.label)) for item in train])


def _height(train: Sequence[CheckedSample], traits: Traits, can_afford_height: bool) -> int:
    """Cost grows with the square of the height, so take the lowest unless a higher one pays.

    It pays when many crops' characters are narrow beside their height, which means small or in two rows;
    when the images have the detail to fill it; and when the budget still allows many passes over the labels.
    """
    has_small_text = _character_aspects(train) < 0.45
    has_detail = np.array([item.height for item in train]) > traits.heights[0]
    would_gain = np.mean(has_small_text & has_detail) > 0.25
    return traits.heights[-1] if would_gain and can_afford_height else traits.heights[0]


def _fit_preprocessing(
    spec: ModelSpec, settings: Settings, train: Sequence[CheckedSample], inherited: Preprocessing | None
) -> Preprocessing:
    natural: Floats = np.array([item.aspect * spec.preprocessing.height for item in train])
    needed: Floats = np.array([columns_needed(spec, item.sample.label) for item in train], dtype=float)
    stretch, min_width = settings.stretch, settings.min_width
    if inherited and all(
        inherited.width_for(item.aspect) >= columns for item, columns in zip(train, needed, strict=True)
    ):
        stretch, min_width = stretch or inherited.stretch, min_width or inherited.min_width
    # Where even the fullest crops have unusually wide characters, squeezing them is faster and reads no worse.
    preferred = float(np.clip(0.55 / np.quantile(_character_aspects(train), 0.05), 2 / 3, 1))
    stretch, min_width = fit_widths(natural, needed, preferred, stretch, min_width)
    max_width = min(_WIDEST, max(DEFAULT_MAX_WIDTH, 2 * int(needed.max())))
    return spec.preprocessing.model_copy(update={"stretch": stretch, "min_width": min_width, "max_width": max_width})
