"""The checkpoints of a run: when they are written, which are kept, and which one a run goes on from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

from safetensors import SafetensorError, safe_open

from glyphsmith.core.files import InUseError
from glyphsmith.core.messages import RefusedError, log
from glyphsmith.core.settings.schema import Role, Settings
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.opening import read_model_bytes
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.engine.loop import State, Watcher
from glyphsmith.training.engine.team import ALONE, Team
from glyphsmith.training.nets.checkpoint import Checkpoint, DamagedError
from glyphsmith.training.nets.trainable import Weights
from glyphsmith.training.runs.identity import Identity
from glyphsmith.training.runs.run_folder import RunFolder
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.task import History

# Half of the minute that a crash may cost, which leaves room for a slow step or validation.
_DEFAULT_SECONDS = 30.0


class Interval:
    """Every so many steps, or seconds, or both."""

    def __init__(self, steps: int | None, seconds: float | None, default_seconds: float) -> None:
        self._steps, self._seconds = steps, seconds if steps or seconds else default_seconds
        self._last: float | None = None

    def is_due(self, state: State, anyway: bool = False) -> bool:
        if self._last is None:
            self._last = state.seconds
        by_steps = self._steps is not None and state.step % self._steps == 0
        if anyway or by_steps or (self._seconds is not None and state.seconds - self._last >= self._seconds):
            self._last = state.seconds
            return True
        return False


@dataclass(frozen=True)
class Resumed:
    """The checkpoint that a run goes on from. Of its groups of tensors, the one with no name is the model."""

    spec: ModelSpec
    identity: Identity
    state: State
    history: History
    tensors: dict[str, Weights]

    @classmethod
    def newest(cls, folder: RunFolder, team: Team = ALONE) -> Self | None:
        """The leader reads it for all."""
        if not (content := team.from_leader(_newest_whole(folder) if team.is_leader else b"")):
            return None
        checkpoint = Checkpoint.from_bytes(content, path := folder.checkpoints)
        if not checkpoint.run:
            raise RefusedError(f"The newest step checkpoint in {path} holds only a model. Give it as --base instead.")
        state = checkpoint.run["state"]
        # The first release stored these two only among the scores.
        for result in (state["start"], state["best"], *state["set_bests"].values()):
            result.setdefault("error", result["scores"]["cer"])
            result.setdefault("accuracy", result["scores"]["accuracy"])
        groups: dict[str, Weights] = {}
        for full_name, tensor in checkpoint.tensors.items():
            group, _, name = full_name.rpartition(":")
            groups.setdefault(group, {})[name] = tensor
        return cls(checkpoint.spec, Identity(**checkpoint.run["identity"]), State(**state), History(**state), groups)

    def is_extended_by(self, settings: Settings) -> bool:
        has_room = self.state.ended_by == "goal" and self.state.progress < 1
        has_new_goal = has_room and self.identity.differs_in(Role.GOAL, settings)
        return has_new_goal or self.identity.differs_in(Role.BUDGET, settings)


class Checkpointer(Watcher):
    def __init__(
        self, folder: RunFolder, plan: Plan, identity: Identity, history: History, probes: Sequence[Pixels]
    ) -> None:
        self._folder, self._plan, self._identity, self._history, self._probes = folder, plan, identity, history, probes
        self._interval = Interval(plan.settings.checkpoint_steps, plan.settings.checkpoint_seconds, _DEFAULT_SECONDS)
        self._best_step: int | None = None
        # Best models that could not be written, since another program had their files open.
        self._unsaved: dict[Path, tuple[int, Weights]] = {}
        self._in_use: set[Path] = set()

    def paused(self, state: State, tensors: Callable[[], dict[str, Weights]], is_notable: bool) -> None:
        if not self._interval.is_due(state, anyway=is_notable):
            return
        groups = tensors()
        flat = {f"{group}:{name}".removeprefix(":"): groups[group][name] for group in groups for name in groups[group]}
        run = {
            "identity": self._identity.model_dump(mode="json"),
            "state": state.model_dump() | self._history.model_dump(by_alias=True),
        }
        # This one first. After a crash in between, the resumed run writes the best models from it.
        with self._unless_in_use(path := self._folder.step_checkpoint(state.step)):
            whole = Checkpoint(self._plan.spec, state.step, flat, self._probes, run, state.seconds)
            self._folder.outputs.write(path, whole.to_bytes(), by_name=True)
        if state.best.step != self._best_step:
            self._unsaved[self._folder.best_checkpoint()] = state.best.step, groups["best"]
            self._best_step = state.best.step
        for name, best in state.set_bests.items():
            if best.step == state.step:
                self._unsaved[self._folder.best_checkpoint(name)] = best.step, groups[""]
        for path, (step, weights) in list(self._unsaved.items()):
            with self._unless_in_use(path):
                model = Checkpoint(self._plan.spec, step, weights, self._probes)
                self._folder.outputs.write(path, model.to_bytes(), by_name=True)
                del self._unsaved[path]
        self._prune()

    def _prune(self) -> None:
        hours, periods = self._plan.settings.keep_checkpoint_hours, {0}
        for path in self._folder.step_checkpoints()[: -self._plan.settings.keep_checkpoints]:
            period = int(_seconds_of(path) / 3600 / hours) if hours else 0
            if period in periods:
                with self._unless_in_use(path):
                    self._folder.outputs.remove([path])
            periods.add(period)

    @contextmanager
    def _unless_in_use(self, path: Path) -> Iterator[None]:
        try:
            yield
        except InUseError as error:
            if path not in self._in_use:
                self._in_use.add(path)
                log.warning("%s The run goes on, and tries again at its next checkpoint.", error)


def save_final(folder: RunFolder, final: Checkpoint) -> None:
    """The best weights with their fitted spec, so that `export` writes this very model again, also without the data."""
    try:
        folder.outputs.write(folder.best_checkpoint(), final.to_bytes(), by_name=True)
    except InUseError as error:
        folder.outputs.write(folder.final_checkpoint, final.to_bytes(), by_name=True)
        log.warning("%s The best weights are in %s instead.", error, folder.final_checkpoint)
    else:
        folder.outputs.remove([folder.final_checkpoint])


def _seconds_of(path: Path) -> float:
    try:
        with safe_open(path, framework="pt") as file:
            return float(file.metadata()["seconds"])
    except (SafetensorError, KeyError, ValueError):
        return 0.0


def _newest_whole(folder: RunFolder) -> bytes:
    """The content of the checkpoint to go on from; empty if there is none yet. Damaged ones are set aside."""
    damaged: list[tuple[Path, DamagedError]] = []
    for path in reversed(folder.step_checkpoints()):
        try:
            Checkpoint.from_bytes(content := read_model_bytes(path), path)
        except DamagedError as error:
            damaged.append((path, error))
            continue
        for skipped, why in damaged:
            names = (skipped.with_suffix(f".damaged{number or ''}") for number in count())
            skipped.replace(folder.outputs.reserve(next(filter(folder.outputs.may_write, names))))
            log.warning("Skipped the damaged checkpoint %s (%s), and renamed it to .damaged.", skipped, why.cause)
        return content
    if damaged or folder.best_checkpoint().exists() or folder.model.exists():
        cause = f"every checkpoint is damaged, such as {damaged[0][0].name}" if damaged else "it has no step checkpoint"
        raise RefusedError(
            f"The run in {folder.path} cannot go on: {cause}. Start a new run from its best model with --base, "
            "or start it again with --overwrite in place of --resume."
        )
    return b""
