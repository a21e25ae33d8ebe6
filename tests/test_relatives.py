"""Validation never sees a copy of a training image, another photograph of its plate, or a line of its page."""

import json
from pathlib import Path

import numpy as np
import pytest
from folders import put
from PIL import Image

import glyphsmith
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data import checking
from glyphsmith.training.nets.checkpoint import Checkpoint
from glyphsmith.training.runs.run_data import load_data


def noise(seed, size=(48, 16)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, size[::-1], np.uint8))


def crops(folder, rows):
    put(folder, {name: noise(seed) for seed, (name, _) in enumerate(rows)})
    return put(folder, {"labels.tsv": "".join(f"{name}\t{text}\n" for name, text in rows)})


def word(number):
    return "".join(chr(ord("a") + int(digit)) for digit in f"{number:03}")


def copies(text_of=word, count=60):
    return [(f"car{n}_jpg.rf.{3 * n + copy:032x}.png", text_of(n)) for n in range(count) for copy in range(3)]


def photographs(text_of=lambda number: f"AB {1000 + number}", count=60):
    return [(f"{number}-{take}.png", text_of(number)) for number in range(count) for take in range(3)]


def sides(data, **values):
    split = load_data(Settings(data=[data], **{"valid_share": 0.3} | values))[0]
    return [[page.texts[0] for page in side] for side in (split.train_pages, split.valid_pages)]


def on_both_sides(data, **values):
    train, valid = sides(data, **values)
    assert valid
    return set(train) & set(valid)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("rows", [copies(), photographs()], ids=["Roboflow's copies", "photographs of one plate"])
def test_relatives_stay_on_one_side_also_after_conversion(tmp_path, rows, whole):
    data = crops(tmp_path / "data", rows)
    assert on_both_sides(data, whole=whole, keep_together="none")
    assert not on_both_sides(data, whole=whole)
    assert 0.15 < len(sides(data, whole=whole)[1]) / len(rows) < 0.45
    assert not on_both_sides(glyphsmith.convert(data, tmp_path / "out", whole=whole).out, whole=whole)


@pytest.mark.parametrize("text_of", [word, lambda number: f"{1000 + number % 12}"], ids=["words", "common values"])
def test_words_and_common_values_are_split_image_by_image(tmp_path, text_of):
    data = crops(tmp_path, photographs(text_of))
    assert sides(data) == sides(data, keep_together="none")


def test_of_large_data_no_unopened_relative_is_trained_on(tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "LARGE", 200)
    monkeypatch.setattr(checking, "OPENED_OF_LARGE", 100)
    assert not on_both_sides(crops(tmp_path, copies(count=50) + photographs(count=50)))


@pytest.mark.parametrize("out", ["lines", "lines.lmdb", "lines.parquet"])
@pytest.mark.parametrize("group_column", [None, "writer"])
def test_converted_lines_keep_their_pages_and_groups(tmp_path, out, group_column):
    """A line's text names its page, and its writer by its first two letters."""
    put(tmp_path / "pages", {f"{page}.png": noise(page, (40, 40)) for page in range(30)})
    rows = [f"{n}.png,{word(n // 2)[1:]}{'xy'[n % 2]},{n // 2},0,{y},30,8" for n in range(30) for y in (0, 10, 20)]
    pages = put(tmp_path / "pages", {"boxes.csv": "\n".join(["file,text,writer,x,y,w,h", *rows])})
    lines = glyphsmith.convert(pages, tmp_path / out, settings={"group_column": group_column, "label_column": "text"})
    again = glyphsmith.convert(lines.out, tmp_path / "again")
    for data in (lines.out, again.out):
        train, valid = ({text[: 2 if group_column else 3] for text in side} for side in sides(data))
        assert (bool(valid), train & valid) == (True, set())


def test_a_records_group_holds_for_its_crops(tmp_path):
    put(tmp_path, {f"{number}.png": noise(number) for number in range(40)})
    box = [[0, 0], [30, 0], [30, 9], [0, 9]]
    records = (
        {"file": f"{n}.png", "group": n // 4, "regions": [{"text": word(n // 4), "points": box}]} for n in range(40)
    )
    assert not on_both_sides(put(tmp_path, {"labels.jsonl": "\n".join(map(json.dumps, records))}))


def test_a_classifier_keeps_every_class_in_training(tmp_path):
    data = put(tmp_path / "data", {f"part{n // 4:02}/{n}.png": noise(n) for n in range(120)})
    summary = glyphsmith.train(data, tmp_path / "run", steps=0, progress=False)
    classes = [Path(file).parent.name for file in summary.validation_files]
    assert max(map(classes.count, classes)) < 4


def test_an_interrupted_run_of_an_earlier_release_keeps_its_split(tmp_path, crash_at, caplog):
    data, run = crops(tmp_path / "data", copies(lambda number: f"{1000 + number}", count=12)), tmp_path / "run"
    earlier = {"keep_together": "none", "checkpoint_steps": 1, "valid_share": 0.3}
    crash_at(1, data, run, steps=2, settings=earlier, progress=False)
    file = max(run.glob("checkpoints/step-*"))
    checkpoint = Checkpoint.load(file)
    identity = checkpoint.run["identity"]
    del identity["settings"]["keep_together"], identity["asked"]["keep_together"]
    identity["cutting"] = 2
    file.write_bytes(checkpoint.to_bytes())
    summary = glyphsmith.train(data, run, resume=True, progress=False)
    assert (summary.steps, summary.train_samples) == (2, len(sides(data, keep_together="none")[0]))
    assert "otherwise" not in caplog.text
