import json
import struct

import numpy as np
import pytest
from crops import draw
from hypothesis import given
from hypothesis import strategies as st
from loaded import crops_of
from shards import encoded, framed, masked_crc, record

import glyphsmith
from glyphsmith.core.messages import ImageError, RefusedError
from glyphsmith.document.page import Page, Problem
from glyphsmith.formats.parsers import tfrecord
from glyphsmith.media.loading import load_image
from glyphsmith.text.alphabet import normalise
from glyphsmith.text.charsets import load_charset

PNG = encoded("ab")
CHARSET = "0\t \n9\t<nul>\n1\ta\n2\t’\n2\t'\n2\t‘\n3\té\n"


def rows_of(path, **settings):
    return crops_of(path, **settings).rows


@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("train-00000-of-00512", {"image/encoded": PNG, "image/class": [1, 9], "image/text": "Hé 1"}),
        ("mj-words-0.tfrecord", {"image/encoded": PNG, "text/string": "H[!%&]é[!%&] [!%&]1[!%&]<EOS>"}),
        ("aon.tfrecord", {"image/encoded": PNG, "image/height": 32, "image/transcript": "Hé 1"}),
        ("model_trains.tfrecords", {"image": PNG, "label": "Hé 1"}),
        ("Trains.0.tfrecords", {"input": PNG, "label": "Hé 1"}),
    ],
)
def test_each_systems_layout_is_read_from_its_folder(tmp_path, name, features):
    (tmp_path / name).write_bytes(record(features) * 2)
    assert [(row.text, row.image.read()) for row in rows_of(tmp_path)] == [("Hé 1", PNG)] * 2


def test_fsns_codes_are_decoded_with_the_charset_above_the_shards(tmp_path):
    (tmp_path / "charset_size=10.txt").write_text(CHARSET, encoding="utf-8")
    (tmp_path / "train").mkdir()
    pixels = np.asarray(draw("ab").convert("RGB"))
    raw = {"image/encoded": pixels.tobytes(), "image/format": "RAW", "image/width": pixels.shape[1]}
    shard = record({**raw, "image/class": [1, 2, 0, 3, 9, 9]}) + record({**raw, "image/class": [1, 7]})
    (tmp_path / "train" / "train-00000-of-00001").write_bytes(shard)
    good, bad = rows_of(tmp_path / "train")
    assert good.text == "a' é"
    assert np.array_equal(load_image(good.image.read()), pixels)
    assert "code 7 is not in the charset" in bad.message


def test_class_numbers_take_their_names_from_labels_json(tmp_path):
    (tmp_path / "a.tfrecords").write_bytes(b"".join(record({"image_raw": PNG, "label": n}) for n in range(5)))
    assert [row.text for row in rows_of(tmp_path)] == list("01234")
    (tmp_path / "labels.json").write_text(
        json.dumps({"1": {"name": "oak"}, "2": {"name": "elm"}, "3": {"name": "elm"}})
    )
    *named, unknown = rows_of(tmp_path)
    assert [row.text for row in named] == ["none of these", "oak", "elm (2)", "elm (3)"]
    assert "class 4 is not in labels.json" in unknown.message


@pytest.mark.parametrize(
    ("charset", "content", "label", "alphabet"),
    [
        ("ALPHANUMERIC_LOWER", None, "a1", "0123456789abcdefghijklmnopqrstuvwxyz"),
        ("charset.txt", "A1!\n", "A1", "!1A"),
        ("charset.txt", "A\n1\nZ\n", "A1", "1AZ"),
        ("charset.txt", "0\t<nul>\n1\ta\n1\tA\n2\t1\n", "a1", "1a"),
    ],
)
def test_a_charset_gives_the_alphabet_and_names_labels_outside_it(tmp_path, charset, content, label, alphabet):
    shard = tmp_path / "data.tfrecords"
    shard.write_bytes(b"".join(record({"image": PNG, "label": text}) for text in ("A1", "A1", "A€")))
    if content:
        (tmp_path / charset).write_text(content)
    settings = {"charset": str(tmp_path / charset) if content else charset}
    first, _, outside = rows_of(shard, **settings)
    assert first.text == label
    assert "1 (€)" in outside.message
    assert "".join(sorted(load_charset(settings["charset"]).characters)) == alphabet


