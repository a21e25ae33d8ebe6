"""Faults in data that neither more time nor more labels would repair, found by looking at some of it."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from unicodedata import category

from glyphsmith.core.errors import ImageError
from glyphsmith.core.messages import count, list_characters, visible
from glyphsmith.core.settings.schema import Settings
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Page
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.media.preprocessing import turned
from glyphsmith.modelfile.opening import MINI, ModelFile
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.pipeline.shapes import FINE, fineness, is_shaped_like_photograph
from glyphsmith.text.alphabet import trimmed
from glyphsmith.text.direction import has_lone_rtl_letters
from glyphsmith.text.metrics import Protocol, score

_LOOKED_AT = 12
# Fewer characters may well stand in a tall crop.
_LEAST_LENGTH, _TALL_ASPECT = 3, 0.6
_LEAST_PHOTO_SIDE = 160
# `mini` reads something in a text whose CER is below this, and nothing in one that is turned the wrong way.
_LEGIBLE_CER, _LEAST_GAIN = 0.6, 0.25
_LOOSELY = Protocol(ignore_case=True, alnum=True)
_UNSEEN = ("Cc", "Cf", "Zs", "Zl", "Zp")
# Joiners shape Arabic and Indic letters, and so belong in labels.
_JOINERS = "\u200c\u200d"


@dataclass(frozen=True)
class Cause:
    """`spoils_all` if it leaves the model no chance of reading the data well. Otherwise it concerns some rows."""

    advice: str
    spoils_all: bool = False


def causes_in(samples: Sequence[Page], settings: Settings) -> list[Cause]:
    causes = [Cause(advice, spoils_all=True)] if (advice := _in_images(samples, settings)) else []
    return [*causes, *causes_in_labels([sample.text for sample in samples], settings)]


def causes_in_labels(labels: Sequence[str], settings: Settings) -> Iterator[Cause]:
    if settings.direction != "visual" and 2 * sum(map(has_lone_rtl_letters, labels)) > len(labels):
        yield Cause(
            "The labels have single right-to-left letters among digits, and are taken to be in logical order, in which "
            "the digits around such a letter change places. If they give the characters from left to right as they "
            "stand, as on plates, train with `--set direction=visual`.",
            spoils_all=True,
        )
    if spaced := [label for label in labels if label != trimmed(label)]:
        yield Cause(
            f'Spaces stand at the ends of {count(len(spaced), "label")}, such as "{visible(spaced[0][:60])}". '
            "No image shows them, so such crops count as misread. Remove them, or give `--set trim_labels=true`."
        )
    inner = set().union(*(trimmed(label) for label in labels if not label.isprintable()))
    # Private-use characters are real glyphs in transcriptions of old print.
    if unseen := sorted(char for char in inner if category(char) in _UNSEEN and char not in f" {_JOINERS}"):
        yield Cause(
            f"Labels have characters that leave no mark, or look like a plain space: {list_characters(unseen)}. "
            "A model cannot see them. Remove them from the labels, or type a plain space."
        )


def _in_images(samples: Sequence[Page], settings: Settings) -> str | None:
    # These networks are made for text at any angle, and for street views.
    if settings.quarter_turns or (settings.views or 1) > 1:
        return None
    turn, pairs = settings.turn or 0, []
    with_text = [sample for sample in samples[:: len(samples) // (4 * _LOOKED_AT) + 1] if len(sample.text) > 1]
    for sample in with_text[:: len(with_text) // _LOOKED_AT + 1]:
        with suppress(ImageError):
            pairs.append((_small(turned(load_grey_or_rgb(sample.image.read()), turn)), sample.text))
    if not pairs or (upright := _cer_of(pairs, 0)) < _LEGIBLE_CER:
        return None
    cers = {degrees: _cer_of(pairs, degrees) for degrees in (90, 180, 270)}
    best = min(cers, key=cers.__getitem__)
    if cers[best] < min(_LEGIBLE_CER, upright - _LEAST_GAIN):
        lies = "is upside down" if best == 180 else "is vertical"
        return f"The text {lies}, and a model reads it level. Train with `--set turn={(turn + best) % 360}`."
    if 2 * sum(_is_photograph(image) for image, _ in pairs) > len(pairs):
        return (
            "The images look like whole photographs or pages, and a model reads crops that hold one text and little "
            "else. Cut the texts out, or add their boxes to the labels, as the columns `x`, `y`, `w` and `h`. "
            "With boxes, `train --whole` also learns to detect them."
        )
    aspects = [image.shape[1] / image.shape[0] for image, label in pairs if len(label) >= _LEAST_LENGTH]
    if 2 * len(aspects) > len(pairs) and statistics.median(aspects) < _TALL_ASPECT:
        return (
            "The crops are tall, so their text seems to be vertical, and a model reads it level. Train with "
            f"`--set turn={(turn + 270) % 360}` if it runs downwards, or `--set turn={(turn + 90) % 360}` if upwards."
        )
    return None


def _small(image: Pixels) -> Pixels:
    """Enough to judge it by, so that a dozen large photographs take little memory."""
    stride = max(1, min(image.shape[:2]) // 800)
    return image[::stride, ::stride].copy() if stride > 1 else image


def _is_photograph(image: Pixels) -> bool:
    height, width, _ = image.shape
    is_large = min(width, height) >= _LEAST_PHOTO_SIDE and height < 2.5 * width
    if not (is_large and is_shaped_like_photograph(width, height)):
        return False
    return min(width, height) >= 2 * _LEAST_PHOTO_SIDE or fineness(image) > FINE


def _cer_of(pairs: Sequence[tuple[Pixels, str]], degrees: int) -> float:
    readings = _mini().run(page_of(turned(image, degrees)) for image, _ in pairs)
    return score(((label, reading.text) for (_, label), reading in zip(pairs, readings, strict=True)), _LOOSELY).cer


@cache
def _mini() -> Pipeline:
    return Pipeline.of(ModelFile(MINI, threads=1).changed(language=None))
