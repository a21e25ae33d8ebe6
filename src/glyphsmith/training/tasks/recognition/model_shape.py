"""Deriving what the model file will say about itself: its network, alphabet, direction and input."""

from collections.abc import Sequence
from typing import Any

from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.config import given
from glyphsmith.core.settings.schema import InputSettings, NetworkSettings, Role, Settings, keys_with
from glyphsmith.data.splitting import Split
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.modelfile.spec import Architecture, ModelSpec, OutputKind
from glyphsmith.text.alphabet import NO_CLASS, characters_of
from glyphsmith.text.charsets import load_charset
from glyphsmith.text.direction import Direction, direction_for_model
from glyphsmith.text.generalising import likely_unseen, rest_of_script
from glyphsmith.training.nets.network import COMPACT, ENCODERS, options_for
from glyphsmith.training.tasks.recognition.hyperparameters import Regime
from glyphsmith.training.tasks.recognition.input_shape import input_for, refuse_overlong, with_fitted_widths

# Settings that have no meaning for a kind of output.
_FOREIGN: dict[OutputKind, list[str]] = {
    "ctc": keys_with(Role.STEPS_ONLY, Role.CLASSES_ONLY),
    "steps": keys_with(Role.CLASSES_ONLY),
    "class": keys_with(Role.STEPS_ONLY, Role.TEXT_ONLY),
}
_LONGEST = 2000


def derive_spec(settings: Settings, split: Split, regime: Regime, extra: Sequence[str]) -> ModelSpec:
    """`extra` are characters that the alphabet takes besides those of the labels."""
    base = regime.base
    # A recipe names its own network. Otherwise it is the base's.
    model = base.network.spec if base and not settings.recipe else None
    earlier = model if base and not base.is_general else None
    name = settings.recipe or (model.architecture.name if model else COMPACT)
    output = ENCODERS[name].traits.head.output
    _refuse_foreign(settings, name, output)
    inherited = earlier.preprocessing if earlier else None
    shape = input_for(settings, split.measured, ENCODERS[name], inherited, regime.can_afford_height)
    # Labels that the split held out count too, so that the alphabet does not depend on the split.
    labels = split.labels(with_valid=not settings.valid)
    spec = ModelSpec(
        architecture=Architecture(name=name, options=_options(name, settings, shape, model, regime)),
        output=output,
        alphabet=_classes(labels, settings) if output == "class" else _characters(labels, settings, extra),
        direction=settings.direction or _direction(labels, earlier),
        preprocessing=shape,
        text_rows=ENCODERS[name].traits.text_rows,
        # Room for a longer text than any label, though not for a decoder that never finds the end.
        max_length=(settings.max_length or min(_LONGEST, 2 * max(map(len, labels)) + 4)) if output == "steps" else 0,
        beam_width=settings.beam_width or (earlier.beam_width if earlier else 1),
    )
    if shape.width:
        return spec
    refuse_overlong(spec, split.train_crops)
    shape = with_fitted_widths(spec, settings, split.measured, inherited, regime.has_few_labels)
    return spec.model_copy(update={"preprocessing": shape})


def further_characters(
    settings: Settings, labels: Sequence[str], regime: Regime, rendered: Sequence[str]
) -> tuple[list[str], str]:
    """Besides those of the labels: the characters that rendered text will show, and those that stay as they are."""
    shown, untaught = list(rendered), settings.untaught or ""
    if not regime.base or settings.charset:
        return shown, untaught
    model = regime.base.network.spec
    if regime.has_few_labels:
        shown += likely_unseen(labels, model.alphabet)
    if regime.can_read and model.output == "ctc" and not settings.alphabet:
        rest = rest_of_script(labels, model.alphabet) if settings.untaught is None else untaught
        untaught = "".join(char for char in rest if char not in shown)
    return shown, untaught


def settings_of(spec: ModelSpec) -> dict[str, Any]:
    """Those that give this spec again."""
    values = spec.preprocessing.model_dump(include=set(InputSettings.model_fields))
    if spec.preprocessing.width:
        values |= {"stretch": None, "min_width": None}
    values |= {key: value for key, value in spec.architecture.options.items() if key in NetworkSettings.model_fields}
    if spec.reads_text:
        values |= {"alphabet": "".join(spec.alphabet), "direction": spec.direction, "beam_width": spec.beam_width}
    return values | {"max_length": spec.max_length or None}


def _direction(labels: Sequence[str], earlier: ModelSpec | None) -> Direction:
    """Labels cannot show that they are in visual order, so that is taken over from an earlier run."""
    return "visual" if earlier and earlier.direction == "visual" else direction_for_model(labels)


def _refuse_foreign(settings: Settings, name: str, output: OutputKind) -> None:
    chosen, options = given(settings), options_for(name, {})
    foreign = [key for key in NetworkSettings.model_fields if key in chosen and key not in options]
    if (settings.text_rows or 0) > ENCODERS[name].traits.text_rows:
        foreign.append("text_rows")
    if foreign := foreign + [key for key in _FOREIGN[output] if chosen.get(key)]:
        raise RefusedError(
            f"The setting `{foreign[0]}` has no effect on the network {name}. "
            "Leave it unset, or choose a --recipe that has it."
        )


def _options(
    name: str, settings: Settings, shape: Preprocessing, model: ModelSpec | None, regime: Regime
) -> dict[str, Any]:
    options = (model.architecture.options if model else {}) | regime.fine_tuning.options
    chosen = {key: value for key, value in given(settings).items() if key in NetworkSettings.model_fields}
    chosen |= {"colours": shape.channels, "height": shape.height, "width": shape.width}
    return options_for(name, options | chosen)


def _characters(labels: Sequence[str], settings: Settings, extra: Sequence[str]) -> tuple[str, ...]:
    if settings.charset:
        charset = load_charset(settings.charset)
        labels = [charset.characters, *(label for label in labels if not charset.missing(label))]
    if alphabet := tuple(settings.alphabet) if settings.alphabet else characters_of([*labels, *extra]):
        return alphabet
    raise RefusedError("Every label is empty, so there is nothing to learn. Put each image's text after its tab.")


def _classes(labels: Sequence[str], settings: Settings) -> tuple[str, ...]:
    classes = tuple(sorted({*labels, NO_CLASS} if settings.none_class else set(labels)))
    if len(classes) < 2:
        raise RefusedError(f'Every image is of the class "{classes[0]}". A classifier needs two or more: add a folder.')
    return classes
