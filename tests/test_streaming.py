"""Several sources, groups, and data too large to open before the run."""

from collections import Counter
from pathlib import Path

import pytest
import torch
from crops import draw, random_labels, write_set
from shards import encoded, record

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.data import checking
from glyphsmith.training.engine.learner import Learner
from glyphsmith.training.nets.bases import load_base


@pytest.fixture
def batches(monkeypatch):
    """The labels of each step."""
    seen, step = [], Learner.step

    def watched(self, parts, *schedule):
        seen.append([label for part in parts for batch in part.values() for label in batch.labels])
        return step(self, parts, *schedule)

    monkeypatch.setattr(Learner, "step", watched)
    return seen


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(checking, "LARGE", 200)
    monkeypatch.setattr(checking, "OPENED_OF_LARGE", 100)


def test_spawned_workers_give_the_weights_of_no_workers(digits, tmp_path, batches):
    sources = [digits, glyphsmith.convert(digits, digits.parent / "données 图.lmdb").out]
    sources.append(glyphsmith.convert(digits, tmp_path / "图.parquet").out)
    weights = []
    for workers in (0, 2):
        settings = {"workers": workers, "batch_size": 32, "validations": 1, "height": 16}
        summary = glyphsmith.train(sources, tmp_path / str(workers), steps=20, settings=settings, progress=False)
        assert summary.epochs > 1
        weights.append(load_base(str(summary.model)).network.weights())
    assert batches[:20] == batches[20:]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_each_batch_has_its_shares_whatever_the_sizes(digits, tmp_path, batches):
    lines = write_set(tmp_path / "lines", random_labels(3, "AB", length=20))
    settings = {"shares": "3, 1", "batch_size": 16, "blank_share": 0, "height": 16, "validations": 1}
    glyphsmith.train([digits, lines], tmp_path / "run", valid=lines, steps=18, settings=settings, progress=False)
    assert [Counter(map(len, labels)) for labels in batches] == [{4: 12, 20: 4}] * 18
    assert {label for labels in batches for label in labels} >= set(random_labels(200))
    with pytest.raises(RefusedError, match="2 numbers for 1 data sets"):
        glyphsmith.train(digits, tmp_path / "other", settings=settings)


def test_a_group_stays_on_one_side(digits, tmp_path):
    rows = "".join(
        f"{digits}/{index:03}.png,{label},car{index % 40}\n" for index, label in enumerate(random_labels(200))
    )
    (tmp_path / "cars.csv").write_text("file,text,Vehicle\n" + rows, encoding="utf-8")
    summary = glyphsmith.train(tmp_path / "cars.csv", tmp_path / "run", steps=0, settings={"group_column": "vehicle"})
    assert set(Counter(int(Path(file).stem) % 40 for file in summary.validation_files).values()) == {5}
    with pytest.raises(RefusedError, match="no column `page`"):
        glyphsmith.train(tmp_path / "cars.csv", tmp_path / "other", settings={"group_column": "page"})


def test_large_data_is_checked_as_it_is_met_and_never_leaks_validation(tmp_path, large, batches, monkeypatch):
    labels = random_labels(300, length=5) * 2
    images = [encoded(label) for label in labels]
    images[::50] = [b"no image"] * 12
    (tmp_path / "shard").write_bytes(
        b"".join(record({"image": i, "label": t}) for i, t in zip(images, labels, strict=True))
    )
    opened, load = [], checking.load_grey_or_rgb
    monkeypatch.setattr(checking, "load_grey_or_rgb", lambda content, note: opened.append(1) or load(content))
    summary = glyphsmith.train(
        tmp_path / "shard",
        tmp_path / "run",
        steps=20,
        settings={"batch_size": 32, "blank_share": 0, "height": 16, "validations": 1},
    )
    assert len(opened) == 100
    assert "workers: 0" not in (tmp_path / "run" / "config.yaml").read_text()
    assert sum("not an image" in problem.message for problem in summary.problems) == 12
    held_out = {labels[int(name.partition("#")[2]) - 1] for name in summary.validation_files}
    trained = {label for step in batches for label in step}
    assert len(held_out) > 20
    assert not held_out & trained
    assert len(held_out | trained) == len(set(labels) - set(labels[::50]))


def test_large_data_that_is_mostly_bad_is_refused(tmp_path, large):
    folder = write_set(tmp_path / "data", ["1"], [draw("1")])
    (folder / "labels.tsv").write_text("".join(f"{index:03}.png\t1\n" for index in range(300)))
    with pytest.raises(RefusedError, match="of the 100 images tried"):
        glyphsmith.train(folder, tmp_path / "run")
