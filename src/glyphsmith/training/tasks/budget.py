"""A run's budget, and the work that it buys. Only a time limit needs a measurement to tell that."""

import math
import time
from dataclasses import dataclass

import numpy as np
import torch

from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.media.augmentation import Augmentation
from glyphsmith.training.engine.devices import Device, cores_obtained
from glyphsmith.training.engine.schedule import Budget
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.mini import MiniEncoder

# A batch that suits a CPU leaves most of a GPU idle.
_GPU_BATCH_SCALE = 4
_TIMED_SECONDS, _HEIGHT, _WIDTH = 0.15, 32, 128


@dataclass(frozen=True)
class Work:
    """What the `budget` buys on this hardware: about so many `steps` of `mini`."""

    budget: Budget
    steps: float
    processes: int
    is_on_gpu: bool

    @property
    def batch_scale(self) -> int:
        """How many times as large its batches are as those of one process on a CPU."""
        return self.processes * (_GPU_BATCH_SCALE if self.is_on_gpu else 1)


def budget_for(settings: Settings, split: Split) -> Budget:
    """The one that was given. Otherwise a minute for every 4,000 labelled characters, within limits."""
    if settings.time is not None or settings.steps is not None:
        return Budget(settings.time, settings.steps)
    minutes = min(60, round(sum(map(len, split.labels())) / 4000))
    if not split.whole:
        return Budget(60.0 * max(2, minutes), None)
    # A detector takes as long again, and more where most boxes have to be found first.
    lacks_boxes = 2 * sum(bool(image.unaligned) for image in split.train_pages) > len(split.train_pages)
    return Budget(60.0 * max(10 if lacks_boxes else 5, 2 * minutes), None)


def work_in(budget: Budget, device: Device, team: Team) -> Work:
    """Every process of the team calls this, and all go by the slowest."""
    steps = math.inf if budget.steps is None else budget.steps
    if budget.seconds:
        steps = min(steps, budget.seconds / max(team.gather(seconds_per_step(device))))
    return Work(budget, steps, team.size, device.kind != "cpu")


def seconds_per_step(device: Device) -> float:
    """The fastest of a few training steps of `mini`, so that a moment's disturbance does not count."""
    threads, rng = torch.get_num_threads(), np.random.default_rng(0)
    encoder, crop = MiniEncoder().to(device.name), np.zeros((_HEIGHT, _WIDTH, 1), np.uint8)
    size = encoder.traits.batch_columns // _WIDTH * (1 if device.kind == "cpu" else _GPU_BATCH_SCALE)

    def timed_step() -> float:
        started = time.perf_counter()
        crops = np.stack([Augmentation(strength=1).apply(crop, _WIDTH, rng) for _ in range(size)])
        with device.autocast():
            loss = encoder(torch.from_numpy(crops).to(device.name)).sum()
        loss.backward()
        # This waits for a GPU to finish.
        loss.item()
        return time.perf_counter() - started

    try:
        # As in training, a thread without a core of its own would hold up all the others.
        torch.set_num_threads(int(np.clip(cores_obtained(threads) + 0.3, 1, threads)))
        # The first step also chooses the kernels.
        timed_step()
        seconds = [timed_step()]
        while sum(seconds) < _TIMED_SECONDS:
            seconds.append(timed_step())
    finally:
        torch.set_num_threads(threads)
    return min(seconds)
