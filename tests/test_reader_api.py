"""`Reader` does from Python all that `glyphsmith read` does."""

import dataclasses
import gc
import io
import pickle
import re
import sys
import weakref

import numpy as np
import pytest
from crops import SENTENCES, draw, page_of
from lxml import html
from test_documents import save_book, saved
from trained import json_lines

import glyphsmith
from glyphsmith import GlyphsmithError


@pytest.fixture(scope="module")
def crops():
    return glyphsmith.Reader("mini", threads=1)


@pytest.fixture(scope="module")
def pages():
    return glyphsmith.Reader("mini", threads=1, whole=True)


@pytest.fixture
def scans(tmp_path):
    (folder := tmp_path / "scans").mkdir()
    page_of(SENTENCES[:1], (400, 64)).save(folder / "a.png")
    save_book(folder / "b.tif")
    (folder / "c.png").write_bytes(b"no image")
    return folder


@pytest.fixture
def notebook(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)


def test_a_file_object_is_an_image_wherever_its_position_is(crops, pages, scans, tmp_path):
    draw("4071").save(written := io.BytesIO(), "PNG")
    draw("2958").save(path := tmp_path / "a.png")
    with path.open("rb") as file, path.open() as as_text:
        first, second, bad = crops.read_many([written, file, as_text])
        with pytest.raises(GlyphsmithError, match="takes several images"):
            crops.read_many(file)
    assert (first.text, first.file, second.text, second.file) == ("4071", None, "2958", str(path))
    assert "binary mode" in bad.error
    assert crops.read(written) == first
    with (scans / "b.tif").open("rb") as file:
        assert [(own.page, own.text) for own in pages.read_pages(file)] == list(enumerate(SENTENCES[:3], 1))
    with pytest.raises(GlyphsmithError, match="closed file"):
        pages.read_pages(file)


def test_a_folder_gives_what_the_command_prints(pages, scans, cli, tmp_path):
    readings = list(pages.read_many(scans, top=2, min_confidence=0.9, draw=tmp_path / "drawn", progress=True))
    printed = cli("read", "mini", scans, "--whole", "--json", "--top", 2, "--min-confidence", 0.9, status=3)
    assert [reading.to_dict() for reading in readings] == json_lines(printed.stdout)
    assert [(own.file[-5:], own.page) for own in readings[:3]] == [("a.png", None), ("b.tif", 1), ("b.tif", 2)]
    assert len(list(tmp_path.glob("drawn/*.jpg"))) == 4
    assert [own.file for own in pages.read_many(f"{scans}/[a]*")] == [str(scans / "a.png")]


def test_a_list_gives_exactly_one_reading_for_each_entry(crops, pages, scans, tmp_path):
    column = np.array([str(scans / "b.tif"), float("nan"), None, str(scans / "a.png")], object)
    assert [bool(reading.error) for reading in pages.read_many(column)] == [True, True, True, False]
    with pytest.raises(GlyphsmithError, match="one column"):
        crops.read_many(type("Table", (list,), {"columns": ["path"], "shape": (1, 1)})(["path"]))
    with pytest.raises(GlyphsmithError, match="by their paths"):
        pages.read_many([draw("1")], draw=tmp_path / "drawn")


def test_a_box_may_have_fractions_and_an_argument_of_the_wrong_kind_is_refused(crops):
    image = draw("4071")
    assert crops.read(image, crop=np.array([0.2, 0, image.width - 0.3, image.height])) == crops.read(image)
    for box in ("1,2,30,20", (1, 2, 3), 7):
        with pytest.raises(GlyphsmithError, match="not a box"):
            crops.read_many([image], crop=box)
    for constraint in ({"allow": ["1"]}, {"pattern": re.compile("1")}, {"lexicon": [1, 2]}):
        with pytest.raises(GlyphsmithError, match="string"):
            glyphsmith.Reader("tiny", **constraint)


def test_review_is_set_by_a_least_confidence(crops):
    images = [draw("4071"), b""]
    assert [own.review for own in crops.read_many(images)] == [None, None]
    assert [own.review for own in crops.read_many(images, min_confidence=0.1)] == [False, True]
    assert crops.read(images[0], min_confidence=1).review
    with pytest.raises(GlyphsmithError, match="from 0 to 1"):
        crops.read(images[0], min_confidence=90)


def test_a_reading_is_a_plain_value(crops):
    reading = crops.read(draw("4071"), top=2)
    assert pickle.loads(pickle.dumps(reading)).to_dict() == reading.to_dict()
    assert dataclasses.replace(reading, text="x").to_dict() == reading.to_dict() | {"text": "x"}
    assert not any(key.startswith("_") for key in dataclasses.asdict(reading))


def test_transcribing_lists_its_files_and_problems_and_goes_on(pages, scans, tmp_path):
    out = tmp_path / "out"
    done = pages.transcribe(scans, out, to="text", progress=False)
    assert (done.pages_read, done.written, done.kept) == (4, [out / "a.txt", out / "b.txt"], [])
    assert [problem.partition(": ")[0] for problem in done.problems] == [str(scans / "c.png")]
    again = pages.transcribe([scans / "a.png", scans / "b.tif"], out, to="text")
    assert (again.pages_read, again.pages_read_before, again.kept, again.problems) == (0, 4, done.written, [])
    with pytest.raises(GlyphsmithError, match="no format `txt`"):
        pages.transcribe(scans, out, to="txt")


def test_a_notebook_shows_the_picture_with_its_regions_and_text_stays_text(pages, scans, notebook):
    for reading in [*pages.read_pages(scans / "b.tif"), pages.read(saved(page_of(SENTENCES[:1], (400, 64))))]:
        shown = html.fromstring(reading._repr_html_())
        assert (len(shown.findall(".//image")), len(shown.findall(".//polygon"))) == (1, 1)
    markup = '<script>"&'
    region = dataclasses.replace(reading.regions[0], text=markup)
    shown = html.fromstring(dataclasses.replace(reading, regions=(region,), file=markup, hint=markup)._repr_html_())
    assert (shown.text_content().count(markup), shown.findall(".//script")) == (4, [])


def test_a_notebook_keeps_the_pixels_of_only_the_last_images(crops, notebook):
    images = [np.array(draw("4071")) for _ in range(20)]
    readings, alive = list(crops.read_many(images)), list(map(weakref.ref, images))
    del images
    gc.collect()
    assert [own() is not None for own in alive] == [False] * 12 + [True] * 8
    assert ["<image" in own._repr_html_() for own in (readings[0], readings[-1])] == [False, True]
