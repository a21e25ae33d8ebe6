"""The end of a run: scoring the exported file, and writing what is said about it."""

from collections import defaultdict
from itertools import count as counting
from pathlib import Path

from glyphsmith.data.sample import Row
from glyphsmith.errors import RefusedError
from glyphsmith.files import write_whole
from glyphsmith.messages import count, log
from glyphsmith.reading.constraints import guide_for
from glyphsmith.reading.model import Model
from glyphsmith.reading.spec import Constraint, ModelSpec
from glyphsmith.reports import advice
from glyphsmith.reports.acceptance import acceptance
from glyphsmith.reports.page import render_report
from glyphsmith.reports.predictions import Prediction, predict, write_predictions
from glyphsmith.reports.summary import SetResult, Summary
from glyphsmith.settings.schema import FROM_NOTHING
from glyphsmith.text.metrics import Scores, score
from glyphsmith.text.shapes import shared_pattern
from glyphsmith.training.state import State
from glyphsmith.training.team import Team
from glyphsmith.workflows.preparing import Setup
from glyphsmith.workflows.run_folder import RunFolder

# A training loss for each character below this means that the training crops are read almost without fault.
_MEMORISED_LOSS = 0.3


def finish(setup: Setup, state: State, steps_per_epoch: int, folder: RunFolder, team: Team, said: list[str]) -> Summary:
    """`said` are the warnings that the run began with."""
    plan, split, model = setup.plan, setup.split, Model(folder.model)
    rows: dict[str, list[Row]] = defaultdict(list)
    for item in split.valid:
        rows[split.set_of(item)].append(item.sample)
    for name, problem in split.lost:
        rows[name].append(problem)
    by_set = {name: predict(model, name, own, plan.protocol)[0] for name, own in rows.items()}
    for name, own in by_set.items():
        write_predictions(folder.results(name), own)
    predicted = [row for own in by_set.values() for row in own]

    def scores_of(predictions: list[Prediction]) -> Scores:
        return score(((row.label, row.text) for row in predictions), plan.protocol)

    after = scores_of(predicted)
    warnings = _warnings(setup, state, predicted, after)
    for warning in warnings:
        log.warning("%s", warning)
    is_text = plan.spec.output != "class"
    pattern = _usable(shared_pattern([item.sample.label for item in split.measured]), model.spec) if is_text else None
    summary = Summary(
        model=folder.model,
        base=plan.settings.base or FROM_NOTHING,
        device=plan.device.describe(),
        train_samples=len(split.train),
        before=state.start.scores,
        after=after,
        steps=state.step,
        best_step=state.best.step,
        epochs=round(state.step / steps_per_epoch, 2),
        seconds=round(state.seconds, 2),
        warnings=warnings + said,
        rollbacks=state.rollbacks,
        problems=[*setup.problems, *state.problems],
        validation_files=[item.sample.name for item in split.valid],
        history=state.history,
        network=plan.spec.architecture.name,
        parameters=sum(weight.numel() for weight in setup.network.parameters()),
        processes=team.size,
        protocol=plan.protocol.name,
        ended_by=state.ended_by or "budget",
        sets=[
            SetResult(name=name, after=scores_of(by_set[name]), best=best.scores, best_step=best.step)
            for name, best in state.set_bests.items()
        ],
        exported_as=plan.settings.export_as and _export_as(plan.settings.export_as, folder.model, after),
        left_new=state.left_new,
        acceptance=acceptance(predicted),
        suggested_pattern=pattern,
        next_steps=advice.next_steps(predicted, plan.protocol, model.spec, pattern, state.step / steps_per_epoch),
    )
    pairs = list(zip((row for own in rows.values() for row in own), predicted, strict=True))
    write_whole(folder.report, render_report(model, pairs, plan.protocol, summary.problems, summary))
    write_whole(folder.summary, summary.model_dump_json(indent=2) + "\n")
    return summary


def _usable(pattern: str | None, spec: ModelSpec) -> str | None:
    try:
        guide_for(spec.model_copy(update={"constraint": Constraint(pattern=pattern)}))
    except RefusedError:
        return None
    return pattern


def _warnings(setup: Setup, state: State, predicted: list[Prediction], after: Scores) -> list[str]:
    settings, last_loss = setup.plan.settings, state.history[-1].train_loss
    warnings = advice.about_validation(len(predicted), setup.split.shared)
    if state.step:
        warnings += advice.about_learning(
            [row.label for row in predicted],
            [row.text or "" for row in predicted],
            after,
            kept_start=state.best.step == 0,
            memorised=last_loss is not None and last_loss < _MEMORISED_LOSS,
            stronger_base=advice.stronger_base(setup.plan.spec),
            are_classes=setup.plan.protocol.whole,
        )
    if state.ended_by != "goal" and (settings.stop_accuracy, settings.stop_epochs, settings.stop_loss) != (None,) * 3:
        warnings.append(
            "The run ended before it met its `stop_` settings. To go on, give --resume and a larger budget."
        )
    if state.problems:
        warnings.append(f"Left out {count(len(state.problems), 'more row')} as training met them.")
    return warnings


def _export_as(pattern: Path, model: Path, scores: Scores) -> Path:
    """A copy under the user's name for it, which never replaces another file."""
    content = model.read_bytes()
    wanted = pattern.with_name(pattern.name.replace("{accuracy}", str(int(scores.accuracy * 10_000 + 1e-6))))
    names = (wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted for number in counting(1))
    target = next(name for name in names if not name.exists() or (name.is_file() and name.read_bytes() == content))
    write_whole(target, content)
    return target
