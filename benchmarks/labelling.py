"""Label a set as the page would have it, with its true labels standing in for the typist.

    python benchmarks/labelling.py SET

SET has train/ and test/. The typist waits for each new model, which a person at two cores would not quite do.
"""

import argparse
import random
import shutil
import tempfile
from pathlib import Path
from statistics import mean

from rapidfuzz.distance import Levenshtein
from sets import listed, rows_of

import glyphsmith
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.web.labelling.folder_state import Decision
from glyphsmith.web.labelling.models import Retrainer
from glyphsmith.web.labelling.session import Session

FIRST = 100
SEEDS = (0, 1, 2)


def corrections_in_order(folder: Path, truth: dict[str, str]) -> dict[str, int]:
    """The crops as they were offered, each with the characters that its suggestion had wrong."""
    session, corrections = Session(folder, ModelFile("mini")), {}
    retrainer = Retrainer(session, "mini")
    session.adopt(session.model)
    while offer := session.offer("typist"):
        corrections[offer.file] = Levenshtein.distance(str(offer.suggestion), truth[offer.file])
        session.decide(Decision(offer.file, "label", truth[offer.file], None, offer.suggestion))
        if len(corrections) < len(truth):
            retrainer.train_if_due()
    return corrections


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="SET", type=Path)
    data = parser.parse_args().folder
    truth = {image.name: label for image, label in rows_of(data / "train")}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(data / "train", Path(scratch, "crops"), ignore=lambda *_: ["labels.tsv"]))
        folder.chmod(0o700)
        corrections = corrections_in_order(folder, truth)
        order = list(corrections)
        for part, files in (("All", order), ("The first", order[:FIRST])):
            wrong, characters = sum(corrections[file] for file in files), sum(len(truth[file]) for file in files)
            share = wrong / characters
            print(f"{part} {len(files):,} crops: {wrong:,} of {characters:,} characters to correct, {share:.1%}.")
        print(f"{sum(not wrong for wrong in corrections.values()) / len(order):.1%} of the suggestions were right.")
        for name in ("page's", "random"):
            runs = []
            for seed in SEEDS:
                files = order[:FIRST] if name == "page's" else random.Random(seed).sample(sorted(truth), FIRST)
                first = listed([(folder / file, truth[file]) for file in files], Path(scratch, "first.tsv"))
                run = glyphsmith.train(
                    first, Path(scratch, "run"), time="60s", seed=seed, overwrite=True, progress=False
                )
                runs.append(glyphsmith.evaluate(run.model, data / "test").pooled)
            each = ", ".join(f"{own.accuracy:.1%} / {own.cer:.2%}" for own in runs)
            accuracy, cer = mean(own.accuracy for own in runs), mean(own.cer for own in runs)
            print(f"{FIRST} labels in {name} order: {accuracy:.1%} exact, CER {cer:.2%} ({each}).", flush=True)


if __name__ == "__main__":
    main()
