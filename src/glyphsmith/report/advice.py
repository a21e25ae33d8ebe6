"""What a user should know about a run's result, and what to try next."""

import shlex
from collections.abc import Container, Sequence

from glyphsmith.core.messages import count, list_names
from glyphsmith.evaluation.causes import Cause
from glyphsmith.evaluation.mistakes import confusions, lacked_symbols
from glyphsmith.evaluation.predictions import Prediction
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.shapes import is_doubted
from glyphsmith.text.alphabet import trimmed
from glyphsmith.text.metrics import Protocol, Scores, score

# Below the first, the 95% interval of an exact match near 90% is wider than about 12 points.
_SMALL_VALIDATION = 100
_TINY_VALIDATION = 20
# Readings worse than this are of no use, even if they beat a guess.
_USELESS_CER = 0.6
_WEAK_CER = 0.1
# A reading this sure that differs from its label is more likely right than the label is.
_SUSPECT_CONFIDENCE = 0.9
_FEW_EPOCHS = 10
# With more read exactly than this, a fault that would spoil all the data cannot be there.
_SPOILT_ACCURACY = 0.5


def about_validation(samples: int, also_trained_on: int, noun: str) -> list[str]:
    notes = []
    if samples < _TINY_VALIDATION:
        notes.append(
            f"The validation set ({count(samples, noun)}) is too small to trust, and its figure is optimistic. "
            f"Label more {noun}s, and score the model on {noun}s that it has not seen with `glyphsmith eval`."
        )
    elif samples < _SMALL_VALIDATION:
        notes.append(
            f"The validation set is small ({samples} {noun}s) and also chose the best model, so its figure is "
            f"optimistic. For a fair one, run `glyphsmith eval` on {noun}s that the run has not seen."
        )
    if also_trained_on:
        notes.append(
            f"{also_trained_on:,} of the {count(samples, 'validation image')} were also trained on, "
            f"so the figure shows what the model remembers more than how it reads new {noun}s."
        )
    return notes


def about_learning(
    labels: Sequence[str],
    texts: Sequence[str],
    after: Scores,
    *,
    kept_start: bool,
    memorised: bool,
    stronger_base: str | None,
    are_classes: bool = False,
) -> list[str]:
    """`memorised` means that the training loss ended low."""
    stronger_start = f" Start from a larger pretrained network with --base {stronger_base}." if stronger_base else ""
    if are_classes and after.cer > _WEAK_CER:
        remedy = "Add images, and check their folders in report.html." if memorised else "Give it longer with --time."
        return [f"Many images get the wrong class ({after.cer:.0%}). {remedy}{stronger_start}"]
    if after.cer > 0 and after.cer >= min(_USELESS_CER, 0.85 * _cer_of_guessing(labels, texts)):
        if memorised:
            cause = (
                "The model learned the training crops by heart, but that did not carry over. "
                "Check in report.html that each label belongs to its image, and label more crops."
            )
        else:
            blank = "Most readings are empty: the network has not begun to find characters. "
            cause = (
                f"{blank if 2 * texts.count('') > len(texts) else ''}Give it longer with --time, and check in "
                "report.html that each label belongs to its image and that each image is one upright line. "
                "To test whether it can learn at all, train on 30 crops with the same folder as --valid."
            )
        kept = " The starting model was kept." if kept_start else ""
        return [f"Validation did not improve to a useful level (CER {after.cer:.0%}).{kept} {cause}{stronger_start}"]
    if kept_start:
        remedy = " Try more labels, a longer --time, or a lower learning_rate." if after.cer else ""
        return [f"Validation did not improve on the starting model, so the starting model was kept.{remedy}"]
    if after.cer > _WEAK_CER:
        remedy = "Label more crops." if memorised else "Give it longer with --time."
        return [f"Many characters are still misread (CER {after.cer:.0%}). {remedy}{stronger_start}"]
    return []


def is_suspect(row: Prediction, impossible: Container[str]) -> bool:
    """Against a label that it could never give, a model's certainty says nothing."""
    return not row.right and (row.confidence or 0) >= _SUSPECT_CONFIDENCE and row.label not in impossible


