"""A whole run, as each of its processes takes part in it. Only the leader touches the run folder."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from rich.console import Console

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import InUseError, PathLike
from glyphsmith.core.messages import duration, log
from glyphsmith.core.settings.config import config_text, given, load_settings
from glyphsmith.core.settings.schema import Settings
from glyphsmith.evaluation.summary import Summary
from glyphsmith.evaluation.tuning import tuned_spec
from glyphsmith.learning.engine.devices import limited_memory
from glyphsmith.learning.engine.loop import Trainer
from glyphsmith.learning.engine.signals import SIGNALS, InterruptedRunError, Interruption
from glyphsmith.learning.engine.team import Team
from glyphsmith.learning.engine.watcher import Watcher
from glyphsmith.learning.export.parity import checked_model
from glyphsmith.learning.nets.bases import is_path
from glyphsmith.learning.nets.checkpoint import Checkpoint
from glyphsmith.learning.nets.network import Network
from glyphsmith.learning.runs.briefing import brief
from glyphsmith.learning.runs.display import Display, showing_messages
from glyphsmith.learning.runs.finishing import finish
from glyphsmith.learning.runs.identity import OF_THE_MACHINE, with_absolute_paths
from glyphsmith.learning.runs.preparing import Earlier, Setup, prepare
from glyphsmith.learning.runs.request import Request
from glyphsmith.learning.runs.run_folder import RunFolder
from glyphsmith.learning.runs.saving import Saver, newest_whole
from glyphsmith.learning.runs.scoring import withdraw_scores
from glyphsmith.learning.runs.tensorboard import Events
from glyphsmith.learning.tasks.recognise.batches import Batches, Crops
from glyphsmith.learning.tasks.recognise.validation import Validator
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.metadata import MODEL_FILE, with_spec
from glyphsmith.modelfile.opening import ModelFile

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
        if is_locked := team.is_leader and bool(folder.outputs.files()):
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
                folder.claim(setup.split.set_names, _inputs(setup, is_new=earlier is None), is_new=earlier is None)
                setup = _with_stored_constraint(setup, request.settings, folder) if earlier else setup
                folder.start(config_text(with_absolute_paths(setup.plan.settings)), request.config, earlier is None)
                stack.enter_context(folder.keeping_log())
            summary = _train(setup, earlier, is_extended, folder, team, console)
        shared = team.from_leader(summary.model_dump_json().encode() if summary and team.size > 1 else b"")
        return summary or Summary.model_validate_json(shared)


def _first_settings(request: Request, folder: RunFolder) -> Settings:
    if request.settings.data:
        return request.settings
    if not folder.config.is_file():
        raise RefusedError(f"There is no run in {folder.path} to resume, and no data to start one with. Name the data.")
    return load_settings(folder.config, dict.fromkeys(OF_THE_MACHINE) | given(request.settings))


def _inputs(setup: Setup, is_new: bool) -> Iterator[PathLike]:
    settings = setup.plan.settings
    yield from filter(None, (settings.lexicon, settings.charset, settings.synth_words, settings.synth_text))
    if is_new and settings.base and is_path(settings.base):
        yield from (settings.base, Path(settings.base, MODEL_FILE))
    yield from (*settings.data, *settings.valid, *settings.train_only)
    yield from setup.split.files()


def _with_stored_constraint(setup: Setup, asked: Settings, folder: RunFolder) -> Setup:
    """One that `export` has put in model.onnx stays, unless this command gives another."""
    stored = folder.stored_spec()
    if given(asked).keys() & {"allow", "pattern", "lexicon"} or not (stored and stored.constraint):
        return setup
    return replace(setup, plan=replace(setup.plan, constraint=stored.constraint))


def _is_extended(earlier: Earlier, settings: Settings) -> bool:
    has_room = earlier.state.ended_by == "goal" and earlier.state.progress < 1
    return earlier.identity.has_new_budget(settings) or (has_room and earlier.identity.has_new_goal(settings))


def _finished(folder: RunFolder, earlier: Earlier) -> Summary | None:
    summary = folder.stored_summary()
    if not (earlier.state.ended_by and summary and folder.model.is_file()):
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
        first_step = earlier.state.step if earlier else 0
        events = Events(folder.tensorboard, folder.outputs, plan.settings, first_step) if team.is_leader else None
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
            if team.is_leader and folder.step_checkpoints():
                log.warning("The last checkpoint is whole. %s `glyphsmith export` writes its best model.", _GO_ON)
            raise
        best, state, summary = trainer.best_network(), trainer.state, None
        if events and state.ended_by:
            _write_model(best, probes, setup, folder, is_hurried=False)
            events.add_graph(folder.model)
            _keep_spec(Checkpoint(best.spec, state.best.step, best.copy_weights(), probes), folder)
            summary = finish(setup, state, batches.steps_per_epoch, folder, team, warnings)
        elif events and folder.report.exists() and folder.model.exists():
            log.warning(
                "Saved step %d. %s is still the finished run's; `glyphsmith export` writes the best model so far. %s",
                *(state.step, folder.model, _GO_ON),
            )
        elif events:
            _write_model(best, probes, setup, folder, is_hurried=True)
            log.warning("Saved step %d, and the best model so far as %s. %s", state.step, folder.model, _GO_ON)
        # A launcher ends all processes when one exits, so none leaves before the leader is done.
        # If the run has ended, a signal may have come since its last step.
        counts = team.sum([interruption.number == number for number in SIGNALS])
        late = max(number * bool(count) for number, count in zip(SIGNALS, counts, strict=True))
    if number := interruption.number or late:
        if state.ended_by:
            log.warning("The run was interrupted after its last step, and has written all its files.")
        raise InterruptedRunError(number, has_finished=bool(state.ended_by))
    return summary


def _write_model(best: Network, probes: Sequence[Pixels], setup: Setup, folder: RunFolder, is_hurried: bool) -> None:
    """Only once it is whole, with its constraint and its calibration. `best` gets that spec too."""
    content = checked_model(best, probes, folder.model)
    model = ModelFile(folder.model, content=content).constrained(setup.plan.constraint)
    best.spec = tuned_spec(model, setup.plan.settings, setup.split, is_hurried)
    withdraw_scores(folder, best.spec.constraint, f"The run was stopped before it had scored its new model. {_GO_ON}")
    folder.outputs.write(folder.model, with_spec(content, best.spec))


def _keep_spec(final: Checkpoint, folder: RunFolder) -> None:
    """So that `export` writes this very model again, also without the data."""
    try:
        folder.outputs.write(folder.best_checkpoint(), final.to_bytes(), by_name=True)
    except InUseError as error:
        folder.outputs.write(folder.final_checkpoint, final.to_bytes(), by_name=True)
        log.warning("%s The best weights are in %s instead.", error, folder.final_checkpoint)
    else:
        folder.outputs.remove([folder.final_checkpoint])


def _probes(valid: Crops) -> Sequence[Pixels]:
    """Real crops for the export check, from the narrowest to the widest."""
    by_width = np.argsort(valid.widths, kind="stable")
    return [valid[int(by_width[rank])] for rank in np.unique(np.linspace(0, len(valid) - 1, _PROBES).astype(int))]
