"""Compare designs and settings of `medium` by short runs of equal time, one on each core.

python -m pretraining.designs --out trials --minutes 15 deep wide

All start from one base, and meet the same crops. Each ends with its loss and its CER on held-out crops.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from glyphsmith.core.machine import usable_cores
from glyphsmith.training.engine.devices import choose_device
from pretraining import session
from pretraining.medium import MEDIUM
from pretraining.mini import MINI
from pretraining.recogniser import Recogniser

# A short run on one core needs a smaller batch and a lower rate than the long one.
_BATCH_WORDS, _RATE = 96, 1e-3


def _sized(channels: tuple[int, ...], residuals: tuple[int, ...], features: int, lstms: int) -> Recogniser:
    size: dict[str, Any] = {"channels": channels, "residuals": residuals, "feature_size": features}
    return replace(MEDIUM, options=MEDIUM.options | size | {"lstm_layers": lstms})


DESIGNS = {
    "mini": replace(MEDIUM, options=MINI.options),
    "balanced": _sized((32, 80, 160), (2, 4), 320, 2),
    "deep": _sized((32, 64, 128), (3, 8), 256, 2),
    "wide": _sized((32, 96, 192), (1, 3), 256, 2),
    "recurrent": _sized((24, 64, 128), (2, 3), 384, 3),
}


def _tried(name: str, folder: Path, base: str, minutes: float) -> str:
    session.use_one_thread()
    schedule = replace(DESIGNS[name], batch_words=_BATCH_WORDS, learning_rate=_RATE).schedule().within(minutes)
    last = session.run_session(
        replace(schedule, base=base), folder / name, minutes, session.Machine(choose_device("cpu", None))
    )
    return f"{name}: {last.step} steps, loss {last.loss:.4f}, CER {last.error:.2%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("designs", nargs="+", choices=DESIGNS)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--base", default="mini")
    parser.add_argument("--minutes", type=float, default=15)
    options = parser.parse_args()
    session.prepare()
    with ProcessPoolExecutor(usable_cores(), get_context("spawn"), max_tasks_per_child=1) as pool:
        trial = partial(_tried, folder=options.out, base=options.base, minutes=options.minutes)
        for result in pool.map(trial, options.designs):
            print(result, flush=True)


if __name__ == "__main__":
    main()
