"""The second part of a run: the training loop, with its display, its records and its checkpoints."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from glyphsmith.core.messages import duration, log
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.evaluation.results import ValidationPoint
from glyphsmith.media.loading import Pixels
from glyphsmith.training.engine.devices import choose_device, limited_memory
from glyphsmith.training.engine.loop import State, Trainer, Watcher
from glyphsmith.training.engine.signals import Interruption
from glyphsmith.training.engine.task import Validation
from glyphsmith.training.nets.bases import Base
from glyphsmith.training.nets.network import Network
from glyphsmith.training.runs.checkpointing import Checkpointer
from glyphsmith.training.runs.preparing import Run, set_up
from glyphsmith.training.runs.progress import ProgressDisplay, log_overview
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.crops import Crops
from glyphsmith.training.tasks.task import History, ModelTask

HOW_TO_RESUME = "To go on, give the same command with --resume."
_PROBES = 16


@dataclass(frozen=True)
class Fitted:
    """`probes` are real crops to check an export with. `warnings` are those that the run began with."""

    best: Network
    state: State
    epochs: float
    probes: Sequence[Pixels]
    warnings: list[str]


def fit(run: Run, interruption: Interruption) -> Fitted:
    """Train until the run ends or is interrupted."""
    plan, resumed, history = run.plan, run.resumed, run.history
    warnings = log_overview(run)
    with (
        limited_memory(plan.device, plan.settings.gpu_memory),
        closing(ModelTask(run.network, run.split, plan, run.team, history)) as task,
        ProgressDisplay() as display,
    ):
        probes = _probes(task.validator.crops or Crops(run.split.train_crops, plan.spec.preprocessing))
        watchers = [_Recorder(history), display]
        if run.events:
            watchers += [run.events, Checkpointer(run.folder, plan, run.identity, history, probes)]
        try:
            trainer = Trainer(task, plan.settings, plan.device, watchers, run.team)
            if resumed:
                state, is_extended = resumed.state, resumed.is_extended_by(plan.settings)
                if is_extended:
                    history.self_training.done = history.alignment.done = 0
                anew = " Its schedule starts anew over the rest of the budget." if is_extended else ""
                log.info("Resuming at step %s, after %s.%s", f"{state.step:,}", duration(state.seconds), anew)
                trainer.resume(state, resumed.tensors, is_extended)
                resumed.tensors.clear()
            else:
                trainer.begin(seconds_spent=run.seconds_spent)
            trainer.run(interruption)
        except BaseException:
            if run.team.is_leader and run.folder.step_checkpoints():
                log.warning(
                    "The last checkpoint is whole. %s `glyphsmith export` writes its best model.", HOW_TO_RESUME
                )
            raise
    state = trainer.state
    return Fitted(trainer.best_network(), state, state.step / task.steps_per_epoch, probes, warnings)


def train_network(
    settings: Settings, split: Split, base: Base | None, most_validated: int
) -> tuple[Network, Plan, Split]:
    """Without a folder, and looking at about so many validation crops. The split is as the plan could use it.

    These are the last weights: choosing the best would let the validation labels sway their own judge.
    """
    setup = set_up(settings, split, base, choose_device(settings.device, settings.precision))
    plan, valid = setup.plan, setup.split.valid_crops
    watched = setup.split.with_crops(setup.split.train_crops, valid[:: len(valid) // most_validated + 1])
    task = ModelTask(setup.network, watched, plan, setup.team, setup.history)
    with closing(task), ProgressDisplay() as display:
        trainer = Trainer(task, plan.settings, plan.device, [display])
        trainer.begin(seconds_spent=setup.seconds_spent)
        trainer.run()
    return trainer.last_network(), plan, setup.split


class _Recorder(Watcher):
    def __init__(self, history: History) -> None:
        self._history = history

    def validated(self, state: State, validation: Validation) -> None:
        point = ValidationPoint(
            step=state.step,
            seconds=round(state.seconds, 2),
            learning_rate=state.rate,
            train_loss=state.train_loss,
            valid_loss=validation.pooled.loss if validation.has_loss else None,
            cer=validation.pooled.error,
            accuracy=validation.pooled.accuracy,
            sets={name: result.accuracy for name, result in validation.sets.items()},
        )
        self._history.points.append(point)


def _probes(valid: Crops) -> Sequence[Pixels]:
    """From the narrowest to the widest."""
    if not valid:
        return []
    by_width = np.argsort(valid.widths, kind="stable")
    return [valid[int(by_width[rank])] for rank in np.unique(np.linspace(0, len(valid) - 1, _PROBES).astype(int))]
