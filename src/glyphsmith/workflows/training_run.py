"""A whole run, as each of its processes takes part in it. Only the leader touches the run folder."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

import numpy as np
import torch
from rich.console import Console

from glyphsmith.errors import RefusedError
from glyphsmith.exporting.graph import with_spec
from glyphsmith.exporting.parity import checked_model
from glyphsmith.files import write_whole
from glyphsmith.images.loading import Pixels
from glyphsmith.messages import duration, log
from glyphsmith.nets.checkpoint import Checkpoint
from glyphsmith.reading.model import Model
from glyphsmith.reports.summary import Summary
from glyphsmith.settings.config import config_text, given, load_settings
from glyphsmith.settings.schema import Settings
from glyphsmith.training.batches import Batches, Crops
from glyphsmith.training.devices import limited_memory
from glyphsmith.training.loop import Trainer
from glyphsmith.training.signals import InterruptedRunError, Interruption
from glyphsmith.training.team import Team
from glyphsmith.training.validation import Validator
from glyphsmith.training.watcher import Watcher
from glyphsmith.workflows.briefing import brief
from glyphsmith.workflows.display import Display, showing_messages
from glyphsmith.workflows.finishing import finish
from glyphsmith.workflows.identity import with_absolute_paths
from glyphsmith.workflows.preparing import Earlier, Setup, prepare
from glyphsmith.workflows.request import Request
from glyphsmith.workflows.run_folder import RunFolder
from glyphsmith.workflows.saving import Saver, newest_whole, step_checkpoints
from glyphsmith.workflows.tensorboard import Events
from glyphsmith.workflows.tuning import tuned_spec

_PROBES = 16
_GO_ON = "To go on, give the same command with --resume."
# After a restart, the last leader may still be ending on another machine.
_LOCK_SECONDS_IN_TEAM = 45


def run_training(request: Request, team: Team) -> Summary:
    folder = RunFolder(request.out)
    patience = _LOCK_SECONDS_IN_TEAM * (team.size > 1 and request.resume and not request.devices)
    # The seed must not leak into the caller's own use of torch.
    with (
        showing_messages(request.progress, not team.is_leader) as console,
        torch.random.fork_rng(devices=[]),
        ExitStack() as stack,
    ):
        # A folder is made only once nothing is left to refuse, and one that exists must not change meanwhile.
        if is_locked := team.is_leader and folder.config.exists():
            stack.enter_context(folder.locked(patience))
        content = team.from_leader(newest_whole(folder) if team.is_leader and request.resume else b"")
        earlier = Earlier.from_bytes(content, folder.checkpoints) if content else None
        del content
        setup = prepare(request.settings if earlier else _first_settings(request, folder), earlier, team)
        is_extended = earlier is not None and _is_extended(earlier, setup.plan.settings)
        summary = _finished(folder, earlier) if team.is_leader and earlier and not is_extended else None
        if not team.gather(summary is not None)[0]:
            if team.is_leader:
                if not is_locked:
                    stack.enter_context(folder.locked(patience))
                    folder.check_free(request.overwrite)
                folder.start(config_text(with_absolute_paths(setup.plan.settings)), is_new=earlier is None)
                stack.enter_context(folder.keeping_log())
            summary = _train(setup, earlier, is_extended, folder, team, console)
        shared = team.from_leader(summary.model_dump_json().encode() if summary and team.size > 1 else b"")
        return summary or Summary.model_validate_json(shared)


def _first_settings(request: Request, folder: RunFolder) -> Settings:
    if request.settings.data:
        return request.settings
    if not folder.config.is_file():
        raise RefusedError(f"There is no run in {folder.path} to resume, and no data to start one with. Name the data.")
    return load_settings(folder.config, given(request.settings))


def _is_extended(earlier: Earlier, settings: Settings) -> bool:
    has_room = earlier.state.ended_by == "goal" and earlier.state.progress < 1
    return earlier.identity.has_new_budget(settings) or (has_room and earlier.identity.has_new_goal(settings))


def _finished(folder: RunFolder, earlier: Earlier) -> Summary | None:
    """summary.json is written last, so a run that has it has everything."""
    if not (earlier.state.ended_by and folder.summary.is_file() and folder.model.is_file()):
        return None
    try:
        summary = Summary.model_validate_json(folder.summary.read_bytes())
    except ValueError:
        return None
    log.info("This run has finished. To train it further, give a larger --time or --steps.")
    return summary.model_copy(update={"model": folder.model})


def _train(
    setup: Setup, earlier: Earlier | None, is_extended: bool, folder: RunFolder, team: Team, console: Console
) -> Summary | None:
    plan = setup.plan
    warnings = brief(setup, team, is_resumed=earlier is not None)
    if earlier:
        anew = " Its schedule starts anew over the rest of the budget." * is_extended
        log.info("Resuming at step %s, after %s.%s", f"{earlier.state.step:,}", duration(earlier.state.seconds), anew)
    validator = Validator(setup.split, plan, team)
    probes = _probes(validator.crops)
    with ExitStack() as stack:
        stack.enter_context(limited_memory(plan.device, plan.settings.gpu_memory))
        interruption = stack.enter_context(Interruption())
        crops = Crops(setup.split.train, plan.spec.preprocessing)
        batches = stack.enter_context(closing(Batches(crops, plan, setup.split.valid, team)))
        events = (
            Events(folder.tensorboard, plan.settings, earlier.state.step if earlier else 0) if team.is_leader else None
        )
        watchers: list[Watcher] = []
        if events:
            watchers += [stack.enter_context(closing(events)), Saver(folder, plan, setup.identity, probes)]
        try:
            with Display(console) as display:
                trainer = Trainer(setup.network, plan, batches, validator, [display, *watchers], team)
                if earlier:
                    trainer.resume(earlier.state, earlier.tensors, is_extended)
                    earlier.tensors.clear()
                else:
                    trainer.begin()
                    trainer.state.left_new = setup.taken.left_new if setup.taken else []
                trainer.run(interruption)
        except BaseException:
            if team.is_leader and step_checkpoints(folder):
                log.warning("The last checkpoint is whole. %s `glyphsmith export` writes its best model.", _GO_ON)
            raise
        best = trainer.best_network()
        if events:
            write_whole(folder.model, checked_model(best, probes, folder.model))
        if not trainer.state.ended_by:
            log.warning("Saved step %d, and the best model so far as %s. %s", trainer.state.step, folder.model, _GO_ON)
            # A launcher ends all processes when one exits, so none leaves before the leader is done.
            team.wait_for_all()
            raise InterruptedRunError(interruption.number)
        if not events:
            return None
        events.add_graph(folder.model)
        best.spec = tuned_spec(Model(folder.model), plan, setup.split)
        # The checkpoint gets it too, so that `export` writes this very file again.
        final = Checkpoint(best.spec, trainer.state.best.step, best.copy_weights(), probes)
        write_whole(folder.best_checkpoint(), final.to_bytes())
        write_whole(folder.model, with_spec(folder.model.read_bytes(), best.spec))
        return finish(setup, trainer.state, batches.steps_per_epoch, folder, team, warnings)


def _probes(valid: Crops) -> Sequence[Pixels]:
    """Real crops for the export check, from the narrowest to the widest."""
    by_width = np.argsort(valid.widths, kind="stable")
    return [valid[int(by_width[rank])] for rank in np.unique(np.linspace(0, len(valid) - 1, _PROBES).astype(int))]
