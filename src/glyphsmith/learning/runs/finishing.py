"""The end of a run: scoring the exported file, and writing what is said about it."""

from itertools import count as counting
from pathlib import Path

from glyphsmith.core.files import write_whole
from glyphsmith.core.messages import count, log
from glyphsmith.core.settings.schema import FROM_NOTHING
from glyphsmith.evaluation.predictions import Prediction
from glyphsmith.evaluation.summary import SetResult, Summary
from glyphsmith.learning.engine.state import State
from glyphsmith.learning.engine.team import Team
from glyphsmith.learning.runs.preparing import Setup
from glyphsmith.learning.runs.run_folder import RunFolder
from glyphsmith.learning.runs.scoring import Scoring
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.report import advice
from glyphsmith.text.alphabet import trimmed
from glyphsmith.text.metrics import Scores, score

# A training loss for each character below this means that the training crops are read almost without fault.
_MEMORISED_LOSS = 0.3


def finish(setup: Setup, state: State, steps_per_epoch: int, folder: RunFolder, team: Team, said: list[str]) -> Summary:
    """`said` are the warnings that the run began with."""
    plan, split = setup.plan, setup.split
    scoring = Scoring.of(ModelFile(folder.model), split, plan.protocol)
    scored = scoring.summary_fields(setup.causes, state.step / steps_per_epoch)
    warnings = _warnings(setup, state, scoring.predicted())
    for warning in warnings:
        log.warning("%s", warning)
    summary = Summary(
        **scored,
        model=folder.model,
        base=plan.settings.base or FROM_NOTHING,
        device=plan.device.describe(),
        train_samples=len(split.train),
        before=state.start.scores,
        steps=state.step,
        best_step=state.best.step,
        epochs=round(state.step / steps_per_epoch, 2),
        seconds=round(state.seconds, 2),
        warnings=warnings + said + [cause.advice for cause in advice.borne_out(setup.causes, scoring.predicted())],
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
            SetResult(name=name, after=scoring.scores(name), best=best.scores, best_step=best.step)
            for name, best in state.set_bests.items()
        ],
        exported_as=plan.settings.export_as and _export_as(plan.settings.export_as, folder.model, scored["after"]),
        left_new=state.left_new,
    )
    scoring.write(folder, summary)
    return summary


def _warnings(setup: Setup, state: State, predicted: list[Prediction]) -> list[str]:
    settings, last_loss = setup.plan.settings, state.history[-1].train_loss
    warnings = advice.about_validation(len(predicted), setup.split.shared)
    # Rows that could not be read, and data that no model could learn, say nothing about the learning.
    read = [row for row in predicted if row.text is not None]
    if state.step and read and not any(cause.spoils_all for cause in advice.borne_out(setup.causes, predicted)):
        warnings += advice.about_learning(
            [row.label for row in read],
            [row.text or "" for row in read],
            score(((trimmed(row.label), trimmed(row.text or "")) for row in read), setup.plan.protocol),
            kept_start=state.best.step == 0,
            memorised=last_loss is not None and last_loss < _MEMORISED_LOSS,
            stronger_base=setup.network.encoder.stronger_base(setup.plan.spec.architecture.options),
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
    free = (name for name in names if not name.is_symlink())
    target = next(name for name in free if not name.exists() or (name.is_file() and name.read_bytes() == content))
    if not target.exists():
        write_whole(target, content)
    return target
