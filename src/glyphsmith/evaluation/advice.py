"""What to repair or try next, from a look at the data and from a model's mistakes."""

import shlex
import statistics
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from unicodedata import category

from glyphsmith.core.messages import ImageError, count, list_characters, list_names, visible
from glyphsmith.core.model_names import MINI
from glyphsmith.core.settings.schema import Settings
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Page
from glyphsmith.document.reasons import in_words
from glyphsmith.evaluation.predictions import Prediction, confusions, lacked_symbols
from glyphsmith.evaluation.results import PageScores, WholeScores
from glyphsmith.evaluation.scoring import Scoring
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.media.preprocessing import turned
from glyphsmith.modelfile.opening import EMBEDDED, ModelFile
from glyphsmith.pipeline.confidence.shapes import fineness, is_shaped_like_photograph
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.text.alphabet import trimmed
from glyphsmith.text.direction import has_lone_rtl_letters
from glyphsmith.text.metrics import ScoringProtocol, score

_LOOKED_AT = 12
# Fewer characters may well stand in a tall crop.
_LEAST_LENGTH, _TALL_ASPECT = 3, 0.6
_LEAST_PHOTO_SIDE, _LEAST_FINENESS = 160, 1.7
# `mini` reads something in a text whose CER is below this, and nothing in one that is turned the wrong way.
_LEGIBLE_CER, _LEAST_GAIN = 0.6, 0.25
_LOOSELY = ScoringProtocol(ignore_case=True, alnum=True)
_UNSEEN = ("Cc", "Cf", "Zs", "Zl", "Zp")
# Joiners shape Arabic and Indic letters, and so belong in labels.
_JOINERS = "\u200c\u200d"

# A reading this sure that differs from its label is more likely right than the label is.
_SUSPECT_CONFIDENCE = 0.9
_FEW_EPOCHS = 10
_OF_ANOTHER_KIND = {"whole_image", "two_rows", "unlike_training"}
# With more read exactly than this, a fault that would spoil all the data cannot be there.
_SPOILT_ACCURACY = 0.5


@dataclass(frozen=True)
class Cause:
    """A fault in data that no more time or labels would repair. Unless it `spoils_all`, it is in some rows."""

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
    return min(width, height) >= 2 * _LEAST_PHOTO_SIDE or fineness(image) > _LEAST_FINENESS


def _cer_of(pairs: Sequence[tuple[Pixels, str]], degrees: int) -> float:
    readings = _mini().run(page_of(turned(image, degrees)) for image, _ in pairs)
    return score(((label, reading.text) for (_, label), reading in zip(pairs, readings, strict=True)), _LOOSELY).cer


@cache
def _mini() -> Pipeline:
    return Pipeline.of(ModelFile(MINI, threads=1).changed(language=None))


def _is_unfit(row: Prediction) -> bool:
    return not _OF_ANOTHER_KIND.isdisjoint(row.reasons)


def is_suspect(wrong: Prediction, impossible: Container[str]) -> bool:
    """Against a label that it could never give, a model's certainty says nothing."""
    return (wrong.confidence or 0) >= _SUSPECT_CONFIDENCE and wrong.label not in impossible


def borne_out(causes: Sequence[Cause], scoring: Scoring) -> list[Cause]:
    """Those that the readings leave room for."""
    right = len(scoring.usable) - len(scoring.wrong)
    return [cause for cause in causes if right < (_SPOILT_ACCURACY if cause.spoils_all else 1) * len(scoring.usable)]


def root_causes(scoring: Scoring, look_at_data: Callable[[], Sequence[Cause]]) -> list[Cause]:
    """What has to be repaired in crops before more time or more labels can help."""
    if scoring.whole:
        return []
    wrong = scoring.wrong
    causes = borne_out(look_at_data(), scoring) if wrong else []
    if unusable := [row for row in scoring.predictions if row.error]:
        file, error = unusable[0].file, unusable[0].error or ""
        advice = (
            f"Of the {count(len(scoring.predictions), 'row')}, {len(unusable):,} could not be used, and count as "
            f"wrong. Repair those first. The first is {error if error.startswith(file) else f'{file}: {error}'}"
        )
        causes.append(Cause(advice))
    doubted = [row for row in wrong if _is_unfit(row)]
    if 2 * len(doubted) > len(wrong) and not any(cause.spoils_all for cause in causes):
        advice = f"Most misread images are unlike the training crops. For {doubted[0].file}, "
        advice += in_words(doubted[0].reasons) or ""
        causes.append(Cause(advice, spoils_all=2 * len(wrong) > len(scoring.usable)))
    if wrong and any(scoring.model.content == file.read_bytes() for file in EMBEDDED.values()):
        advice = (
            "This model has not been trained on your data. Train it: `glyphsmith train DATA --out run`, with other "
            "crops than those that you score it on."
        )
        causes.append(Cause(advice, spoils_all=True))
    return causes


