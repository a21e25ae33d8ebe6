"""Label a set of photographs as `label --whole` would have it, with its true labels standing in for the person.

    python benchmarks/labelling_whole.py SET

SET has train/, with a labels.jsonl. A proposed box is kept if it overlaps a true one by half. A true box may be
loose, so one that spans three quarters of its length and overlaps it by a fifth is kept too, unless --strict is given.
Any other is deleted. A true box that is left over is drawn, and its text corrected from what the model reads in it.
The person waits for each new model.
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from rapidfuzz.distance import Levenshtein
from sets import whole_rows_of

from glyphsmith.evaluation.predictions import matched_by_overlap
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.web.labelling.folder_state import Decision
from glyphsmith.web.labelling.models import Retrainer
from glyphsmith.web.labelling.session import Offer, Session, open_labels

FIRST = 30
COLUMNS = ("Photographs", "Need no change", "Boxes drawn", "Boxes deleted", "Characters typed")


def kept_boxes(wanted: list[Rectangle], given: list[Rectangle], is_strict: bool) -> dict[int, int]:
    """For each true box that need not be drawn, the place of its proposal."""
    if is_strict:
        return matched_by_overlap(wanted, given)
    return {
        true: proposed
        for true, proposed in matched_by_overlap(wanted, given, 0.2).items()
        if wanted[true].overlap(given[proposed]) >= 0.5 or 0.75 <= given[proposed].length / wanted[true].length <= 1.25
    }


def corrected(
    session: Session, offer: Offer, truth: list[dict[str, Any]], is_strict: bool
) -> tuple[list[dict[str, Any]], Counter[str]]:
    """The label that is saved, and the work that it took."""
    proposed = offer.suggestion
    assert isinstance(proposed, list)
    wanted, given = ([Rectangle.of(region["points"]) for region in side] for side in (truth, proposed))
    kept = kept_boxes(wanted, given, is_strict)
    work = Counter(images=1, boxes=len(truth), drawn=len(truth) - len(kept), deleted=len(proposed) - len(kept))
    label = []
    for place, true in enumerate(truth):
        if place in kept:
            points, text = proposed[kept[place]]["points"], proposed[kept[place]]["text"]
        else:
            points, text = true["points"], session.read_box(offer.file, true["points"]).text
        work.update(
            characters=len(true["text"]), typed=min(len(true["text"]), Levenshtein.distance(text, true["text"]))
        )
        label.append({"text": true["text"], "points": points})
    work["unchanged"] = int(label == proposed)
    return label, work


def row(name: str, works: list[Counter[str]]) -> str:
    own = sum(works, Counter[str]())
    cells = [f"{name} {own['images']}", f"{own['unchanged'] / own['images']:.1%}", f"{own['drawn']} of {own['boxes']}"]
    return f"| {' | '.join(cells)} | {own['deleted']} | {own['typed']:,} of {own['characters']:,} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="SET", type=Path)
    parser.add_argument("--strict", action="store_true", help="keep only boxes that overlap a true one by half")
    options = parser.parse_args()
    train = options.folder / "train"
    truth, works = {record["file"]: record["regions"] for record in whole_rows_of(train)}, []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(train, Path(scratch, "images"), ignore=lambda *_: ["labels.jsonl"]))
        folder.chmod(0o700)
        session = Session(folder, ModelFile("mini"), file=open_labels(folder, whole=True))
        retrainer = Retrainer(session, "mini")
        session.adopt(session.model)
        while offer := session.offer("person"):
            label, work = corrected(session, offer, truth[offer.file], options.strict)
            works.append(work)
            print(row("so far", works), file=sys.stderr)
            session.decide(Decision(offer.file, "label", list(label), None, offer.suggestion))
            if len(works) < len(truth):
                retrainer.train_if_due()
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for name, part in (("the first", works[:FIRST]), ("the next", works[FIRST : 2 * FIRST])):
        print(row(name, part))
    print(row(f"after the first {FIRST}, all", works[FIRST:]), row("all", works), sep="\n")


if __name__ == "__main__":
    main()
