"""The first part of a run, which goes one way: from the request to the data, to a plan, and to a folder to run in.

All that can be refused comes before anything is written.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch

from glyphsmith.core.console import showing_messages
from glyphsmith.core.files import PathLike
from glyphsmith.core.messages import RefusedError, log
from glyphsmith.core.model_names import FROM_NOTHING, MINI
from glyphsmith.core.settings.config import CLASSIFIER, config_text, given, load_settings, with_recipe
from glyphsmith.core.settings.schema import Role, Settings, keys_with
from glyphsmith.data.dataset import opened_for_training
from glyphsmith.data.splitting import Split
from glyphsmith.data.unlabelled import list_unlabelled
from glyphsmith.document.page import Problem
from glyphsmith.evaluation.results import Summary
from glyphsmith.evaluation.survey import Survey
from glyphsmith.modelfile.metadata import MODEL_FILE
from glyphsmith.training.engine.devices import choose_device
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.bases import Base, is_path, load_base, with_detector_of
from glyphsmith.training.runs.checkpointing import Resumed
from glyphsmith.training.runs.identity import Identity, as_stored, with_absolute_paths
from glyphsmith.training.runs.request import TrainRequest
from glyphsmith.training.runs.run_data import (
    RunData,
    load_data,
    read_training_sets,
    with_enough_held_out,
    with_tightening,
)
from glyphsmith.training.runs.run_folder import RunFolder
from glyphsmith.training.runs.setting_up import Setup, set_up
from glyphsmith.training.runs.tensorboard import Events
from glyphsmith.training.tasks.plan import Plan

# After a restart, the last leader may still be ending on another machine.
_LOCK_SECONDS_UNDER_TORCHRUN = 45


@dataclass(frozen=True)
class Run(Setup):
    """Training that is kept in a `folder`. Only the leader touches that, and has `events`."""

    folder: RunFolder
    survey: Survey
    # The survey's, and all that are left out.
    problems: list[Problem]
    identity: Identity
    resumed: Resumed | None
    events: Events | None = None

    @cached_property
    def data(self) -> RunData:
        return RunData(self.plan.settings, self.plan.spec, self.split)


@contextmanager
def prepare(request: TrainRequest, team: Team) -> Iterator[Run | Summary]:
    """The summary if the run has finished before. The leader holds the folder's lock until the block ends."""
    folder = RunFolder(request.out)
    is_restart = request.resume and team.size > 1 and not request.starts_processes
    patience = _LOCK_SECONDS_UNDER_TORCHRUN if is_restart else 0
    with ExitStack() as stack:
        stack.enter_context(showing_messages(request.progress, is_silent=not team.is_leader))
        # The seed must not leak into the caller's own use of torch.
        stack.enter_context(torch.random.fork_rng(devices=[]))
        # A folder is made only once nothing is left to refuse, and one that exists must not change meanwhile.
        holds_run = team.is_leader and bool(folder.outputs.files())
        if holds_run:
            stack.enter_context(folder.locked(patience))
        run = _run_for(request, folder, team)
        summary, *_ = team.gather(_summary_if_finished(run) if team.is_leader else None, Summary | None)
        if summary or not team.is_leader:
            yield summary or run
            return
        if not holds_run:
            stack.enter_context(folder.locked(patience))
            folder.check_free(request.overwrite)
        folder.claim(run.split.set_names, _inputs(run), not run.resumed, run.split.lacks_boxes)
        folder.start(config_text(with_absolute_paths(run.plan.settings)), request.config, not run.resumed)
        stack.enter_context(folder.keeping_log())
        first_step = run.resumed.state.step if run.resumed else 0
        events = stack.enter_context(closing(Events(folder, run.network, run.plan.settings, first_step)))
        yield replace(run, plan=_with_exported_constraint(run, request), events=events)


