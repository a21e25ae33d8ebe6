"""Train `mini` for one leg, going on from where position.json stands.

    python -m pretraining.train --minutes 80

Each process renders its own batches and learns on one thread, which uses cores better than sharing
threads does. The averaged weights and the position are saved every five minutes and at the end.
"""

import argparse
import copy
import os
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import torch
from torch import distributed

from glyphsmith.data.loading import Batch
from glyphsmith.learning.engine.devices import Device, choose_device
from glyphsmith.learning.nets.network import Network
from glyphsmith.reading.decoding.ctc import CtcDecoder
from glyphsmith.text.metrics import Scores, score
from pretraining import materials, state
from pretraining.optimiser import Optimiser, sum_across_processes
from pretraining.stream import Stream

# For all processes together: about 96 words.
_BATCH_PIXELS = 96 * 32 * 128
_PEAK_RATE = 2e-3
# The rate holds until this share of the steps, then falls in a line.
_DECAY_FROM = 0.5
# Each leg starts without the optimiser's momentum.
_WARMUP_STEPS = 100
# The first steps have one row of text and are guided. That settles which look reads a single row.
_GUIDED_STEPS = 200
# As in fine-tuning, the last steps normalise with the stored statistics.
_FIXED_STATISTICS_FROM = 0.95
_AVERAGE_STEPS = 300
_SECONDS_BETWEEN_SAVES = 300


def _step(network: Network, optimiser: Optimiser, device: Device, batch: Batch, step: int, steps_in_leg: int) -> float:
    progress = step / state.TOTAL_STEPS
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train(progress < _FIXED_STATISTICS_FROM)
    with device.autocast():
        features = network.encoder(torch.from_numpy(batch.crops))
    if step < _GUIDED_STEPS:
        features = features[:, : features.shape[1] // 2]
    loss = network.head.loss(features, batch.labels, max(0.0, 1 - step / _GUIDED_STEPS)).sum()
    # By a typical batch's characters, so that each character weighs the same whatever its batch.
    (loss / 500).backward()  # type: ignore[no-untyped-call]
    optimiser.step(_PEAK_RATE * min(1.0, (steps_in_leg + 1) / _WARMUP_STEPS, (1 - progress) / (1 - _DECAY_FROM)))
    return float(loss.detach()) / max(1, sum(map(len, batch.labels)))


def _batches(stream: Stream, step: int) -> Iterator[Batch]:
    pixels, seed = _BATCH_PIXELS // distributed.get_world_size(), 1 + 2 * step
    process = distributed.get_rank()
    if step < _GUIDED_STEPS:
        yield from islice(stream.batches(seed + 1, pixels, process, one_row=True), _GUIDED_STEPS - step)
    yield from stream.batches(seed, pixels, process)


@torch.no_grad()
def _score(network: Network, batches: list[Batch]) -> Scores:
    decoder = CtcDecoder(network.spec)
    readings = [decoder.decode(network(torch.from_numpy(batch.crops)).numpy()) for batch in batches]
    labels = [label for batch in batches for label in batch.labels]
    return score(zip(labels, (reading.text for batch in readings for reading in batch), strict=True))


def _work(rank: int, processes: int, meeting: str, minutes: float, folder: Path | None) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    distributed.init_process_group("gloo", init_method=meeting, rank=rank, world_size=processes)
    network, start = state.load(folder)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    average = copy.deepcopy(network).eval()
    network.train()
    optimiser, stream, device = Optimiser(network), Stream(), choose_device("cpu", None)
    held_out = list(islice(stream.batches(0, _BATCH_PIXELS // 4), 48))
    pairs = list(zip(average.weights().values(), network.weights().values(), strict=True))
    began, saved_at, crops, losses = time.monotonic(), 0.0, 0, []
    for done, batch in enumerate(_batches(stream, start.step), 1):
        losses.append(_step(network, optimiser, device, batch, start.step + done - 1, done - 1))
        for averaged, live in pairs:
            averaged.lerp_(live, max(1 / _AVERAGE_STEPS, 10 / (done + 9)))
        # All processes must agree on when to stop, so they share one clock.
        shared = torch.tensor([(time.monotonic() - began) * (rank == 0), len(batch.labels)])
        sum_across_processes([shared])
        seconds, crops = float(shared[0]), crops + int(shared[1])
        is_last = start.step + done >= state.TOTAL_STEPS or seconds >= 60 * minutes
        if rank == 0 and (is_last or seconds - saved_at >= _SECONDS_BETWEEN_SAVES):
            position = state.Position(start.step + done, start.crops + crops, start.seconds + round(seconds))
            state.save(average, position, folder)
            scores = _score(average, held_out)
            figures = f"loss {sum(losses) / len(losses):.3f}, unseen CER {scores.cer:.2%}, exact {scores.accuracy:.1%}"
            print(f"{position}: {figures}", flush=True)
            saved_at, losses = seconds, []
        if is_last:
            break
    distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=float("inf"), help="default: to the end of the schedule")
    parser.add_argument("--out", type=Path, help="a folder for a model of your own; default: the embedded one")
    parser.add_argument("--processes", type=int, default=min(8, os.cpu_count() or 1))
    options = parser.parse_args()
    if state.load(options.out)[1].step >= state.TOTAL_STEPS:
        parser.error("this model has reached the end of its schedule. Give a new --out folder to train another.")
    materials.fetch()
    # The default holds the kernels of only some thirty shapes.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16384")
    with tempfile.TemporaryDirectory() as scratch:
        arguments = options.processes, Path(scratch, "meeting").as_uri(), options.minutes, options.out
        torch.multiprocessing.spawn(_work, arguments, options.processes)  # type: ignore[attr-defined,no-untyped-call]


if __name__ == "__main__":
    main()
