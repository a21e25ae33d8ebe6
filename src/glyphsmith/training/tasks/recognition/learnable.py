"""Which samples a network cannot learn from. They leave the training data, and stay in validation's score."""

from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page, Problem
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.text.direction import to_visual
from glyphsmith.training.nets.network import ENCODERS, Network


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

    split, unreadable = split.leave_out(to_image, is_readable=False)
    split, overlong = split.leave_out(to_label)
    return split, unreadable + overlong