def test_a_charset_becomes_the_models_alphabet(tmp_path):
    shard = tmp_path / "data.tfrecords"
    shard.write_bytes(b"".join(record({"image": PNG, "label": text}) for text in ("A1", "A1", "A€")))
    (tmp_path / "charset.txt").write_text("0\t<nul>\n1\ta\n1\tA\n2\t1\n3\tz\n")
    settings = {"charset": str(tmp_path / "charset.txt")}
    summary = glyphsmith.train(shard, tmp_path / "run", steps=0, settings=settings, progress=False)
    assert "".join(glyphsmith.info(summary.model)["alphabet"]) == "1az"
    assert ["1 (€)" in problem.message for problem in summary.problems] == [True]


def test_a_pickled_charset_is_refused(tmp_path):
    (tmp_path / "a.tfrecord").write_bytes(record({"image": PNG, "label": "a"}))
    (tmp_path / "charset.pkl").write_bytes(b"")
    with pytest.raises(RefusedError, match="pickle"):
        rows_of(tmp_path, charset=str(tmp_path / "charset.pkl"))


def test_damage_is_reported_with_its_offset(tmp_path):
    one = record({"image": PNG, "label": "ab"})
    flipped = one[:50] + bytes([one[50] ^ 1]) + one[51:]
    (tmp_path / "shard").write_bytes(one + flipped + framed(b"\xff") + one + one[:-9])
    first, checksum, not_example, fourth, cut = rows_of(tmp_path)
    assert first.text == fourth.text == "ab"
    assert f"offset {len(one)}: its content fails its checksum" in checksum.message
    assert "not an Example" in not_example.message
    assert f"offset {3 * len(one) + 17}: the file is cut short" in cut.message


def test_a_huge_stated_length_is_refused_unread(tmp_path):
    length = struct.pack("<Q", 2**60)
    (tmp_path / "shard").write_bytes(length + masked_crc(length))
    assert "the limit is 268,435,456" in rows_of(tmp_path)[0].message


def test_a_large_shard_is_scanned_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(tfrecord, "_LEAST_BYTES_CACHED", 0)
    scans, scan = [], tfrecord._scan
    monkeypatch.setattr(tfrecord, "_scan", lambda *arguments: scans.append(1) or scan(*arguments))
    shard = tmp_path / "data" / "shard"
    shard.parent.mkdir()
    shard.write_bytes(record({"image": PNG, "label": "ab"}))
    assert rows_of(shard) == rows_of(shard)
    assert len(scans) == 1
    shard.write_bytes(record({"image": PNG, "label": "abc"}))
    assert rows_of(shard)[0].text == "abc"
    assert list(shard.parent.iterdir()) == [shard]


LABELS = st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=20)
RECORDS = st.lists(st.tuples(st.binary(min_size=1, max_size=300), LABELS), min_size=1, max_size=4)


@given(RECORDS)
def test_records_round_trip(tmp_path_factory, pairs):
    shard = tmp_path_factory.getbasetemp() / "round-trip"
    shard.write_bytes(b"".join(record({"image": image, "label": label}) for image, label in pairs))
    assert [(row.image.read(), row.text) for row in rows_of(shard)] == [(i, normalise(text)) for i, text in pairs]


@given(RECORDS, st.data())
def test_damaged_bytes_give_a_problem_and_never_a_wrong_sample(tmp_path_factory, pairs, data):
    content = bytearray(b"".join(record({"image": image, "label": label}) for image, label in pairs))
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    shard = tmp_path_factory.getbasetemp() / "damaged.tfrecord"
    shard.write_bytes(content)
    rows = rows_of(shard)
    assert any(isinstance(row, Problem) for row in rows)
    whole = {(image, normalise(label)) for image, label in pairs}
    assert {(row.image.read(), row.text) for row in rows if isinstance(row, Page)} <= whole


KEYS = [*tfrecord._IMAGE_KEYS, *tfrecord._TEXT_KEYS, "image/class", "image/format", "image/width", "image/height"]
VALUES = st.binary(max_size=12) | st.just("RAW") | st.lists(st.integers(0, 2**63), max_size=3) | st.integers(0, 4)


@given(st.binary(max_size=40).map(framed) | st.dictionaries(st.sampled_from(KEYS), VALUES).map(record))
def test_any_well_framed_content_gives_only_our_own_errors(tmp_path_factory, content):
    shard = tmp_path_factory.getbasetemp() / "odd"
    shard.write_bytes(content)
    (row,) = rows_of(shard)
    try:
        assert isinstance(row, Problem) or isinstance(row.image.read(), bytes)
    except ImageError as error:
        assert ". " in str(error)  # noqa: PT017 - Either outcome is right.
