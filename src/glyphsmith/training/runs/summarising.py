"""The summary of a run that has ended, with its warnings."""

from itertools import count as counting
from pathlib import Path

from glyphsmith.core.files import write_whole
from glyphsmith.core.messages import count, log
from glyphsmith.core.settings.schema import FROM_NOTHING
from glyphsmith.evaluation.summary import FoundBoxesUse, SetResult, Summary, UnlabelledUse
from glyphsmith.report import advice
from glyphsmith.text.metrics import Scores
from glyphsmith.training.runs.fitting import Fitted
from glyphsmith.training.runs.preparing import Run
from glyphsmith.training.runs.publishing import Scoring
from glyphsmith.training.runs.verdict import Verdict, verdict_on


def summarise(run: Run, fitted: Fitted, scoring: Scoring) -> Summary:
    plan, split, state, history = run.plan, run.data.split, fitted.state, fitted.history
    scored = scoring.summary_fields(fitted.epochs)
    causes = advice.borne_out(run.data.causes, scoring.predicted)
    # Data that no model could learn says nothing about the learning.
    spoilt = [cause.advice for cause in causes if cause.spoils_all]
    verdict = Verdict(spoilt) if spoilt else verdict_on(run, fitted, scoring.predicted, scored.get("whole"))
    if verdict.remedy:
        # Where no box has a text, the advice is about that, and still holds.
        scored["next_steps"] = [verdict.remedy, *([] if split.train else scored["next_steps"])]
    warnings = verdict.warnings + _warnings(run, fitted)
    for warning in warnings:
        log.warning("%s", warning)
    return Summary(
        **scored,
        model=run.folder.model,
        base=plan.settings.base or FROM_NOTHING,
        device=plan.device.describe(),
        train_samples=len(split.train),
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
            SetResult(name=name, after=scoring.scores(name), best=best.scores, best_step=best.step)
            for name, best in state.set_bests.items()
        ],
        exported_as=plan.settings.export_as and _export_as(plan.settings.export_as, run.folder.model, scored["after"]),
        left_new=history.left_new,
        found_boxes=FoundBoxesUse.of(split.images) if split.images and split.images.found else None,
        unlabelled=_unlabelled_use(run, fitted),
    )


def _unlabelled_use(run: Run, fitted: Fitted) -> UnlabelledUse | None:
    unlabelled, rounds = run.data.split.unlabelled, fitted.history.rounds
    if not unlabelled.found:
        return None
    return UnlabelledUse(
        found=unlabelled.found,
        opened=min(rounds.opened, len(unlabelled.files)),
        unreadable=rounds.unreadable,
        copies=rounds.copies,
        taught=len(rounds.labels),
        is_in_model=rounds.first_step is not None and fitted.state.best.step > rounds.first_step,
    )


def _warnings(run: Run, fitted: Fitted) -> list[str]:
    state, split = fitted.state, run.data.split
    if split.images:
        warnings = advice.about_validation(len(split.images.valid), split.shared, "image")
    elif split.by_page:
        # The lines of one page are alike.
        pages = {item.cut_from or item.digest for item in split.valid}
        warnings = advice.about_validation(len(pages), 0, "image")
    else:
        warnings = advice.about_validation(len(split.valid) + len(split.lost), split.shared, "crop")
    if run.plan.settings.has_goal and state.ended_by != "goal":
        warnings.append(
            "The run ended before it met its `stop_` settings. To go on, give --resume and a larger budget."
        )
    if fitted.history.problems:
        warnings.append(f"Left out {count(len(fitted.history.problems), 'more row')} as training met them.")
    return warnings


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
