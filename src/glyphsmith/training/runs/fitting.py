"""Fitting a network: in a run, with its display and its checkpoints; or in folds, to judge the labels themselves."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import torch

from glyphsmith.core.messages import RefusedError, count, duration, log
from glyphsmith.core.settings.config import given
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split, folds_by_hash
from glyphsmith.evaluation.predictions import Prediction, boxes_with_texts, compare_pages
from glyphsmith.media.loading import Pixels
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.text.metrics import ScoringProtocol
from glyphsmith.training.engine.devices import choose_device, limited_memory
from glyphsmith.training.engine.loop import State, Trainer
from glyphsmith.training.engine.signals import Interruption
from glyphsmith.training.nets.bases import Base
from glyphsmith.training.nets.network import Network
from glyphsmith.training.runs.checkpointing import Checkpointer
from glyphsmith.training.runs.preparing import Run
from glyphsmith.training.runs.progress import ProgressDisplay, log_overview
from glyphsmith.training.runs.setting_up import set_up
from glyphsmith.training.tasks.recognition.crops import Crops
from glyphsmith.training.tasks.task import ModelTask
from glyphsmith.training.tasks.validation import as_model, predict_crops

HOW_TO_RESUME = "To go on, give the same command with --resume."
_PROBES = 16
# With more folds each model sees more labels, but for less time.
_FOLDS = 3
_SECONDS_FOR_CROPS, _SECONDS_FOR_WHOLE_IMAGES = 120, 360
# A fold's model only needs to be seen to learn, so little of its time goes on validation.
_VALIDATED_CROPS, _VALIDATED_IMAGES = 40, 4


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
        watchers = [history, display]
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


def _probes(valid: Crops) -> Sequence[Pixels]:
    """From the narrowest to the widest."""
    if not valid:
        return []
    by_width = np.argsort(valid.widths, kind="stable")
    return [valid[int(by_width[rank])] for rank in np.unique(np.linspace(0, len(valid) - 1, _PROBES).astype(int))]


def cross_validate(split: Split, settings: Settings, base: Base | None) -> tuple[list[Prediction], ScoringProtocol]:
    """For the training pages, with how to compare readings and labels. A crop's label, and a box's, has its `loss`."""
    if split.whole and not any(page.texts for page in split.train_pages):
        raise RefusedError("No box has a text, so there is no label to judge. Add texts.")
    settings = _for_one_fold(settings, _SECONDS_FOR_WHOLE_IMAGES if split.whole else _SECONDS_FOR_CROPS)
    folds = folds_by_hash(split.train_pages, _FOLDS, by_page=settings.split_pages, keep_together=settings.keep_together)
    predictions: list[Prediction] = []
    with torch.random.fork_rng(devices=[]):
        for number, fold in enumerate(folds, 1):
            log.info("Model %d of %d, which is to judge %s.", number, len(folds), count(len(fold), "image"))
            others = [page for other in folds if other is not fold for page in other]
            watched = split.subset(others, fold[:_VALIDATED_IMAGES] if split.whole else fold)
            network, used = _fit_fold(settings, watched, base)
            predictions += _predict(network, split.subset([], fold) if split.whole else used)
            for _, problem in used.lost:
                log.warning("%s", problem)
    return predictions, network.spec.protocol()


def _for_one_fold(settings: Settings, default_seconds: float) -> Settings:
    """The budget is for all the folds together."""
    seconds = default_seconds if settings.time is None and settings.steps is None else settings.time
    budget = {"time": seconds and seconds / _FOLDS, "steps": settings.steps and math.ceil(settings.steps / _FOLDS)}
    return settings.model_copy(update=budget | {"validations": given(settings).get("validations", 1)})


def _fit_fold(settings: Settings, split: Split, base: Base | None) -> tuple[Network, Split]:
    """With the split as the plan could use it."""
    setup = set_up(settings, split, base, choose_device(settings.device, settings.precision))
    plan, valid = setup.plan, setup.split.valid_crops
    watched = setup.split.with_crops(setup.split.train_crops, valid[:: len(valid) // _VALIDATED_CROPS + 1])
    task = ModelTask(setup.network, watched, plan, setup.team, setup.history)
    with closing(task), ProgressDisplay() as display:
        trainer = Trainer(task, plan.settings, plan.device, [display])
        trainer.begin(seconds_spent=setup.seconds_spent)
        trainer.run()
    # Choosing the best weights by the labels that are judged would let them sway their own judge.
    return trainer.last_network(), setup.split


def _predict(network: Network, fold: Split) -> Iterator[Prediction]:
    """A box is read where it is labelled. Texts without a box, and texts without a label, have to be detected."""
    protocol = network.spec.protocol()
    on_crops = iter(predict_crops(network, fold.valid_crops, protocol))
    if not fold.whole:
        yield from on_crops
        return
    for page, read in zip(fold.valid_pages, Pipeline.of(as_model(network)).run(fold.valid_pages), strict=True):
        yield from [replace(next(on_crops), page=page, labelled=box) for box in boxes_with_texts(page)]
        predictions = compare_pages(page, read, protocol).predictions
        yield from (row for row in predictions if not (row.labelled and row.labelled.points))
