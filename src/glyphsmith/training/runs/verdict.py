"""Whether a run learned little, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

from glyphsmith.core.messages import count, duration
from glyphsmith.evaluation.scoring import Scoring
from glyphsmith.text.alphabet import trimmed
from glyphsmith.text.metrics import score
from glyphsmith.training.runs.fitting import Fitted
from glyphsmith.training.runs.preparing import Run

# A training loss for each character below this means that the training crops are read almost without fault.
_MEMORISED_LOSS = 0.3
# With less of either, a poor result says nothing about the data.
_FEW_STEPS, _FEW_EPOCHS = 100, 2
# Readings worse than this are of no use, even if they beat a guess.
_USELESS_CER, _USELESS_ON_WHOLE = 0.6, 0.5
_WEAK_CER = 0.1


@dataclass(frozen=True)
class Verdict:
    """A `remedy` is for a fault in the training itself, before which no advice on the data is of use."""

    warnings: list[str]
    remedy: str | None = None


def verdict_on(run: Run, fitted: Fitted, scoring: Scoring) -> Verdict:
    state, settings, last_loss = fitted.state, run.plan.settings, fitted.history.points[-1].train_loss
    # Rows that could not be read say nothing about the learning.
    if not (state.step and (scoring.usable or scoring.whole)):
        return Verdict([])
    memorised = last_loss is not None and last_loss < _MEMORISED_LOSS
    stronger_base = run.network.encoder.stronger_base(run.plan.spec.architecture.options)
    error, figure = _main_error(scoring)
    warnings = about_learning(scoring, kept_start=not state.best.step, memorised=memorised, stronger_base=stronger_base)
    is_poor = bool(error and warnings)
    if is_poor and state.ended_by == "collapse":
        remedy = "Train again with `--set precision=float32`, or with a lower `learning_rate`."
        return Verdict([f"The run learned little ({figure}), since it kept collapsing. {remedy}"], remedy)

    has_few_steps = state.step < _FEW_STEPS
    is_timed = settings.time is not None and state.step != settings.steps and state.ended_by != "goal"
    if not (is_poor or (error and is_timed and has_few_steps)):
        return Verdict(warnings)
    if not (has_few_steps or (fitted.epochs < _FEW_EPOCHS and not memorised)):
        return Verdict(warnings)
    made = f"it made only {count(state.step, 'step')}"
    remedy = "Train again with more `--steps`."
    if is_timed:
        made += f" in {duration(state.seconds)}"
        remedy = "If other programs kept the machine busy, train again without them. Otherwise allow more `--time`."
    if not has_few_steps:
        made += f", which is {fitted.epochs:.1f} passes over the data"
    return Verdict([f"The run learned little ({figure}), since {made}. {remedy}"], remedy)


def _main_error(scoring: Scoring) -> tuple[float, str]:
    """From 0 up, and in words."""
    whole = scoring.whole
    if whole and whole.pages:
        return whole.pages.cer, f"page CER {whole.pages.cer:.0%}"
    if whole and (rates := whole.end_to_end or whole.finding):
        return 1 - rates.f1, f"F1 {rates.f1:.0%}"
    cer = score(((trimmed(row.label), trimmed(row.text or "")) for row in scoring.usable), scoring.protocol).cer
    return cer, f"{cer:.0%} wrong" if scoring.protocol.are_classes else f"CER {cer:.0%}"


def about_learning(scoring: Scoring, *, kept_start: bool, memorised: bool, stronger_base: str | None) -> list[str]:
    """`memorised` means that the training loss ended low."""
    error, figure = _main_error(scoring)
    labels, texts = [row.label for row in scoring.usable], [row.text or "" for row in scoring.usable]
    stronger_start = f" Start from a larger pretrained network with --base {stronger_base}." if stronger_base else ""
    kept = " The starting model was kept." if kept_start else ""
    useless = f"Validation did not improve to a useful level ({figure}).{kept}"
    if scoring.whole:
        if error >= _USELESS_ON_WHOLE:
            cause = "Check in report.html that the boxes and texts belong to their images"
            return [f"{useless} {cause}, and give it longer with --time."]
    elif scoring.protocol.are_classes and error > _WEAK_CER:
        remedy = "Add images, and check their folders in report.html." if memorised else "Give it longer with --time."
        return [f"Many images get the wrong class ({error:.0%}). {remedy}{stronger_start}"]
    elif error > 0 and error >= min(_USELESS_CER, 0.85 * _cer_of_guessing(labels, texts)):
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
        return [f"{useless} {cause}{stronger_start}"]
    if kept_start:
        remedy = " Try more labels, a longer --time, or a lower learning_rate." if error else ""
        return [f"Validation did not improve on the starting model, so the starting model was kept.{remedy}"]
    if error > _WEAK_CER and not scoring.whole:
        remedy = "Label more crops." if memorised else "Give it longer with --time."
        return [f"Many characters are still misread ({figure}). {remedy}{stronger_start}"]
    return []


def _cer_of_guessing(labels: Sequence[str], texts: Sequence[str]) -> float:
    """The CER when each reading is paired with another label: what shared prefixes and lengths earn without looking."""
    others = [(label, texts[(index + len(texts) // 2) % len(texts)]) for index, label in enumerate(labels)]
    # Where labels barely differ, a guess is as good as a reading, and the comparison says nothing.
    return cer if (cer := score(others).cer) > 0.3 else 1.0
