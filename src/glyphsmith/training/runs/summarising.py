"""The summary of a run that has ended, with its warnings: whether it learned little and why, and what to distrust."""

from collections.abc import Sequence
from itertools import count as counting
from pathlib import Path
from typing import Any

from glyphsmith.core.files import write_whole
from glyphsmith.core.messages import RefusedError, count, duration, log
from glyphsmith.core.model_names import FROM_NOTHING
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation import advice
from glyphsmith.evaluation.acceptance import acceptance
from glyphsmith.evaluation.results import AlignmentSummary, PseudoLabelSummary, Summary, ValidationSetScores
from glyphsmith.evaluation.scoring import Scoring, score_model
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import Constraint, ModelSpec
from glyphsmith.pipeline.decoding.constraints import guide_for
from glyphsmith.text.alphabet import trimmed
from glyphsmith.text.checks import shared_check
from glyphsmith.text.generalising import shared_pattern
from glyphsmith.text.metrics import Scores, score
from glyphsmith.training.runs.fitting import Fitted
from glyphsmith.training.runs.preparing import Run
from glyphsmith.training.runs.run_data import RunData

# Below the first, the 95% interval of an exact match near 90% is wider than about 12 points.
_SMALL_VALIDATION, _TINY_VALIDATION = 100, 20
# A training loss for each character below this means that the training crops are read almost without fault.
_MEMORISED_LOSS = 0.3
# With less of either, a poor result says nothing about the data.
_FEW_STEPS, _FEW_EPOCHS = 100, 2
# Readings worse than this are of no use, even if they beat a guess.
_USELESS_CER, _USELESS_ON_WHOLE = 0.6, 0.5
_WEAK_CER = 0.1


def score_run(model: ModelFile, data: RunData) -> Scoring:
    """On each of its validation sets."""
    sets: dict[str, list[Page | Problem]] = {name: [] for name in data.split.set_names}
    for page in data.split.valid_pages:
        sets[data.split.set_of(page)].append(page)
    for name, problem in data.split.lost:
        sets[name].append(problem)
    return score_model(model, sets.items(), data.protocol)


def scored_fields(scoring: Scoring, data: RunData, epochs: float) -> dict[str, Any]:
    """The fields of a summary that follow from the model file."""
    pattern = _suggested_pattern(data.split, scoring.model.spec)
    check = shared_check(data.split.labels(with_valid=True)) if scoring.model.spec.reads_text else None
    causes = advice.root_causes(scoring, lambda: data.causes)
    # Nothing can be vouched for by images that were trained on.
    trained = {page.digest for page in data.split.train_pages}
    seen = {page.name for page in data.split.valid_pages if page.digest in trained}
    return {
        "after": scoring.scores(),
        "whole": scoring.whole,
        "acceptance": acceptance(scoring.coverages(without=seen)[0]),
        "suggested_pattern": pattern,
        "suggested_check": check,
        "next_steps": advice.next_steps(scoring, causes, pattern, epochs, check),
    }


def _suggested_pattern(split: Split, spec: ModelSpec) -> str | None:
    pattern = shared_pattern([crop.text for crop in split.measured]) if spec.reads_text else None
    try:
        guide_for(spec.model_copy(update={"constraint": Constraint(pattern=pattern)}))
    except RefusedError:
        return None
    return pattern


def summarise(run: Run, fitted: Fitted, scoring: Scoring) -> Summary:
    plan, split, state, history = run.plan, run.split, fitted.state, run.history
    scored = scored_fields(scoring, run.data, fitted.epochs)
    causes = advice.borne_out(run.data.causes, scoring)
    # Data that no model could learn says nothing about the learning.
    spoilt = [cause.advice for cause in causes if cause.spoils_all]
    verdict, remedy = (spoilt, None) if spoilt else _verdict_on(run, fitted, scoring)
    if remedy:
        # Where no box has a text, the advice is about that, and still holds.
        scored["next_steps"] = [remedy, *([] if split.train_crops else scored["next_steps"])]
    warnings = verdict + _warnings(run, fitted)
    for warning in warnings:
        log.warning("%s", warning)
    return Summary(
        **scored,
        model=run.folder.model,
        base=plan.settings.base or FROM_NOTHING,
        device=plan.device.describe(),
        train_samples=len(split.train_crops),
        before=state.start.scores,
        steps=state.step,
        best_step=state.best.step,
        epochs=round(fitted.epochs, 2),
        seconds=round(state.seconds, 2),
        warnings=warnings + fitted.warnings + [cause.advice for cause in causes if not cause.spoils_all],
        is_undertrained=remedy is not None,
        rollbacks=state.rollbacks,
        problems=[*run.problems, *history.problems],
        validation_files=split.validation_files,
        history=history.points,
        network=plan.spec.architecture.name,
        parameters=sum(weight.numel() for weight in run.network.parameters()),
        processes=run.team.size,
        protocol=run.data.protocol.name,
        ended_by=state.ended_by or "budget",
        sets=[
            ValidationSetScores(name=name, after=scoring.scores(name), best=best.scores, best_step=best.step)
            for name, best in state.set_bests.items()
        ],
        exported_as=plan.settings.export_as and _export_as(plan.settings.export_as, run.folder.model, scored["after"]),
        left_new=history.left_new,
        found_boxes=AlignmentSummary.of(split) if split.aligned else None,
        unlabelled=_unlabelled_use(run, fitted),
    )


