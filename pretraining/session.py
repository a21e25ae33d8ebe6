"""One session of pretraining, for any of the built-in networks.

On a CPU, each process renders its own batches and learns on one thread, which uses cores better than sharing
threads does. With a GPU, the other cores render.
The averaged weights and the position are saved every five minutes and at the end.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import cv2
import torch

from glyphsmith.core.console import showing_messages
from glyphsmith.core.files import write_whole
from glyphsmith.core.machine import usable_cores
from glyphsmith.core.model_names import FROM_NOTHING
from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.training.engine.devices import Device, choose_device
from glyphsmith.training.engine.loop import State, Trainer, Watcher
from glyphsmith.training.engine.schedule import Budget
from glyphsmith.training.engine.task import Result, Task, Validation
from glyphsmith.training.engine.team import ALONE, Team, joined_locally
from glyphsmith.training.nets.trainable import Weights
from glyphsmith.training.runs.checkpointing import Interval
from glyphsmith.training.runs.progress import ProgressDisplay
from pretraining import cutting, materials

_SECONDS_BETWEEN_SAVES = 300
_GPU_BATCH_SCALE = 8
_ENVIRONMENT = {
    # The default holds the kernels of only some thirty shapes.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "16384",
    # Otherwise each step's large tensors come fresh from the system, which costs a tenth of the time.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000",
}


@dataclass(frozen=True)
class Position:
    """`crops` are the images that have been learned from."""

    step: int = 0
    crops: int = 0
    seconds: int = 0


@dataclass(frozen=True)
class Machine:
    """`workers` are processes that only render."""

    device: Device
    team: Team = ALONE
    workers: int = 0

    @property
    def batch_scale(self) -> int:
        """A batch that suits a CPU leaves most of a GPU idle."""
        return 1 if self.device.kind == "cpu" else _GPU_BATCH_SCALE


class EndlessTask(Task[Any, Any]):
    """Every image is new, so there are no epochs. `crops` counts those that this process has rendered."""

    steps_per_epoch = 1
    decay_from = 0.3
    fixed_statistics_from = 0.95
    most_averaged_steps = 300
    crops = 0


@dataclass(frozen=True)
class Schedule:
    """How one network is pretrained. What lasts between sessions is its model file, and its position."""

    built_in: Path
    position_name: str
    settings: LoopSettings
    # From the model so far, or `none`, and the step to go on from.
    task: Callable[[str, int, Machine], EndlessTask]
    to_onnx: Callable[[Any, Weights], bytes]
    # What the first step starts from.
    base: str = FROM_NOTHING

    def within(self, minutes: float) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"time": 60 * minutes}))

    def model(self, folder: Path | None) -> Path:
        return folder / self.built_in.name if folder else self.built_in

    def position(self, folder: Path | None) -> Position:
        file = (folder or materials.HOME) / self.position_name
        return Position(**json.loads(file.read_text(encoding="utf-8"))) if file.exists() else Position()

    def save(self, content: bytes, position: Position, folder: Path | None) -> None:
        write_whole(self.model(folder), content)
        write_whole((folder or materials.HOME) / self.position_name, json.dumps(asdict(position)) + "\n")


class _Saver(Watcher):
    def __init__(self, schedule: Schedule, task: EndlessTask, folder: Path | None, team: Team) -> None:
        self._schedule, self._task, self._folder, self._team = schedule, task, folder, team
        self._crops_before = schedule.position(folder).crops
        self._interval = Interval(None, _SECONDS_BETWEEN_SAVES, _SECONDS_BETWEEN_SAVES)

    def validated(self, state: State, validation: Validation) -> None:
        self.latest = validation.pooled

    def paused(self, state: State, tensors: Callable[[], dict[str, Weights]], is_notable: bool) -> None:
        if self._interval.is_due(state, anyway=False):
            self.save(state, tensors()[""])

    def save(self, state: State, weights: Weights) -> None:
        crops = self._crops_before + int(self._team.sum([self._task.crops])[0])
        if self._team.is_leader:
            position = Position(state.step, crops, round(state.seconds))
            self._schedule.save(self._schedule.to_onnx(self._task.network, weights), position, self._folder)


def run_session(schedule: Schedule, folder: Path | None, minutes: float, machine: Machine) -> Result:
    """Gives its last validation."""
    start, team = schedule.position(folder), machine.team
    torch.manual_seed(0)
    task = schedule.task(str(schedule.model(folder).absolute()) if start.step else schedule.base, start.step, machine)
    with showing_messages(True, is_silent=not team.is_leader), ProgressDisplay() as display:
        saver = _Saver(schedule, task, folder, team)
        trainer = Trainer(task, schedule.settings, machine.device, [display, saver], team)
        trainer.begin(start.step, start.seconds)
        trainer.run(stop_at_seconds=start.seconds + 60 * minutes)
        saver.save(trainer.state, trainer.last_network().copy_weights())
    return saver.latest


def _work(rank: int, processes: int, meeting: Path, schedule: Schedule, minutes: float, folder: Path | None) -> None:
    use_one_thread()
    with joined_locally(rank, processes, meeting) as team:
        run_session(schedule, folder, minutes, Machine(choose_device("cpu", None), team))


def use_one_thread() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def prepare() -> None:
    """The data, and the environment of the processes that are yet to start."""
    materials.fetch()
    cutting.prepare_all()
    os.environ.update(_ENVIRONMENT | dict(os.environ))


def main(schedule: Schedule, description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=float("inf"), help="default: to the end of the schedule")
    parser.add_argument("--out", type=Path, help="a folder for a model of your own; default: the built-in one")
    parser.add_argument("--base", default=schedule.base, help="what a new model starts from; default: %(default)s")
    parser.add_argument("--total-minutes", type=float, help="end the schedule by then, over all sessions together")
    parser.add_argument("--processes", type=int, default=min(8, usable_cores()), help="that learn, without a GPU")
    options = parser.parse_args()
    if options.total_minutes:
        schedule = schedule.within(options.total_minutes)
    schedule = replace(schedule, base=options.base)
    position = schedule.position(options.out)
    if Budget(schedule.settings.time, schedule.settings.steps).progress(position.step, position.seconds) >= 1:
        parser.error("this model has reached the end of its schedule. Give a new --out folder to train another.")
    prepare()
    if (device := choose_device(None, None)).kind == "cuda":
        use_one_thread()
        run_session(schedule, options.out, options.minutes, Machine(device, workers=max(1, usable_cores() - 1)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        arguments = options.processes, Path(scratch, "meeting"), schedule, options.minutes, options.out
        torch.multiprocessing.spawn(_work, arguments, options.processes)  # type: ignore[attr-defined,no-untyped-call]
