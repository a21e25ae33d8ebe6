"""Pretrain `mini`, going on from where its position.json stands.

    python -m pretraining.train --minutes 80

Each process renders its own batches and learns on one thread, which uses cores better than sharing
threads does. The averaged weights and the position are saved every five minutes and at the end.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import torch

from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.learning.engine.devices import choose_device
from glyphsmith.learning.engine.joining import joined_locally
from glyphsmith.learning.engine.loop import Trainer, Watcher
from glyphsmith.learning.engine.state import State
from glyphsmith.learning.engine.team import Team
from glyphsmith.learning.nets.trainable import Weights
from glyphsmith.learning.runs.checkpointing import Interval
from glyphsmith.learning.runs.progress import ProgressDisplay, showing_messages
from pretraining import materials, stored
from pretraining.task import PretrainTask

SETTINGS = LoopSettings(
    steps=stored.TOTAL_STEPS,
    validation_steps=1000,
    optimiser="muon",
    learning_rate=2e-3,
    weight_decay=0.05,
    clip_norm=1,
    # Again after each restart, since the optimiser's momentum is not saved.
    warmup_steps=100,
)
_SECONDS_BETWEEN_SAVES = 300


class _Saver(Watcher):
    def __init__(self, task: PretrainTask, start: stored.Position, folder: Path | None, team: Team) -> None:
        self._task, self._start, self._folder, self._team = task, start, folder, team
        self._interval = Interval(None, _SECONDS_BETWEEN_SAVES, _SECONDS_BETWEEN_SAVES)

    def paused(self, state: State, tensors: Callable[[], dict[str, Weights]], is_notable: bool) -> None:
        if not self._interval.is_due(state, anyway=is_notable):
            return
        crops, start = int(self._team.sum([self._task.crops])[0]), self._start
        if self._team.is_leader:
            position = stored.Position(state.step, start.crops + crops, start.seconds + round(state.seconds))
            stored.save(self._task.network.spec, tensors()[""], position, self._folder)


def pretrain(folder: Path | None, minutes: float, team: Team) -> None:
    network, start = stored.load(folder)
    task = PretrainTask(network, start.step, team)
    with showing_messages(True, is_silent=not team.is_leader) as console, ProgressDisplay(console) as display:
        trainer = Trainer(
            task, SETTINGS, choose_device("cpu", None), [display, _Saver(task, start, folder, team)], team
        )
        trainer.begin(start.step)
        trainer.run(stop_at_seconds=60 * minutes)


def _work(rank: int, processes: int, meeting: Path, minutes: float, folder: Path | None) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with joined_locally(rank, processes, meeting) as team:
        pretrain(folder, minutes, team)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=float("inf"), help="default: to the end of the schedule")
    parser.add_argument("--out", type=Path, help="a folder for a model of your own; default: the embedded one")
    parser.add_argument("--processes", type=int, default=min(8, os.cpu_count() or 1))
    options = parser.parse_args()
    if stored.load(options.out)[1].step >= stored.TOTAL_STEPS:
        parser.error("this model has reached the end of its schedule. Give a new --out folder to train another.")
    materials.fetch()
    # The default holds the kernels of only some thirty shapes.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16384")
    with tempfile.TemporaryDirectory() as scratch:
        arguments = options.processes, Path(scratch, "meeting"), options.minutes, options.out
        torch.multiprocessing.spawn(_work, arguments, options.processes)  # type: ignore[attr-defined,no-untyped-call]


if __name__ == "__main__":
    main()