def _unlabelled_use(run: Run, fitted: Fitted) -> PseudoLabelSummary | None:
    unlabelled, rounds = run.split.unlabelled, run.history.self_training
    if not unlabelled.found:
        return None
    return PseudoLabelSummary(
        found=unlabelled.found,
        opened=min(rounds.opened, len(unlabelled.files)),
        unreadable=rounds.unreadable,
        copies=rounds.copies,
        taught=len(rounds.labels),
        is_in_model=rounds.first_step is not None and fitted.state.best.step > rounds.first_step,
    )


def _warnings(run: Run, fitted: Fitted) -> list[str]:
    warnings = _about_validation(run.split)
    if run.plan.settings.has_goal and fitted.state.ended_by != "goal":
        warnings.append(
            "The run ended before it met its `stop_` settings. To go on, give --resume and a larger budget."
        )
    if run.history.problems:
        warnings.append(f"Left out {count(len(run.history.problems), 'more row')} as training met them.")
    return warnings


def _about_validation(split: Split) -> list[str]:
    noun, samples, shared = "image", len(split.valid_pages), split.shared
    if split.by_page and not split.whole:
        # The lines of one page are alike.
        samples, shared = len({page.cut_from or page.digest for page in split.valid_pages}), 0
    elif not split.whole:
        noun, samples = "crop", samples + len(split.lost)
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
    if shared:
        notes.append(
            f"{shared:,} of the {count(samples, 'validation image')} were also trained on, "
            f"so the figure shows what the model remembers more than how it reads new {noun}s."
        )
    return notes


def _export_as(pattern: Path, model: Path, scores: Scores) -> Path:
    """A copy under the user's name for it, which never replaces another file."""
    content = model.read_bytes()
    wanted = pattern.with_name(pattern.name.replace("{accuracy}", str(int(scores.accuracy * 10_000 + 1e-6))))
    names = (wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted for number in counting(1))
    free = (name for name in names if not name.is_symlink())
    target = next(name for name in free if not name.exists() or (name.is_file() and name.read_bytes() == content))
    if not target.exists():
        write_whole(target, content)
    return target


def _verdict_on(run: Run, fitted: Fitted, scoring: Scoring) -> tuple[list[str], str | None]:
    """Warnings, and the remedy for a fault in the training itself, before which no advice on the data is of use."""
    state, settings, last_loss = fitted.state, run.plan.settings, run.history.points[-1].train_loss
    # Rows that could not be read say nothing about the learning.
    if not (state.step and (scoring.usable or scoring.whole)):
        return [], None
    memorised = last_loss is not None and last_loss < _MEMORISED_LOSS
    stronger_base = run.network.encoder.stronger_base
    error, figure = _main_error(scoring)
    warnings = about_learning(scoring, kept_start=not state.best.step, memorised=memorised, stronger_base=stronger_base)
    is_poor = bool(error and warnings)
    if is_poor and state.ended_by == "collapse":
        remedy = "Train again with `--set precision=float32`, or with a lower `learning_rate`."
        return [f"The run learned little ({figure}), since it kept collapsing. {remedy}"], remedy

    has_few_steps = state.step < _FEW_STEPS
    is_timed = settings.time is not None and state.step != settings.steps and state.ended_by != "goal"
    if not (is_poor or (error and is_timed and has_few_steps)):
        return warnings, None
    if not (has_few_steps or (fitted.epochs < _FEW_EPOCHS and not memorised)):
        return warnings, None
    made = f"it made only {count(state.step, 'step')}"
    remedy = "Train again with more `--steps`."
    if is_timed:
        made += f" in {duration(state.seconds)}"
        remedy = "If other programs kept the machine busy, train again without them. Otherwise allow more `--time`."
    if not has_few_steps:
        made += f", which is {fitted.epochs:.1f} passes over the data"
    return [f"The run learned little ({figure}), since {made}. {remedy}"], remedy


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
