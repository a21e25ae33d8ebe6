"""The first part of a run: all that can still be refused, and then taking over the run folder."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from rich.console import Console

from glyphsmith.annotate.rounds import with_found_boxes
from glyphsmith.core.console import showing_messages
from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike
from glyphsmith.core.messages import log
from glyphsmith.core.settings.config import config_text, given, load_settings
from glyphsmith.core.settings.recipes import CLASSIFIER, with_recipe
from glyphsmith.core.settings.schema import FROM_NOTHING, Role, Settings, keys_with
from glyphsmith.data.splitting import shares_codes
from glyphsmith.data.unlabelled import list_unlabelled
from glyphsmith.document.page import Problem
from glyphsmith.evaluation.summary import Summary
from glyphsmith.evaluation.survey import Survey
from glyphsmith.modelfile.metadata import MODEL_FILE
from glyphsmith.modelfile.opening import MINI
from glyphsmith.training.engine.devices import choose_device
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.bases import Base, is_path, load_base, with_detector_of
from glyphsmith.training.nets.network import Network
from glyphsmith.training.nets.transfer import Transfer
from glyphsmith.training.runs.checkpointing import History, Resumed, newest_whole
from glyphsmith.training.runs.identity import Identity, as_stored, with_absolute_paths
from glyphsmith.training.runs.request import TrainRequest
from glyphsmith.training.runs.run_data import RunData, load_data, refuse_empty_share, within_charsets
from glyphsmith.training.runs.run_folder import RunFolder
from glyphsmith.training.runs.tensorboard import Events
from glyphsmith.training.tasks.detection.alignment import Placing
from glyphsmith.training.tasks.detection.plan import MARGINS
from glyphsmith.training.tasks.plan import Plan, derive_plan
from glyphsmith.training.tasks.recognition.learnable import keep_learnable
from glyphsmith.training.tasks.recognition.task import starting_network

# After a restart, the last leader may still be ending on another machine.
_LOCK_SECONDS_UNDER_TORCHRUN = 45


@dataclass
class Run:
    """A run as one of its processes sees it. Only the leader touches the `folder`, and has `events`."""

    folder: RunFolder
    team: Team
    console: Console
    plan: Plan
    data: RunData
    survey: Survey
    problems: list[Problem]
    network: Network
    transfer: Transfer | None
    identity: Identity
    resumed: Resumed | None
    history: History
    # Of the budget, on finding the first boxes.
    seconds_spent: float
    events: Events | None = None
    # Set if the run had finished before, and nothing is left to do.
    summary: Summary | None = None


@contextmanager
def prepare(request: TrainRequest, team: Team) -> Iterator[Run]:
    """The leader holds the folder's lock until the block ends."""
    folder = RunFolder(request.out)
    is_restart = request.resume and team.size > 1 and not request.starts_processes
    patience = _LOCK_SECONDS_UNDER_TORCHRUN if is_restart else 0
    with ExitStack() as stack:
        console = stack.enter_context(showing_messages(request.progress, is_silent=not team.is_leader))
        # The seed must not leak into the caller's own use of torch.
        stack.enter_context(torch.random.fork_rng(devices=[]))
        # A folder is made only once nothing is left to refuse, and one that exists must not change meanwhile.
        holds_run = team.is_leader and bool(folder.outputs.files())
        if holds_run:
            stack.enter_context(folder.locked(patience))
        run = _plan_run(request, folder, team, console)
        run.summary = share_summary(_summary_if_finished(run) if team.is_leader else None, team)
        if team.is_leader and not run.summary:
            if not holds_run:
                stack.enter_context(folder.locked(patience))
                folder.check_free(request.overwrite)
            _take_over_folder(run, request)
            stack.enter_context(folder.keeping_log())
            first_step = run.resumed.state.step if run.resumed else 0
            run.events = stack.enter_context(closing(Events(folder, run.network, run.plan.settings, first_step)))
        yield run


def share_summary(summary: Summary | None, team: Team) -> Summary | None:
    """The leader's, in every process."""
    if team.size == 1:
        return summary
    shared = team.from_leader(summary.model_dump_json().encode() if summary else b"")
    return Summary.model_validate_json(shared) if shared else None


def _plan_run(request: TrainRequest, folder: RunFolder, team: Team, console: Console) -> Run:
    content = team.from_leader(newest_whole(folder) if team.is_leader and request.resume else b"")
    resumed = Resumed.from_bytes(content, folder.checkpoints) if content else None
    del content
    if resumed:
        settings, asked = resumed.identity.continued(request.settings), resumed.identity.asked_with(request.settings)
    else:
        first = _first_settings(request, folder)
        settings, asked = with_recipe(first), as_stored(first)
    device = choose_device(settings.device, settings.precision, team)
    split, survey, problems = load_data(settings)
    base = None
    if not resumed:
        was_split_by = settings.keep_together
        settings, base = choose_start(settings, [data.format for data in survey.sets[: len(settings.data)]])
        if settings.keep_together != was_split_by and not settings.valid and shares_codes(split.train + split.valid):
            split, survey, problems = load_data(settings)
    split = replace(split.turned(settings.turn), unlabelled=list_unlabelled(settings.unlabelled))
    history, started = resumed.history if resumed else History(), time.monotonic()
    if split.images:
        if not resumed:
            Placing(split.images, settings, team, history.placed).begin(base)
        split = within_charsets(with_found_boxes(split, history.placed.boxes, MARGINS), settings)[0]
    seconds_spent = time.monotonic() - started
    plan = derive_plan(settings, split, base, device, team, resumed.spec if resumed else None)
    split, unlearnable = keep_learnable(split, plan.spec)
    refuse_empty_share(settings, split)
    identity = Identity.of(asked, plan.settings, split)
    if resumed:
        resumed.identity.refuse_other_data(identity, any(item.copy_key for item in split.train + split.valid))
    identity.refuse_disagreement(team)
    network, transfer = starting_network(plan, base)
    data = RunData(plan.settings, plan.spec, split)
    if transfer and not resumed:
        history.left_new = transfer.left_new
    problems += unlearnable
    return Run(
        folder,
        team,
        console,
        plan,
        data,
        survey,
        problems,
        network,
        transfer,
        identity,
        resumed,
        history,
        seconds_spent,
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


def _take_over_folder(run: Run, request: TrainRequest) -> None:
    folder, is_new = run.folder, run.resumed is None
    images = run.data.split.images
    folder.claim(run.data.split.set_names, _inputs(run), is_new, bool(images and images.lacks_boxes))
    # A constraint that `export` has put in model.onnx stays, unless this command gives another.
    if not is_new and given(request.settings).keys().isdisjoint(keys_with(Role.CONSTRAINT)):
        stored = folder.stored_model()
        if stored and stored.spec.constraint:
            run.plan = replace(run.plan, constraint=stored.spec.constraint)
    folder.start(config_text(with_absolute_paths(run.plan.settings)), request.config, is_new)


def _inputs(run: Run) -> Iterator[PathLike]:
    settings = run.plan.settings
    yield from filter(None, (settings.lexicon, settings.charset, settings.synth_words, settings.synth_text))
    if not run.resumed and settings.base and is_path(settings.base):
        yield from (settings.base, Path(settings.base, MODEL_FILE))
    if not run.resumed and settings.locator_base:
        yield from (settings.locator_base, settings.locator_base / MODEL_FILE)
    yield from (*settings.data, *settings.valid, *settings.train_only)
    yield from run.data.split.files()
