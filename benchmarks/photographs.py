"""Measure what models of crops say of whole photographs, and what doubting odd shapes costs on their own crops.

    python benchmarks/photographs.py PHOTOGRAPHS RUN=CROPS...

PHOTOGRAPHS has a folder for each set, with its images under `test`. CROPS are a run's own test crops.
"""

import argparse
from pathlib import Path

import numpy as np

import glyphsmith
from glyphsmith.media.folders import images_in


def shares(reader: glyphsmith.Reader, folder: Path) -> tuple[float, float]:
    """Of the images that it is over 50% sure of, and of those that it takes for whole ones."""
    readings = reader.read_many(images_in(folder))
    sure, whole = np.mean([(own.confidence > 0.5, "whole_image" in own.reasons) for own in readings], axis=0)
    return float(sure), float(whole)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photographs", type=Path)
    parser.add_argument("runs", nargs="+", metavar="RUN=CROPS")
    parser.add_argument("--side", default="test")
    options = parser.parse_args()
    sets = sorted(options.photographs.glob(f"*/{options.side}"))
    print(f"| Model | {' | '.join(own.parent.name for own in sets)} | Own crops taken for photographs |")
    print("|---" * (len(sets) + 2) + "|")
    for run, _, crops in (pair.partition("=") for pair in options.runs):
        reader = glyphsmith.Reader(run)
        cells = [f"{shares(reader, own)[0]:.1%}" for own in sets]
        print(f"| {Path(run).name} | {' | '.join(cells)} | {shares(reader, Path(crops))[1]:.1%} |", flush=True)


if __name__ == "__main__":
    main()
