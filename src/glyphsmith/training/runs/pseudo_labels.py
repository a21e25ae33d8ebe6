"""Further training crops for `shrink`, labelled by the teacher: unlabelled ones, and real ones cut up and rejoined."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from random import Random
from time import monotonic

import numpy as np

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike
from glyphsmith.core.messages import count, list_names, log
from glyphsmith.core.outputs import refuse_inputs
from glyphsmith.data.checking import digest_of
from glyphsmith.data.splitting import Split
from glyphsmith.data.writing import write_folder
from glyphsmith.document.page import Page, Region
from glyphsmith.evaluation.scoring import read_samples
from glyphsmith.media.encoding import as_png
from glyphsmith.media.loading import Pixels, load_image, read_file
from glyphsmith.media.preprocessing import turned
from glyphsmith.media.rectangles import Rectangle, cut_level
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.reader import Reader
from glyphsmith.training.runs.run_folder import RunFolder
from glyphsmith.training.runs.unrecorded_run import PSEUDO_LABEL_FILE

_LEAST_CONFIDENCE = 0.5
_REJOINED_FOR_EACH = 4
_MOST_CUT_UP = 2000
_ROUND = 192

_Labelled = tuple[bytes, str]


def claim_pseudo_labels(folder: RunFolder, inputs: Iterable[PathLike]) -> None:
    ours = set(folder.pseudo_label_outputs.files())
    refuse_inputs(ours, inputs)
    others = [path for path in folder.pseudo_labels.glob("*") if path not in ours]
    in_the_way = [
        path for path in others if not ours or PSEUDO_LABEL_FILE.fullmatch(path.name) or path.name == "lexicon.txt"
    ]
    if in_the_way or folder.pseudo_labels.is_file():
        raise RefusedError(
            f"{(in_the_way or [folder.pseudo_labels])[0]} is in the way, and was not written by `shrink`. "
            "Move it, or give another folder with --out."
        )


def write_pseudo_labels(
    teacher: ModelFile,
    split: Split,
    images: Sequence[Path],
    folder: RunFolder,
    seed: int,
    seconds: float | None,
    steps: int | None,
) -> bool:
    """Whether there were any. The teacher stops after `seconds`, or at about as many crops as `steps` can use."""
    deadline, rng = monotonic() + (seconds or math.inf), Random(seed)
    known = {item.digest for item in chain(split.train, split.valid)}
    shuffled = rng.sample(images, len(images))
    if split.images:
        rounds = _found(teacher, shuffled, {image.digest for image in split.images.all})
    else:
        rounds = _labelled(teacher, shuffled, known)
    labelled = _until(deadline, rounds)
    crops = list(islice(labelled, steps and 16 * steps))
    if images:
        log.info(
            "The teacher labelled %s in %s, leaving out copies and doubtful ones.",
            count(len(crops), "text"),
            count(len(images), "image"),
        )
    samples = list(rng.sample(split.measured, min(_MOST_CUT_UP, len(split.measured))))
    rejoined = list(islice(_until(deadline, _rejoined(teacher, samples, rng)), steps and 16 * steps))
    log.info("The teacher confirmed %s made from pieces of the training crops.", count(len(rejoined), "crop"))
    outputs = folder.pseudo_label_outputs
    outputs.remove(outputs.files())
    if crops := crops + rejoined:
        write_folder(
            ((Page(regions=[Region(label)]), content) for content, label in crops), folder.pseudo_labels, outputs
        )
    return bool(crops)


def _until(deadline: float, rounds: Iterator[list[_Labelled]]) -> Iterator[_Labelled]:
    while monotonic() < deadline and (crops := next(rounds, None)) is not None:
        yield from crops


def _labelled(teacher: ModelFile, images: Sequence[Path], known: set[int]) -> Iterator[list[_Labelled]]:
    for start in range(0, len(images), _ROUND):
        files = images[start : start + _ROUND]
        readings = dict(zip(files, Reader(teacher, whole=False).read_many(files), strict=True))
        if unusable := [str(file) for file, reading in readings.items() if reading.error]:
            log.warning("Unlabelled files that cannot be read: %s.", list_names(unusable, 5))
        sure = [
            (read_file(file), reading.text)
            for file, reading in readings.items()
            if reading.confidence >= _LEAST_CONFIDENCE
        ]
        # A copy of a validation image must not be trained on.
        yield [crop for crop in sure if digest_of(crop[0]) not in known]


def _found(teacher: ModelFile, images: Sequence[Path], known: set[int]) -> Iterator[list[_Labelled]]:
    """The texts in whole images, cut as the reader gets them."""
    height, margins = teacher.spec.preprocessing.height, teacher.detector.margins
    for file, reading in zip(images, Reader(teacher).read_many(images), strict=True):
        if reading.error:
            log.warning("The unlabelled file %s cannot be read: %s", file, reading.error)
        sure = [region for region in reading.regions if region.confidence >= _LEAST_CONFIDENCE]
        if not sure or digest_of(content := read_file(file)) in known:
            yield []
            continue
        pixels = load_image(content)
        yield [
            (as_png(cut_level(pixels, Rectangle.of(one.points).widened(*margins), height)), one.text) for one in sure
        ]


def _rejoined(teacher: ModelFile, samples: Sequence[Page], rng: Random) -> Iterator[list[_Labelled]]:
    """New texts in real glyphs. One counts only if the teacher reads in it what its pieces should say."""
    cut_up: list[list[tuple[Pixels, str]]] = []
    for _ in range(_REJOINED_FOR_EACH):
        for start in range(0, len(samples), _ROUND):
            if len(cut_up) < len(samples):
                cut_up += _pieces(teacher, samples[start : start + _ROUND])
            made = [_shuffled(pieces, rng) for pieces in cut_up[start : start + _ROUND] if len(pieces) > 3]
            # Back to how the images lie, since the teacher and the student turn them.
            made = [(turned(pixels, -teacher.spec.preprocessing.turn), text) for pixels, text in made]
            readings = Reader(teacher, whole=False).read_many((pixels for pixels, _ in made))
            yield [
                (as_png(pixels), text)
                for (pixels, text), reading in zip(made, readings, strict=True)
                if reading.text == text
            ]


def _pieces(teacher: ModelFile, samples: Sequence[Page]) -> Iterator[list[tuple[Pixels, str]]]:
    """For each crop, its characters' columns; none if the teacher misreads it, or does not see it as one row."""
    for sample, reading in zip(samples, read_samples(teacher, samples, characters=True), strict=True):
        places = [char.position for char in reading.characters if char.position is not None]
        in_order = "".join(char.text for char in reading.characters) == sample.text and places == sorted(places)
        if not (in_order and len(places) == len(sample.text) > 0):
            yield []
            continue
        pixels = teacher.spec.preprocessing.turned(load_image(sample.image.read()))
        cuts = [round((left + right) / 2 * pixels.shape[1]) for left, right in pairwise(places)]
        yield list(zip(np.hsplit(pixels, cuts), sample.text, strict=True))


def _shuffled(pieces: list[tuple[Pixels, str]], rng: Random) -> tuple[Pixels, str]:
    """The first and last pieces hold the margins, so they stay. So do signs and spaces, which give the shape."""
    first, *inner, last = pieces
    movable = [piece for piece in inner if piece[1].isalnum()]
    order = [first, *(rng.choice(movable) if piece[1].isalnum() else piece for piece in inner), last]
    return np.hstack([pixels for pixels, _ in order]), "".join(char for _, char in order)
