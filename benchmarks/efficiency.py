"""Accuracy against training time, and the share of this machine's matrix throughput that training and reading use.

    python benchmarks/efficiency.py SET --times 5s 10s 20s 60s

SET has train/ and test/. Operations are counted for convolutions, linear layers and LSTMs, two for each
multiply-add. In training, a layer counts once more if its weights learn, and again if a layer before it does.
Each share is of the throughput in its own precision, since training may use bfloat16 and reading uses float32.
"""

import argparse
import tempfile
import time
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import glyphsmith
from glyphsmith.core.settings.config import load_settings
from glyphsmith.media.folders import images_in
from glyphsmith.media.loading import load_grey_or_rgb
from glyphsmith.training.engine.devices import choose_device
from glyphsmith.training.nets.bases import load_base


def matrix_throughput(precision: str) -> float:
    """Operations a second, in the best of several large products."""
    size, times = 2048, []
    tensor = torch.randn(size, size, dtype=getattr(torch, precision))
    # On AMD's CPUs, torch's library for float32 reaches only a part of what numpy's does.
    matrices: list[Any] = [tensor, tensor.numpy()] if precision == "float32" else [tensor]
    for matrix, _ in product(matrices, range(10)):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def operations_for_each_crop(model: Path, files: list[Path], frozen_stages: int | None = None) -> float:
    """In reading, or else in training with so many `frozen_stages`."""
    base, counts = load_base(str(model)), []
    assert base
    network = base.network.requires_grad_(frozen_stages is not None)
    if frozen_stages is not None:
        network.keep_rows(network.encoder.traits.text_rows)
        for stage in network.stages()[:frozen_stages]:
            stage.requires_grad_(False)

    def count(layer: nn.Module, inputs: Any, output: Any) -> None:
        result: Tensor = output[0] if isinstance(layer, nn.LSTM) else output
        places = result.numel() / result.shape[1 if isinstance(layer, nn.Conv2d) else -1]
        passes = 1 + next(layer.parameters()).requires_grad + inputs[0].requires_grad
        counts.append(2 * passes * places * sum(weight.numel() for weight in layer.parameters() if weight.ndim > 1))

    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear | nn.LSTM):
            layer.register_forward_hook(count)
    for file in files:
        network(torch.from_numpy(network.spec.preprocessing.apply(load_grey_or_rgb(file))[None]))
    return float(sum(counts) / len(files))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="SET", type=Path)
    parser.add_argument("--times", nargs="+", default=["5s", "10s", "20s", "60s"])
    parser.add_argument("--base", default="mini")
    options = parser.parse_args()
    files, precision = images_in(options.folder / "test"), choose_device("cpu", None).precision
    training_peak, reading_peak = matrix_throughput(precision), matrix_throughput("float32")
    print(f"Matrix throughput for training, in {precision}: {training_peak / 1e9:.0f} GFLOP/s.")
    print(f"Matrix throughput for reading, in float32: {reading_peak / 1e9:.0f} GFLOP/s.\n")
    print("| Time | Steps | Exact match | Share in training | Share in reading |\n" + "|---" * 5 + "|")
    for budget in options.times:
        with tempfile.TemporaryDirectory() as run:
            summary = glyphsmith.train(options.folder / "train", run, base=options.base, time=budget, progress=False)
            accuracy = glyphsmith.evaluate(run, options.folder / "test").pooled.accuracy
            operations, reader = operations_for_each_crop(summary.model, files[:20]), glyphsmith.Reader(run)
            started = time.perf_counter()
            read = sum(1 for _ in reader.read_many(islice(cycle(files), 2000))) / (time.perf_counter() - started)
            frozen_stages = load_settings(Path(run, "config.yaml"), None).frozen_stages
            in_training = operations_for_each_crop(summary.model, files[:20], frozen_stages)
        trained = summary.epochs * summary.train_samples / summary.seconds
        shares = f"{trained * in_training / training_peak:.0%} | {read * operations / reading_peak:.0%}"
        print(f"| {budget} | {summary.steps:,} | {accuracy:.1%} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
