"""The summary of a run that has ended, with its warnings."""

from itertools import count as counting
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import write_whole
from glyphsmith.core.messages import count, log
from glyphsmith.core.settings.schema import FROM_NOTHING
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation import advice
from glyphsmith.evaluation.acceptance import acceptance
from glyphsmith.evaluation.results import AlignmentSummary, PseudoLabelSummary, Summary, ValidationSetScores
from glyphsmith.evaluation.scoring import Scoring, score_model
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import Constraint, ModelSpec
from glyphsmith.pipeline.decoding.constraints import guide_for
from glyphsmith.text.generalising import shared_pattern
from glyphsmith.text.metrics import Scores
from glyphsmith.training.runs.fitting import Fitted
from glyphsmith.training.runs.preparing import Run
from glyphsmith.training.runs.run_data import RunData
from glyphsmith.training.runs.verdict import Verdict, verdict_on

# Below the first, the 95% interval of an exact match near 90% is wider than about 12 points.
_SMALL_VALIDATION, _TINY_VALIDATION = 100, 20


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
    # Nothing can be vouched for by images that were trained on.
    trained = {page.digest for page in data.split.train_pages}
    seen = {page.name for page in data.split.valid_pages if page.digest in trained}
    return {
        "after": scoring.scores(),
        "whole": scoring.whole,
        "acceptance": acceptance([row for row in scoring.predictions if row.file not in seen]),
        "suggested_pattern": pattern,
        "next_steps": advice.next_steps(scoring, advice.root_causes(scoring, lambda: data.causes), pattern, epochs),
    }


def _suggested_pattern(split: Split, spec: ModelSpec) -> str | None:
    pattern = shared_pattern([crop.text for crop in split.measured]) if spec.reads_text else None
    try:
        guide_for(spec.model_copy(update={"constraint": Constraint(pattern=pattern)}))
    except RefusedError:
        return None
    return pattern


def summarise(run: Run, fitted: Fitted, scoring: Scoring) -> Summary:
    plan, split, state, history = run.plan, run.data.split, fitted.state, fitted.history
    scored = scored_fields(scoring, run.data, fitted.epochs)
    causes = advice.borne_out(run.data.causes, scoring)
    # Data that no model could learn says nothing about the learning.
    spoilt = [cause.advice for cause in causes if cause.spoils_all]
    verdict = Verdict(spoilt) if spoilt else verdict_on(run, fitted, scoring)
    if verdict.remedy:
        # Where no box has a text, the advice is about that, and still holds.
        scored["next_steps"] = [verdict.remedy, *([] if split.train_crops else scored["next_steps"])]
    warnings = verdict.warnings + _warnings(run, fitted)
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
        is_undertrained=verdict.remedy is not None,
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
    unlabelled, rounds = run.data.split.unlabelled, fitted.history.self_training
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
    warnings = _about_validation(run.data.split)
    if run.plan.settings.has_goal and fitted.state.ended_by != "goal":
        warnings.append(
            "The run ended before it met its `stop_` settings. To go on, give --resume and a larger budget."
        )
    if fitted.history.problems:
        warnings.append(f"Left out {count(len(fitted.history.problems), 'more row')} as training met them.")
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