def next_steps(
    scoring: Scoring,
    causes: Sequence[Cause] = (),
    pattern: str | None = None,
    epochs: float | None = None,
    check: str | None = None,
) -> list[str]:
    """`causes` are the root causes. `pattern` is one that the labels share, and `check` one that they all pass."""
    steps, spec = [cause.advice for cause in causes], scoring.model.spec
    if check and not (spec.constraint and spec.constraint.check):
        steps.append(
            f"All the labels pass the check `{check}`. If all your texts do, it catches and repairs misreadings: "
            f"give `--check {check}` to `read`, or to `export` to store it."
        )
    # Then the details of the mistakes say nothing, and would point the wrong way.
    if any(cause.spoils_all for cause in causes):
        return steps
    constrain = []
    if pattern and not spec.constraint:
        constrain.append(
            "The labels share a shape. If all your texts have it, it corrects readings and rules out other texts: "
            f"give `--pattern {shlex.quote(pattern)}` to `read`, or to `export` to store it."
        )
    if scoring.whole:
        steps += _which_network(scoring.whole, spec.detector is not None, constrain)
    else:
        steps += _from_misreadings(scoring, bool(causes), constrain, epochs)
    return steps or ["Nothing was misread here. Score the model on images from another day or source, with `eval`."]


def _from_misreadings(scoring: Scoring, has_causes: bool, constrain: list[str], epochs: float | None) -> list[str]:
    steps, wrong, protocol = [], scoring.wrong, scoring.protocol
    if has_causes:
        wrong = [row for row in wrong if trimmed(row.text or "") != trimmed(row.label) and not _is_unfit(row)]
    if lacked := lacked_symbols(wrong, scoring.model.spec, protocol):
        kind, crops = "Classes" if protocol.are_classes else "Characters", sum(row.label in lacked for row in wrong)
        steps.append(
            f"{kind} that the model lacks: {list_names(sorted(set().union(*lacked.values())))}, "
            f"in {count(crops, 'label')}. If those labels are right, add such crops to the training data."
        )
    steps += constrain
    if sure := sum(is_suspect(row, lacked) for row in wrong):
        steps.append(
            f"The model is sure of {count(sure, 'reading')} against the label. "
            "`glyphsmith audit` ranks the labels that are likely wrong."
        )
    for worst in confusions([row for row in wrong if row.label not in lacked], protocol)[:1]:
        if worst.times >= 3 and worst.label.strip() and worst.text.strip():
            steps.append(
                f'The commonest mistake is "{worst.text}" for "{worst.label}" ({worst.times} times). '
                "Check that the labels keep them apart, and label more crops that show them."
            )
    if not wrong or 2 * len(wrong) < sum(not row.right for row in scoring.predictions):
        return steps
    if epochs is not None and epochs < _FEW_EPOCHS:
        return [*steps, f"The run saw each crop fewer than {_FEW_EPOCHS} times. Give it longer with `--time`."]
    return [*steps, "More labels help most. Start from the crops that the model reads with the least confidence."]


def _which_network(scores: WholeScores, has_detector: bool, constrain: list[str]) -> list[str]:
    """The first step names the network that makes most of the mistakes."""
    of_detector = scores.missed + scores.false + scores.misplaced
    if not scores.end_to_end:
        return [
            "No box has a text, so only detection is scored, and the recogniser is the base's. Add texts to train it."
        ]
    if not of_detector and not scores.misread and not (scores.pages and scores.pages.cer):
        return []
    if not has_detector:
        lack = (
            "This model has not been trained on whole pages" if scores.pages else "The built-in detector finds any text"
        )
        return [f"{lack}. Train it on yours: `glyphsmith train DATA --whole --out run`."]
    if scores.pages:
        return [_for_pages(scores.pages)]
    if scores.misread >= of_detector:
        first = (
            f"Help the recogniser: in {scores.misread:,} of {count(scores.misread + of_detector, 'mistake')}, a text "
            "was detected and then misread. Check their labels, add images with such texts, or give a longer `--time`."
        )
    elif scores.false > scores.missed + scores.misplaced:
        first = (
            f"Help the detector: it gave {count(scores.false, 'text')} that no label has. Check that every wanted text "
            "has a box, and add images that show those other texts, also ones without a target."
        )
    else:
        first = (
            f"Help the detector: it missed {count(scores.missed, 'text')}, and gave {scores.misplaced:,} a poor box. "
            "Add boxes in images like those; they need no texts. If the missed texts are small, raise `locator_sizes`."
        )
    if not scores.finding and scores.missed > scores.end_to_end.labelled / 2:
        return [first, "If these images are crops, give `--no-whole`.", *constrain]
    return [first, *constrain]


def _for_pages(pages: PageScores) -> str:
    if pages.reading is None or pages.finding is None or pages.order is None:
        return "To tell errors of detection, order and recognition apart, score pages whose lines have boxes."
    if pages.reading >= max(pages.finding, pages.order):
        return (
            "Help the recogniser: most errors are in lines that were detected. "
            "Check the transcripts, add pages, or give a longer `--time`."
        )
    if pages.finding >= pages.order:
        return (
            "Help the detector: most errors come from lines that are missed, false or cut badly. Add pages like those; "
            "their lines need no texts. If the lines are small or close, raise `locator_sizes`."
        )
    return (
        "Most errors are lines in another order than the labels'. Check that all labelled pages follow one order, "
        "since training chooses its rules from them."
    )
