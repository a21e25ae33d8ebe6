"""Whether a run learned little, and why."""

from dataclasses import dataclass

from glyphsmith.core.messages import count, duration
from glyphsmith.evaluation.predictions import Prediction
from glyphsmith.evaluation.summary import WholeScores
from glyphsmith.report import advice
from glyphsmith.text.alphabet import trimmed
from glyphsmith.text.metrics import score
from glyphsmith.training.runs.fitting import Fitted
from glyphsmith.training.runs.preparing import Run

# A training loss for each character below this means that the training crops are read almost without fault.
_MEMORISED_LOSS = 0.3
# With less of either, a poor result says nothing about the data.
_FEW_STEPS, _FEW_EPOCHS = 100, 2
_USELESS_ON_WHOLE = 0.5


@dataclass(frozen=True)
class Verdict:
    """A `remedy` is for a fault in the training itself, before which no advice on the data is of use."""

    warnings: list[str]
    remedy: str | None = None


def verdict_on(run: Run, fitted: Fitted, predicted: list[Prediction], whole: WholeScores | None) -> Verdict:
    state, spec, last_loss = fitted.state, run.plan.spec, fitted.history.points[-1].train_loss
    # Rows that could not be read say nothing about the learning.
    read = [row for row in predicted if row.text is not None]
    if not (state.step and (read or whole)):
        return Verdict([])
    memorised = last_loss is not None and last_loss < _MEMORISED_LOSS
    if whole:
        error, figure = _error_on_whole(whole)
        warnings = _about_whole(error, figure, kept_start=state.best.step == 0)
    else:
        scores = score(((trimmed(row.label), trimmed(row.text or "")) for row in read), run.data.protocol)
        error, figure = scores.cer, f"CER {scores.cer:.0%}" if spec.reads_text else f"{scores.cer:.0%} wrong"
        warnings = advice.about_learning(
            [row.label for row in read],
            [row.text or "" for row in read],
            scores,
            kept_start=state.best.step == 0,
            memorised=memorised,
            stronger_base=run.network.encoder.stronger_base(spec.architecture.options),
            are_classes=not spec.reads_text,
        )
    is_poor = bool(error and warnings)
    if is_poor and state.ended_by == "collapse":
        remedy = "Train again with `--set precision=float32`, or with a lower `learning_rate`."
        return Verdict([f"The run learned little ({figure}), since it kept collapsing. {remedy}"], remedy)

    has_few_steps = state.step < _FEW_STEPS
    is_timed = run.plan.settings.time is not None and state.step != run.plan.settings.steps and state.ended_by != "goal"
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


def _error_on_whole(whole: WholeScores) -> tuple[float, str]:
    if whole.pages:
        return whole.pages.cer, f"page CER {whole.pages.cer:.0%}"
    rates = whole.end_to_end or whole.finding
    assert rates
    return 1 - rates.f1, f"F1 {rates.f1:.0%}"


def _about_whole(error: float, figure: str, kept_start: bool) -> list[str]:
    if error >= _USELESS_ON_WHOLE:
        kept = " The starting model was kept." if kept_start else ""
        return [
            f"Validation did not improve to a useful level ({figure}).{kept} "
            "Check in report.html that the boxes and texts belong to their images, and give it longer with --time."
        ]
    if kept_start:
        remedy = " Try more images, a longer --time, or a lower learning_rate." if error else ""
        return [f"Validation did not improve on the starting model, so the starting model was kept.{remedy}"]
    return []
