"""Finding out what a folder holds, and the formats without a list."""

import json
import os
import pickle
from pathlib import Path

import lmdb
import pyarrow
import pyarrow.parquet
import pytest
from crops import draw, random_labels, write_set
from formats.other_tools import TOOLS
from loaded import crops_of
from shards import encoded, record

import glyphsmith
from glyphsmith.core.messages import RefusedError


def labels_of(path, **settings):
    return [getattr(row, "message", None) or row.text for row in crops_of(path, **settings).rows]


def write_images(folder, names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        draw("1", seed=seed).save(folder / name)
    return folder


@pytest.mark.parametrize("tool", TOOLS)
def test_data_as_other_tools_write_it_is_converted_whole(tmp_path, tool):
    write, labels = TOOLS[tool]
    (tmp_path / "data").mkdir()
    result = glyphsmith.convert(write(tmp_path / "data"), tmp_path / "out")
    assert (result.samples, result.problems) == (len(labels), [])
    assert labels_of(result.out) == labels


def test_pairs_are_read_from_a_folder_or_a_glob(tmp_path):
    write_images(tmp_path, ["a.bin.png", "deep/b.v2.jpg", "lonely.png"])
    for name, text in (("a.gt.txt", "\ufeff a b\r\n"), ("deep/b.v2.gt.txt", "007"), ("orphan.gt.txt", "x")):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
    first, second, lonely, orphan = labels_of(tmp_path)
    assert (first, second) == (" a b", "007")
    assert "no lonely.gt.txt" in lonely
    assert "no image" in orphan
    assert (
        labels_of(tmp_path / "a*") == labels_of(tmp_path / "a.gt.txt") == labels_of(tmp_path / "*.bin.png") == [" a b"]
    )


@pytest.mark.parametrize(
    ("names", "settings", "labels"),
    [
        (["007.png", "1.50.png", "AB 12.jpg"], {}, ["007", "1.50", "AB 12"]),
        (["ab3x_0f3a.png", "k9_1_2.png"], {}, ["ab3x", "k9"]),
        (["1_Word_55.jpg", "2_1984_7.jpg"], {}, ["Word", "1984"]),
        (["cam1-AB.png", "sub/cam2-CD.png"], {"label_regex": r"-(\w+)"}, ["AB", "CD"]),
        (["apple.png"], {"label_regex": r".*?(?=\.)"}, ["apple"]),
        (["7/a.png", "NaN/a.png", "NaN/deep/b.png"], {}, ["7", "NaN", "NaN"]),
        (["day1/AB.png", "day2/CD.png"], {"format": "names"}, ["AB", "CD"]),
    ],
)
def test_labels_from_names_are_previewed(tmp_path, caplog, names, settings, labels):
    assert labels_of(write_images(tmp_path, names), **settings) == labels
    assert f'{names[0]} is "{labels[0]}"' in caplog.text


@pytest.mark.parametrize(
    "names",
    [
        ["IMG_0001.jpg"],
        ["DSC04711.JPG", "P1010001.JPG", "PXL_20240101_101010.jpg"],
        ["20240101_101010.jpg", "Screenshot 2024-01-01 at 10.10.png"],
        ["0001.png", "0002.png", "0004.png"],
        ["meter1.png", "meter2.png"],
        ["plate_1.png", "plate_77.png", "plate_912.png"],
        ["6c5bec3e-68aa-4794-bff1-116e7db7ae0c.png"],
    ],
)
def test_names_that_are_no_labels_are_refused(tmp_path, names):
    with pytest.raises(RefusedError, match=r"Found no labels.*label_regex"):
        labels_of(write_images(tmp_path, names))


def test_a_folder_with_several_sets_is_refused_and_a_glob_chooses(tmp_path):
    write_images(tmp_path / "lists", ["a.png"])
    for name in ("train", "test"):
        (tmp_path / "lists" / f"{name}.txt").write_text(f"a.png\t{name}\n")
        (tmp_path / "shards" / name).mkdir(parents=True)
        (tmp_path / "shards" / name / "00").write_bytes(record({"image": encoded("1"), "label": name}))
        write_images(tmp_path / "classes" / name, ["a/1.png", "b/1.png"])
    for folder in ("lists", "shards", "classes"):
        with pytest.raises(RefusedError, match=r"several .*test.*train"):
            labels_of(tmp_path / folder)
    assert labels_of(tmp_path / "lists/tr*.txt") == labels_of(tmp_path / "shards/train/*") == ["train"]


def test_odd_names_are_problems_or_spelled_out_and_never_a_crash(tmp_path):
    write_images(tmp_path / "pairs", ["caf\udce9.png"])
    (tmp_path / "pairs" / "caf\udce9.gt.txt").write_text("1")
    (row,) = crops_of(tmp_path / "pairs").rows
    assert row.name.endswith("caf\\udce9.png")
    assert row.listed_in.endswith("caf\\udce9.gt.txt")
    assert glyphsmith.check(tmp_path / "pairs").samples == 1
    os.mkfifo(tmp_path / "pipe.png")
    (tmp_path / "labels.tsv").write_text(f"pipe.png\t1\n{'a/' * 3000}b.png\t1\n")
    assert [problem.line for problem in glyphsmith.check(tmp_path).problems] == [1, 2]


def test_other_text_files_are_not_taken_for_labels(tmp_path):
    write_images(tmp_path, ["a.png"])
    (tmp_path / "gt.txt").write_text('a.png, "AB"\n')
    (tmp_path / "coords.txt").write_text("a.png,0,0,9,0,9,9,0,9\n")
    (tmp_path / "README.txt").write_text("Crops\n=====\nMade last week.\nSee a.png for one.\nThanks.\n")
    assert labels_of(tmp_path) == ["AB"]


@pytest.mark.parametrize("name", ["folder", "out.lmdb", "out.parquet"])
def test_convert_keeps_labels_and_image_bytes(tmp_path, cli, name):
    images = {
        "007": encoded("1", "JPEG"),
        '"a""b"': encoded("2", "WEBP"),
        " é ": encoded("3", "TIFF"),
        "": encoded("4"),
    }
    (tmp_path / "shard").write_bytes(b"".join(record({"image": i, "label": t}) for t, i in images.items()))
    assert "Wrote 4 samples" in cli("convert", "shard", name).stdout
    source = crops_of(tmp_path / name)
    rows = pickle.loads(pickle.dumps(source.rows))
    assert {row.text: row.image.read() for row in rows} == images
    assert "already exists" in cli("convert", "shard", name, status=2).stderr


def test_convert_writes_only_inside_out_whatever_the_names(tmp_path):
    data = write_images(tmp_path / "deep" / "data", ["a.png", "../../b.png"])
    (data / "labels.tsv").write_text(f"a.png\t../../../escape\n../../b.png\t/etc/x\n{tmp_path}/b.png\tC:\\x\n")
    before = set(tmp_path.rglob("*"))
    assert glyphsmith.convert(data, tmp_path / "out").samples == 3
    written = {path.relative_to(tmp_path).as_posix() for path in set(tmp_path.rglob("*")) - before}
    assert written == {"out", "out/labels.tsv", "out/0000001.png", "out/0000002.png", "out/0000003.png"}


def test_a_failed_conversion_leaves_nothing_that_passes_for_data(digits, tmp_path, monkeypatch):
    write = Path.write_bytes

    def fill_disk(path, content):
        if path.name == "0000003.png":
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill_disk)
    with pytest.raises(glyphsmith.GlyphsmithError, match="No space left"):
        glyphsmith.convert(digits, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_lmdb_grows_as_needed_and_is_read_without_a_lock(digits, tmp_path):
    small = glyphsmith.convert(write_set(tmp_path / "ten", random_labels(10)), tmp_path / "ten.lmdb").out
    assert len(labels_of(small)) == 10
    assert [(file.name, file.stat().st_size < 10**7) for file in small.iterdir()] == [("data.mdb", True)]
    larger = write_set(tmp_path / "larger", ["1"] * 30, [draw("1", (400, 400), seed) for seed in range(30)])
    assert (glyphsmith.convert(larger, tmp_path / "larger.lmdb").out / "data.mdb").stat().st_size > 1 << 20
    assert glyphsmith.check(tmp_path / "larger.lmdb").samples == 30


def test_a_damaged_lmdb_is_refused(digits, tmp_path):
    whole = (glyphsmith.convert(digits, tmp_path / "whole.lmdb").out / "data.mdb").read_bytes()
    for name, content, cause in (("cut", whole[:20_000], "cut short"), ("text", b"no" * 9999, "not a whole LMDB")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "data.mdb").write_bytes(content)
        with pytest.raises(RefusedError, match=cause):
            labels_of(tmp_path / name)
    with lmdb.open(str(tmp_path / "boastful")) as environment, environment.begin(write=True) as transaction:
        transaction.put(b"num-samples", b"999999999999")
    with pytest.raises(RefusedError, match="no true count"):
        labels_of(tmp_path / "boastful")


def test_parquet_with_class_numbers_paths_and_gaps(tmp_path):
    write_images(tmp_path, ["a.png"])
    images = [{"bytes": encoded("1"), "path": None}, {"bytes": None, "path": "a.png"}, None]
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["oak", "elm"]}}}})}
    pyarrow.parquet.write_table(
        pyarrow.table({"label": [1, 0, 0], "pic": images}, metadata=metadata), tmp_path / "a.parquet"
    )
    result = glyphsmith.convert(tmp_path / "a.parquet", tmp_path / "out")
    assert labels_of(result.out) == ["elm", "oak"]
    assert "holds no image" in result.problems[0].message
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-9])
    with pytest.raises(RefusedError, match="not a whole Parquet file"):
        labels_of(tmp_path / "cut.parquet")


def test_check_describes_data_and_finds_copies(tmp_path, cli):
    same, other = draw("1"), draw("22")
    first = write_set(tmp_path / "first", ["aaaaa", "aaaaa", "b", ""], [same, same, other, draw("")])
    second = write_set(tmp_path / "second", ["c"], [other])
    result = glyphsmith.check([first, second])
    assert (result.samples, result.problems, result.empty_labels) == (5, [], 1)
    assert (result.alphabet, result.rare) == ({"a": 10, "b": 1, "c": 1}, {"b": 1, "c": 1})
    assert (result.lengths.most, result.heights.median, result.widths.most) == (5, 32, other.width)
    assert [copies.labels for copies in result.duplicates + result.conflicts] == [["aaaaa"] * 2, ["b", "c"]]
    assert [overlap.images for overlap in result.overlaps] == [1]
    printed = cli("check", "first", "second").stdout
    assert all(part in printed for part in ("list", "2 (b c)", "different labels", "1 image in common"))
    summary = glyphsmith.train([first, second], tmp_path / "run", steps=0, progress=False)
    assert any("different labels" in warning for warning in summary.warnings)
