"""What a user should know about a model's scores, and what to try next."""

import shlex
from collections.abc import Callable, Container, Sequence

from glyphsmith.core.messages import count, list_names
from glyphsmith.evaluation.causes import Cause
from glyphsmith.evaluation.predictions import Prediction, confusions, lacked_symbols
from glyphsmith.evaluation.results import PageScores, WholeScores
from glyphsmith.evaluation.scoring import Scoring
from glyphsmith.modelfile.opening import EMBEDDED
from glyphsmith.pipeline.shapes import is_doubted
from glyphsmith.text.alphabet import trimmed

# A reading this sure that differs from its label is more likely right than the label is.
_SUSPECT_CONFIDENCE = 0.9
_FEW_EPOCHS = 10
# With more read exactly than this, a fault that would spoil all the data cannot be there.
_SPOILT_ACCURACY = 0.5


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
    doubted = [row for row in wrong if is_doubted(row.hint)]
    if 2 * len(doubted) > len(wrong) and not any(cause.spoils_all for cause in causes):
        advice = f"Most misread images are unlike the training crops. For {doubted[0].file}, {doubted[0].hint}"
        causes.append(Cause(advice, spoils_all=2 * len(wrong) > len(scoring.usable)))
    if wrong and any(scoring.model.content == file.read_bytes() for file in EMBEDDED.values()):
        advice = (
            "This model has not been trained on your data. Train it: `glyphsmith train DATA --out run`, with other "
            "crops than those that you score it on."
        )
        causes.append(Cause(advice, spoils_all=True))
    return causes


def next_steps(
    scoring: Scoring, causes: Sequence[Cause] = (), pattern: str | None = None, epochs: float | None = None
) -> list[str]:
    """`causes` are the root causes, and `pattern` is one that the labels share."""
    steps, spec = [cause.advice for cause in causes], scoring.model.spec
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
        wrong = [row for row in wrong if trimmed(row.text or "") != trimmed(row.label) and not is_doubted(row.hint)]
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
