"""How much longer reading takes than in an earlier release, from files to text, in one run. Linux only.

    python benchmarks/earlier.py IMAGES MODEL EARLIER_SRC EARLIER_MODEL [--whole]

EARLIER_SRC is that release's src/ folder. Give both the same weights: train with that release, and export a copy of
the run with this one.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from turns import CORES, measure, take_turns

import glyphsmith
from glyphsmith.media.folders import images_in

_ROUNDS, _ROUND_SECONDS = 31, 0.4


def read_in_turns(model: str, folder: Path, whole: bool) -> None:
    reader = glyphsmith.Reader(model, whole=whole)
    files = list(map(str, images_in(folder)))

    def read(some: Sequence[str]) -> list[str]:
        return [own.text for own in (reader.read_many(some) if len(some) > 1 else [reader.read(some[0])])]

    take_turns(read, files, len, 2 * CORES, _ROUND_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="IMAGES", type=Path)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("source", metavar="EARLIER_SRC")
    parser.add_argument("earlier_model", metavar="EARLIER_MODEL")
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--engine", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.engine:
        read_in_turns(options.engine, options.folder, options.whole)
        return
    engine = [sys.executable, *sys.argv, "--engine"]
    commands = [*engine, options.model], ["env", f"PYTHONPATH={options.source}", *engine, options.earlier_model]
    now, earlier = measure(dict(zip(("now", "earlier"), commands, strict=True)), _ROUNDS).values()
    print(f"Many: {earlier['rate'] / now['rate']:.2f} times as long, at {now['rate']:.1f} a second.")
    print(f"One: {now['latency'] / earlier['latency']:.2f} times as long, at {1000 * now['latency']:.2f} ms.")


if __name__ == "__main__":
    main()
