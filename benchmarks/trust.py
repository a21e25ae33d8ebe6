"""Measure confidence, constraints, the audit and the language model, for docs/benchmarks.md.

    python benchmarks/trust.py SETS confidence pattern lexicon check audit language

SETS is as for accuracy.py, and has the sets that docs/benchmarks.md names. Runs under --out are not repeated.
"""

import argparse
import logging
import random
import re
import string
import time
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sets import Rows, listed, rows_of, some_labels
from stdnum import iso6346

import glyphsmith
from glyphsmith import Reader
from glyphsmith.media.augmentation import with_noise
from glyphsmith.media.loading import Pixels, load_image
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import Constraint
from glyphsmith.text.metrics import score

POOLED = ("plates", "codes", "amounts", "meters", "plates-whole")
PLATE = "[^0-9A-Z][A-Z][0-9A-Z]{5}"
CONTAINER = "[A-Z]{4}[0-9]{7}"
BLANKS = 200


def trained(data: Path, run: Path, budget: str = "120s", **settings: Any) -> Path:
    if not (run / "summary.json").exists():
        glyphsmith.train(data, run, time=budget, settings=settings, overwrite=True, progress=False)
    return run


def texts(model: ModelFile, rows: Rows) -> list[str]:
    return [reading.text for reading in Reader(model).read_many((image for image, _ in rows))]


def textless(rows: Rows, rng: np.random.Generator) -> Pixels:
    """Flat, noise, or a real crop with its text blurred or smeared away: none made as training's blanks are."""
    crop = load_image(rows[rng.integers(len(rows))][0])
    height, width, _ = crop.shape
    kinds = [
        np.full(crop.shape, rng.integers(256, size=3)),
        rng.integers(256, size=crop.shape),
        rng.permutation(crop.reshape(-1, 3)).reshape(crop.shape),
        cv2.GaussianBlur(crop, (0, 0), height / 2),
        np.repeat(np.median(crop, axis=1, keepdims=True), width, axis=1),
    ]
    return np.asarray(kinds[rng.integers(len(kinds))], dtype=np.uint8)