def _run_for(request: TrainRequest, folder: RunFolder, team: Team) -> Run:
    resumed = Resumed.newest(folder, team) if request.resume else None
    if resumed:
        wanted, asked = resumed.identity.continued(request.settings), resumed.identity.asked_with(request.settings)
    else:
        first = _first_settings(request, folder)
        wanted, asked = with_recipe(first), as_stored(first)
    device = choose_device(wanted.device, wanted.precision, team)

    datasets = read_training_sets(wanted)
    settings, base = (wanted, None) if resumed else choose_start(wanted, [dataset.format for dataset in datasets])
    datasets = opened_for_training(datasets, settings.split_pages, settings.keep_together)
    if not resumed:
        settings = with_tightening(with_enough_held_out(settings, datasets), datasets, base)
    split, survey, problems = load_data(settings, datasets)
    unlabelled = list_unlabelled(settings.unlabelled)

    setup = set_up(settings, replace(split, unlabelled=unlabelled), base, device, team, resumed)
    _refuse_empty_share(settings, setup.split)
    identity = Identity.of(asked, setup.plan.settings, setup.split)
    if resumed:
        resumed.identity.refuse_other_data(identity, any(page.copy_key for page in setup.split.pages))
    identity.refuse_disagreement(team)
    problems += setup.left_out
    return Run(**vars(setup), folder=folder, survey=survey, problems=problems, identity=identity, resumed=resumed)


def _refuse_empty_share(settings: Settings, split: Split) -> None:
    if settings.shares and (emptied := set(range(len(settings.data))) - {crop.source for crop in split.train_crops}):
        raise RefusedError(
            f"All of {settings.data[min(emptied)]} was held out for validation or left out, so it cannot have a share. "
            "Add samples to it, or name the validation data with --valid."
        )


def _first_settings(request: TrainRequest, folder: RunFolder) -> Settings:
    """A run that was killed before its first checkpoint starts again from its config.yaml."""
    if request.settings.data:
        return request.settings
    if not folder.config.is_file():
        raise RefusedError(f"There is no run in {folder.path} to resume, and no data to start one with. Name the data.")
    return load_settings(folder.config, dict.fromkeys(keys_with(Role.HARDWARE)) | given(request.settings))


def choose_start(settings: Settings, formats: list[str]) -> tuple[Settings, Base | None]:
    """The recipe and the base that data in these formats calls for."""
    if set(formats) == {"classes"} and not settings.recipe and not settings.base:
        log.info("A folder for each class means --recipe classifier. To read their names as text, give --base.")
        settings = with_recipe(settings.model_copy(update={"recipe": CLASSIFIER}))
    name = settings.base or (FROM_NOTHING if settings.recipe else MINI)
    settings, base = settings.model_copy(update={"base": name}), load_base(name)
    # A class that was held out whole could never be learned.
    if settings.recipe == CLASSIFIER or (base and not settings.recipe and not base.network.spec.reads_text):
        settings = settings.model_copy(update={"keep_together": given(settings).get("keep_together", "copies")})
    if settings.locator_base:
        base = with_detector_of(base, settings.locator_base)
    # An earlier run keeps its preprocessing. This part of it is needed before any size is measured.
    if base and settings.turn is None and not (settings.recipe or settings.whole):
        settings = settings.model_copy(update={"turn": base.network.spec.preprocessing.turn})
    return settings, base


def _summary_if_finished(run: Run) -> Summary | None:
    if not run.resumed or not run.resumed.state.ended_by or run.resumed.is_extended_by(run.plan.settings):
        return None
    summary = run.folder.stored_summary()
    if not (summary and run.folder.model.is_file()):
        return None
    log.info("This run has finished. To train it further, give a larger --time or --steps.")
    return summary.model_copy(update={"model": run.folder.model})


def _with_exported_constraint(run: Run, request: TrainRequest) -> Plan:
    """A constraint that `export` has put in model.onnx stays, unless this command gives another."""
    is_kept = run.resumed and given(request.settings).keys().isdisjoint(keys_with(Role.CONSTRAINT))
    stored = run.folder.stored_model() if is_kept else None
    return replace(run.plan, constraint=stored.spec.constraint) if stored and stored.spec.constraint else run.plan


def _inputs(run: Run) -> Iterator[PathLike]:
    settings = run.plan.settings
    yield from filter(None, (settings.lexicon, settings.charset, settings.synth_words, settings.synth_text))
    if not run.resumed and settings.base and is_path(settings.base):
        yield from (settings.base, Path(settings.base, MODEL_FILE))
    if not run.resumed and settings.locator_base:
        yield from (settings.locator_base, settings.locator_base / MODEL_FILE)
    yield from (*settings.data, *settings.valid, *settings.train_only)
    yield from run.split.files()
