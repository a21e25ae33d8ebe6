"""Data frames and (image, text) pairs, wherever a job takes data."""

import io
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
from crops import draw, random_labels, write_set
from loaded import crops_of
from PIL import Image

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.dataset import load_datasets
from glyphsmith.data.sources import as_sources, kept_in_run
from glyphsmith.document.page import Region

LABELS = ["007", "NA", "", "é 1"]
LEVEL = ((20, 10), (100, 10), (100, 40), (20, 40))
PHOTO = np.random.default_rng(0).integers(0, 256, (100, 200, 3), np.uint8)
KINDS = {
    "path": lambda file: file,
    "name": str,
    "bytes": lambda file: file.read_bytes(),
    "file": lambda file: io.BytesIO(file.read_bytes()),
    "PIL": lambda file: Image.open(io.BytesIO(file.read_bytes())),
    "array": lambda file: np.asarray(Image.open(io.BytesIO(file.read_bytes()))),
}
HOLDERS = {
    "pairs": lambda images, texts: list(zip(images, texts, strict=True)),
    "pandas": lambda images, texts: pd.DataFrame({"text": texts, "image": pd.Series(images, dtype=object)}),
    "polars": lambda images, texts: pl.DataFrame({"image": pl.Series(images, dtype=pl.Object), "text": texts}),
}


@pytest.fixture
def folder(tmp_path):
    return write_set(tmp_path / "set", LABELS, [draw(label) for label in LABELS])


def contents(dataset):
    return [(page.regions, page.group, page.load().tobytes()) for page in dataset.pages], len(dataset.problems)


def read(data, tmp_path, whole=False, **settings):
    """It must give the same from memory, and again from a run's copy."""
    (direct,) = load_datasets(as_sources(data), DataSettings(**settings), whole=whole)
    with kept_in_run(tmp_path / "run", data, ()) as (paths, _):
        assert contents(load_datasets(paths, DataSettings(**settings), whole=whole)[0]) == contents(direct)
    return direct


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("kind", KINDS)
def test_any_kind_of_image_gives_what_its_folder_does(folder, tmp_path, holder, kind):
    data = HOLDERS[holder](list(map(KINDS[kind], sorted(folder.glob("*.png")))), LABELS)
    assert contents(read(data, tmp_path)) == contents(crops_of(folder))


def test_a_frame_has_its_columns_found_or_named_and_its_gaps_reported(folder, tmp_path, caplog):
    names = [str(file) for file in sorted(folder.glob("*.png"))]
    frame = pd.DataFrame({"path": [*names[:3], None], "plate": ["A", None, "C", "D"], "day": pd.Timestamp(0)})
    found = read(frame, tmp_path, group_column="day")
    assert [page.text for page in found.pages] == ["A", "C"]
    assert [problem.message[:9] for problem in found.problems] == ["<data>#2:", "<data>#4:"]
    assert read(frame.assign(mine="X"), tmp_path, label_column="mine").pages[0].text == "X"
    assert not read(frame.assign(plate=[7.0, None, 1.5, 2]), tmp_path).pages
    assert read(frame.assign(plate=7), tmp_path).pages[0].text == "7"
    assert "leading zeros" in caplog.text


def test_relative_paths_hold_from_any_folder_in_a_copy(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    with kept_in_run(tmp_path / "run", [("000.png", "A")], ()) as ((copy,), _):
        monkeypatch.chdir(tmp_path)
        assert [page.name for page in crops_of(copy, opened="all").pages] == [str(folder / "000.png")]


def test_whole_images_take_texts_and_regions(tmp_path):
    regions = [Region("A", points=LEVEL), {"points": np.array(LEVEL), "ignore": True}, "B"]
    pairs = [(PHOTO, regions), (PHOTO[::-1], ["C", "D"]), (PHOTO[:, ::-1], [])]
    assert [page.regions for page in read(pairs, tmp_path, whole=True).pages] == [
        [Region("A", points=LEVEL), Region(points=LEVEL, ignored=True), Region("B")],
        [Region("C"), Region("D")],
        [],
    ]
    (crop,) = read([(PHOTO, regions[:2])], tmp_path).pages
    assert np.array_equal(crop.load(), PHOTO[10:40, 20:100])
    frame = pd.DataFrame({"image": [PHOTO] * 2, "text": ["A", "B"], "points": [np.array(LEVEL)] * 2})
    assert [page.texts for page in read(frame, tmp_path, whole=True).pages] == [["A", "B"]]


def test_a_generator_may_use_one_buffer_and_is_taken_once(tmp_path):
    def pairs():
        buffer = np.zeros((20, 60), np.uint8)
        for number in np.arange(3):
            buffer[:] = number
            yield buffer, number

    assert glyphsmith.convert(pairs(), tmp_path / "out").samples == 3
    assert [(page.text, page.load().max()) for page in crops_of(tmp_path / "out").pages] == [
        ("0", 0),
        ("1", 1),
        ("2", 2),
    ]
    assert glyphsmith.check((photo, [Region("A", points=LEVEL)]) for photo in [PHOTO]).boxes.boxes == 1


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (7, "not a pair"),
        (PHOTO, "not a pair"),
        ({"a.png": "A"}, "items"),
        (([PHOTO] * 3, ["A"] * 3), r"zip\(images, texts\)"),
        ([("A", PHOTO)], "in that order"),
        ([(PHOTO, "A"), "folder"], "Item 2 of <data>"),
        (["folder", (PHOTO, "A")], "only pairs"),
        ([(PHOTO / 255, "A")], "Item 1 .* uint8"),
        ([(io.StringIO("x"), "A")], "binary mode"),
        ([(PHOTO, [{"text": "A", "bbox": LEVEL}])], "region that cannot be used"),
        (pl.LazyFrame({"image": ["a.png"]}), "collect"),
        (pd.DataFrame([["a.png", "A", "B"]], columns=["image", "text", "text"]), "several columns"),
        (pd.DataFrame({"image": ["a.png"], "one": "A", "two": "B"}), "label_column"),
        (pd.DataFrame({"image": [], "text": []}), "is empty"),
    ],
)
def test_mistaken_data_is_refused_with_its_remedy(data, cause):
    with pytest.raises(RefusedError, match=cause):
        glyphsmith.check(data)


def test_a_run_keeps_a_copy_from_which_it_goes_on(tmp_path):
    pairs, run = [(draw(label), label) for label in random_labels(16)], tmp_path / "run"
    options = {"base": "none", "settings": {"height": 16, "batch_size": 4, "validations": 1}}
    with pytest.raises(RefusedError, match="no column `mine`"):
        glyphsmith.train(pairs, run, settings={"label_column": "mine"})
    assert not run.exists()
    glyphsmith.train(pairs[:12], run, valid=pairs[12:], steps=1, **options)
    copies = sorted((run / "copied-data").iterdir())
    with pytest.raises(RefusedError, match="already holds a run"):
        glyphsmith.train(pairs[:12], run, valid=pairs[13:], steps=1, **options)
    assert sorted((run / "copied-data").iterdir()) == copies
    assert glyphsmith.train(out=run, resume=True, steps=2).train_samples == 12
    assert (run / "validation-valid.jsonl").is_file()
    shutil.rmtree(run / "copied-data")
    assert glyphsmith.train(pairs[:12], run, valid=pairs[12:], resume=True, steps=2).train_samples == 12
    result = glyphsmith.evaluate(run, pairs[12:], results=tmp_path / "results")
    assert (result.sets[0].data, result.pooled.samples) == ("<data>", 4)
    assert (tmp_path / "results" / "data.jsonl").is_file()