def confidence(sets: Path, out: Path) -> None:
    pairs, invented, rng = [], 0, np.random.default_rng(0)
    for name in POOLED:
        reader, rows = (
            glyphsmith.Reader(trained(sets / name / "train", out / f"{name}-mini-120s-0")),
            rows_of(sets / name / "test"),
        )
        readings = reader.read_many(image for image, _ in rows)
        pairs += [(own.confidence, own.text == label) for own, (_, label) in zip(readings, rows, strict=True)]
        blanks = reader.read_many(textless(rows, rng) for _ in range(BLANKS // len(POOLED)))
        invented += sum(bool(own.text) and own.confidence > 0.5 for own in blanks)
    sure, right = np.array(sorted(pairs, key=lambda pair: pair[0])).T
    error = sum(abs(part.sum()) for part in np.array_split(sure - right, 10)) / len(sure)
    gaps = sure[right == 1, None] - sure[right == 0]
    print(f"{len(sure)} readings: calibration error {error:.3f}, AUROC {np.mean(np.sign(gaps) + 1) / 2:.3f}.")
    print(f"{np.mean(sure >= 0.95):.1%} are 0.95 sure, and {right[sure >= 0.95].mean():.1%} of those are right.")
    print(f"{invented} of {BLANKS} crops without text get a text with a confidence over 0.5.")


def pattern(sets: Path, out: Path) -> None:
    rows = rows_of(sets / "plates" / "test")
    labels = [label for _, label in rows]
    ways: dict[str, dict[str, Any]] = {
        "default": {},
        "unmixed": {"synth_share": 0},
        "brief": {"budget": "5s"},
        "barely": {"steps": 30},
    }
    for (name, options), seed in product(ways.items(), range(3)):
        few = some_labels(sets / "plates" / "train", 50, seed, out / f"plates-50-{seed}.tsv")
        run = trained(few, out / f"plates-50-{name}-{seed}", seed=seed, **options)
        readings = texts(ModelFile(run), rows)
        plain, held = np.array([readings, texts(ModelFile(run).constrained(Constraint(pattern=PLATE)), rows)]) == labels
        misshapen = sum(not re.fullmatch(PLATE, text) for text in readings)
        print(
            f"{name}, seed {seed}: {np.sum(~plain)} mistakes, of which {misshapen} break the pattern. "
            f"It mends {np.sum(held & ~plain)}, and spoils {np.sum(plain & ~held)}."
        )


def lexicon(sets: Path, out: Path) -> None:
    run, rows = trained(sets / "scene" / "train", out / "scene-mini-120s-0"), rows_of(sets / "scene" / "test")
    words, rng, model, right = sorted({label for _, label in rows}), random.Random(0), ModelFile(run), 0
    plain = np.mean([text == label for text, (_, label) in zip(texts(model, rows), rows, strict=True)])
    for image, label in rows:
        entries = [label, *[word for word in rng.sample(words, 50) if word != label][:49]]
        right += texts(model.changed(constraint=Constraint(lexicon=tuple(entries))), [(image, label)]) == [label]
    print(f"Exact match: {plain:.1%} plainly, and {right / len(rows):.1%} with 50 words.")
    large = set(words)
    while len(large) < 100_000:
        large.add(rng.choice(words)[: rng.randint(1, 5)] + rng.choice(words)[-rng.randint(1, 5) :])
    reader, timings = glyphsmith.Reader(run, lexicon=sorted(large)), []
    for image, _ in rows:
        started = time.perf_counter()
        timings.append((reader.read(image).constraint == "forced", 1000 * (time.perf_counter() - started)))
    forced, spent = np.array(timings).T
    print(f"With 100,000 words: {spent.mean():.1f} ms a crop, and {spent[forced == 1].mean():.1f} where it searches.")


def containers(folder: Path, count: int, seed: int) -> Path:
    """Rendered numbers of ISO 6346."""
    if not folder.exists():
        rng, words = random.Random(seed), folder.with_suffix(".txt")
        stems = [f"{''.join(rng.choices(string.ascii_uppercase, k=3))}U{rng.randrange(10**6):06}" for _ in range(count)]
        words.parent.mkdir(parents=True, exist_ok=True)
        words.write_text("".join(f"{stem}{iso6346.calc_check_digit(stem)}\n" for stem in stems))
        glyphsmith.render(folder, words=words, count=count, styles=["sign", "print"], seed=seed, progress=False)
    return folder


def degraded(image: Path, rng: np.random.Generator) -> Pixels:
    scale = rng.uniform(0.25, 0.6)
    small = cv2.resize(load_image(image), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return with_noise(np.asarray(cv2.GaussianBlur(small, (0, 0), rng.uniform(0.3, 0.9))), rng.uniform(0, 12), rng)


def check(sets: Path, out: Path) -> None:
    rows, rng = rows_of(containers(out / "containers-test", 1000, 0)), np.random.default_rng(0)
    images, labels = [degraded(image, rng) for image, _ in rows], [label for _, label in rows]
    train = containers(out / "containers-train", 600, 1)
    runs = [trained(train, out / f"containers-{seed}", "30s", seed=seed) for seed in range(3)]
    for model in ("mini", *map(str, runs)):
        plain = list(Reader(model, pattern=CONTAINER, language_model=False).read_many(images, top=3))
        tops = [[own.text, *(other.text for other in own.alternatives)] for own in plain]
        first_valid = [next(filter(iso6346.is_valid, own), "") for own in tops]
        checked = list(Reader(model, pattern=CONTAINER, check="iso6346", language_model=False).read_many(images))
        by_pattern, by_top, by_check = (
            np.array([[own.text for own in plain], first_valid, [own.text for own in checked]]) == labels
        )
        is_sure = np.array([own.confidence >= 0.9 for own in checked])
        print(
            f"{Path(model).name}: {by_pattern.sum()} right by the pattern, {by_top.sum()} by the top three, and "
            f"{by_check.sum()} by the check, which is sure of {is_sure.sum()}; {np.sum(is_sure & ~by_check)} are wrong."
        )


def audit(sets: Path, out: Path) -> None:
    for name in ("plates", "amounts"):
        rows, rng = rows_of(sets / name / "train"), random.Random(0)
        characters, spoilt = "".join(label for _, label in rows), set()
        for index in rng.sample(range(len(rows)), len(rows) // 20):
            image, label = rows[index]
            place = rng.randrange(len(label))
            rows[index] = image, label[:place] + rng.choice(characters.replace(label[place], "")) + label[place + 1 :]
            spoilt.add(image)
        suspects = glyphsmith.audit(listed(rows, out / f"{name}-spoilt.tsv"), progress=False).suspects
        found = spoilt & {Path(own.file).resolve() for own in suspects[: len(rows) // 10]}
        print(f"{name}: {len(found)} of the {len(spoilt)} changed labels are in the top tenth.")


def language(sets: Path, out: Path) -> None:
    run = trained(sets / "handwriting" / "train", out / "handwriting-mini-300s-0", "300s")
    model, rows = ModelFile(run), rows_of(sets / "handwriting" / "test")
    for own in (model, model.changed(language=None)):
        started = time.perf_counter()
        cer = score(zip((label for _, label in rows), texts(own, rows), strict=True)).cer
        milliseconds = 1000 * (time.perf_counter() - started) / len(rows)
        print(f"{'With' if own.spec.language else 'Without'} it: CER {cer:.2%}, {milliseconds:.1f} ms a line.")


def main() -> None:
    trials = {trial.__name__: trial for trial in (confidence, pattern, lexicon, check, audit, language)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="SETS", type=Path)
    parser.add_argument("trials", nargs="+", choices=trials)
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    options = parser.parse_args()
    # Else each of thousands of lexicons names the words that the model cannot give.
    logging.getLogger("glyphsmith").disabled = True
    for name in options.trials:
        trials[name](options.folder, options.out)


if __name__ == "__main__":
    main()