def borne_out(causes: Sequence[Cause], predicted: Sequence[Prediction]) -> list[Cause]:
    """Those that the readings leave room for."""
    read = [row for row in predicted if row.text is not None]
    right = sum(row.right for row in read)
    return [cause for cause in causes if right < (_SPOILT_ACCURACY if cause.spoils_all else 1) * len(read)]


def root_causes(predicted: Sequence[Prediction], in_data: Sequence[Cause], is_untrained: bool) -> list[Cause]:
    """What has to be mended before more time or more labels can help."""
    causes = borne_out(in_data, predicted)
    if unusable := [row for row in predicted if row.text is None]:
        file, error = unusable[0].file, unusable[0].error or ""
        advice = (
            f"Of the {count(len(predicted), 'row')}, {len(unusable):,} could not be used, and count as wrong. "
            f"Mend those first. The first is {error if error.startswith(file) else f'{file}: {error}'}"
        )
        causes.append(Cause(advice, spoils_all=False))
    wrong = [row for row in predicted if not row.right and row.text is not None]
    doubted = [row for row in wrong if is_doubted(row.hint)]
    is_mostly_wrong = 2 * len(wrong) > len(predicted) - len(unusable)
    if 2 * len(doubted) > len(wrong) and not any(cause.spoils_all for cause in causes):
        advice = f"Most misread images are unlike the training crops. For {doubted[0].file}, {doubted[0].hint}"
        causes.append(Cause(advice, spoils_all=is_mostly_wrong))
    if wrong and is_untrained:
        advice = (
            "This model has not been trained on your data. Train it: `glyphsmith train DATA --out run`, with other "
            "crops than those that you score it on."
        )
        causes.append(Cause(advice, spoils_all=True))
    return causes


def next_steps(
    predicted: Sequence[Prediction],
    protocol: Protocol,
    spec: ModelSpec,
    causes: Sequence[Cause] = (),
    pattern: str | None = None,
    epochs: float | None = None,
) -> list[str]:
    """`causes` are the root causes, and `pattern` is one that the labels share."""
    steps = [cause.advice for cause in causes]
    # Then the details of the mistakes say nothing, and would point the wrong way.
    if any(cause.spoils_all for cause in causes):
        return steps
    wrong = [row for row in predicted if not row.right and row.text is not None]
    if causes:
        wrong = [row for row in wrong if trimmed(row.text or "") != trimmed(row.label) and not is_doubted(row.hint)]
    if lacked := lacked_symbols(wrong, spec, protocol):
        kind, crops = "Classes" if protocol.whole else "Characters", sum(row.label in lacked for row in wrong)
        steps.append(
            f"{kind} that the model lacks: {list_names(sorted(set().union(*lacked.values())))}, "
            f"in {count(crops, 'label')}. "
            "If those labels are right, add such crops to the training data."
        )
    if pattern and not spec.constraint:
        steps.append(
            "The labels share a shape. If all your texts have it, readings can be held to it: "
            f"`--pattern {shlex.quote(pattern)}` for `read`, or for `export` to store it."
        )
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
    if 2 * len(wrong) < sum(not row.right for row in predicted):
        return steps
    if wrong and epochs is not None and epochs < _FEW_EPOCHS:
        steps.append(f"The run saw each crop fewer than {_FEW_EPOCHS} times. Give it longer with `--time`.")
    elif wrong:
        steps.append("More labels help most. Start from the crops that the model reads with the least confidence.")
    return steps or ["Nothing was misread here. Score the model on crops from another day or source, with `eval`."]


def _cer_of_guessing(labels: Sequence[str], texts: Sequence[str]) -> float:
    """The CER when each reading is paired with another label: what shared prefixes and lengths earn without looking."""
    others = [(label, texts[(index + len(texts) // 2) % len(texts)]) for index, label in enumerate(labels)]
    # Where labels barely differ, a guess is as good as a reading, and the comparison says nothing.
    return cer if (cer := score(others).cer) > 0.3 else 1.0
