"""Label a set as the page would have it, with its true labels standing in for the typist.

    python benchmarks/labelling.py SET

SET has train/ and test/. The typist waits for each new model, which a person at two cores would not quite do.
"""

import argparse
import random
import shutil
import tempfile
from pathlib import Path

from rapidfuzz.distance import Levenshtein
from sets import listed, rows_of

import glyphsmith
from glyphsmith.labelling.retraining import Retrainer
from glyphsmith.labelling.session import Session
from glyphsmith.reading.model import Model

FIRST = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="SET", type=Path)
    data = parser.parse_args().folder
    truth = {image.name: label for image, label in rows_of(data / "train")}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(data / "train", Path(scratch, "crops"), ignore=lambda *_: ["labels.tsv"]))
        folder.chmod(0o700)
        session, order, corrections = Session(folder, Model("mini")), [], 0
        retrainer = Retrainer(session, "mini")
        session.adopt(session.model)
        while offer := session.offer("typist"):
            order.append(offer.file)
            corrections += Levenshtein.distance(offer.suggestion, truth[offer.file])
            session.decide(offer.file, "label", truth[offer.file], None, offer.suggestion)
            if len(order) < len(truth):
                retrainer.train_if_due()
        characters = sum(map(len, truth.values()))
        print(f"{corrections:,} characters to correct, of {characters:,}: {corrections / characters:.1%}.", flush=True)
        for name, files in (("page's", order[:FIRST]), ("random", random.Random(0).sample(sorted(truth), FIRST))):
            first = listed([(folder / file, truth[file]) for file in files], Path(scratch, "first.tsv"))
            model = glyphsmith.train(first, Path(scratch, "run"), time="60s", overwrite=True, progress=False).model
            scores = glyphsmith.evaluate(model, data / "test").pooled
            print(f"{FIRST} labels in {name} order: {scores.accuracy:.1%} exact, CER {scores.cer:.2%}.")


if __name__ == "__main__":
    main()
