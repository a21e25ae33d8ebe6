"""Which samples a network cannot learn from. They leave the training data, and stay in validation's score."""

from collections.abc import Callable
from dataclasses import replace

from glyphsmith.core.errors import RefusedError
from glyphsmith.data.checking import refuse_if_mostly_bad
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page, Problem
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.text.direction import to_visual
from glyphsmith.training.nets.network import ENCODERS, Network

# The cause and remedy, or None for a sample that is fit.
Objection = Callable[[Page], str | None]


def columns_needed(spec: ModelSpec, label: str) -> int:
    """The narrowest input from which the network can give this label."""
    encoder = ENCODERS[spec.architecture.name]
    frames = encoder.traits.head.frames_needed(to_visual(label, spec.direction))
    return encoder.columns_for(frames, spec.architecture.options)


def has_room(spec: ModelSpec, label: str, columns: int) -> bool:
    return len(label) <= (spec.max_length or len(label)) and columns_needed(spec, label) <= columns


def can_learn(network: Network, label: str) -> bool:
    width = network.spec.preprocessing.width
    return network.head.knows(label) and (width is None or has_room(network.spec, label, width))


def keep_learnable(split: Split, spec: ModelSpec) -> tuple[Split, list[Problem]]:
    """Only a network of fixed size can object."""
    width = spec.preprocessing.width
    if width is None:
        return split, []

    def to_label(item: Page) -> str | None:
        label = item.text
        if has_room(spec, label, width):
            return None
        if spec.max_length:
            return f"its label has {len(label)} characters; the decoder gives {spec.max_length}. Raise `max_length`."
        return f"its label needs an input {columns_needed(spec, label)} wide, not {width}. Raise `width`."

    def to_image(item: Page) -> str | None:
        return None if not item.digest else spec.preprocessing.objection(item.width)

    split, unreadable = leave_out(split, to_image, is_readable=False)
    split, overlong = leave_out(split, to_label)
    return split, unreadable + overlong


def leave_out(split: Split, objection: Objection, is_readable: bool = True) -> tuple[Split, list[Problem]]:
    """A validation sample stays as it is if the network can at least try to read it, and is otherwise `lost`."""
    train, untrained = _sorted_out(split.train, objection)
    valid, unfit = _sorted_out(split.valid, objection)
    problems = [problem for _, problem in untrained]
    refuse_if_mostly_bad(problems, len(train), "training samples")
    if not is_readable and not valid:
        raise RefusedError(f"None of the validation images can be used. The first is {unfit[0][1]}")
    if not is_readable:
        split = replace(split, valid=valid, lost=(*split.lost, *((split.set_of(item), why) for item, why in unfit)))
    return replace(split, train=train), list(dict.fromkeys(problems + [problem for _, problem in unfit]))


def _sorted_out(samples: list[Page], objection: Objection) -> tuple[list[Page], list[tuple[Page, Problem]]]:
    causes = list(map(objection, samples))
    fit = [item for item, cause in zip(samples, causes, strict=True) if not cause]
    return fit, [(item, item.problem(cause)) for item, cause in zip(samples, causes, strict=True) if cause]
