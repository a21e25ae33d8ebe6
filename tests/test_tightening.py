"""Loose boxes: a run learns from the texts inside them, and answers with boxes like the drawn ones."""

import json

import numpy as np
import onnxruntime
import pytest
from crops import scene, write_scenes

import glyphsmith
from glyphsmith.annotate.proposals import with_texts
from glyphsmith.annotate.tightening import Tightener
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Page, Region
from glyphsmith.formats.image_paths import ImageFile
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import ModelFile

LOOSE = Rectangle(120, 90, 130, 56, 0)


def labelled(file, texts, label, box=LOOSE):
    scene(texts, size=(240, 180)).save(file)
    return Page(file.name, ImageFile(str(file)), [Region(label, points=Region.at(box).points)])


def tightened(page):
    return Tightener([page]).tightened()[0].regions[0]


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    folder, rng, rows = tmp_path_factory.mktemp("loose"), np.random.default_rng(0), []
    for index in range(12):
        number = str(rng.integers(100000, 999999))
        page = labelled(folder / f"{index}.png", [(number, (120, 90, rng.uniform(-15, 15)))], number)
        rows.append({"file": page.name, "regions": [{"text": number, "points": page.regions[0].points}]})
    (folder / "labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


@pytest.fixture(scope="module")
def run(loose, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    glyphsmith.train(loose, out, whole=True, steps=4, progress=False)
    return out


def test_an_upright_box_gets_the_angle_and_the_height_of_its_text(tmp_path):
    box = tightened(labelled(tmp_path / "a.png", [("407158", (120, 90, 14))], "407158"))
    assert box.points == Region.at(LOOSE).points
    assert np.degrees(box.rectangle.angle) == pytest.approx(14, abs=3)
    assert 17 < box.rectangle.height < 30
    assert 78 < box.rectangle.length < 105


def test_both_rows_of_a_text_stay_in_its_box(tmp_path):
    rows, drawn = [("4071", (120, 76, 0)), ("5823", (120, 104, 0))], Rectangle(120, 90, 90, 90, 0)
    assert tightened(labelled(tmp_path / "a.png", rows, "40715823", drawn)).rectangle.height > 44


@pytest.mark.parametrize("label", ["", "مرحبا"])
def test_the_ends_stay_where_no_reading_can_vouch_for_closer_ones(tmp_path, label):
    text = tightened(labelled(tmp_path / "a.png", [("407158", (120, 90, 0))], label)).rectangle
    assert text.length == pytest.approx(LOOSE.length, abs=2)
    assert text.height < 30


def test_a_box_without_a_text_in_sight_stays_as_drawn(tmp_path):
    assert tightened(labelled(tmp_path / "a.png", [], "407158")).rectangle == LOOSE


def test_a_model_reads_the_text_and_gives_a_box_like_the_drawn_one(run, loose, tmp_path):
    image = scene([("407158", (120, 90, 0))], size=(240, 180))
    (region,) = glyphsmith.Reader(run).read(image).regions
    assert region.text == "407158"
    assert Rectangle.of(region.points).overlap(LOOSE) > 0.7
    assert region.rectangle.height < 30
    assert glyphsmith.evaluate(run, loose, progress=False).whole.finding.recall == 1

    session = onnxruntime.InferenceSession(glyphsmith.export(run, tmp_path / "alone.onnx", standalone=True))
    (corners,) = session.run(["points"], {"image": np.asarray(image.convert("RGB"))})
    assert np.allclose(corners[0], region.points, atol=1.5)


def test_a_box_that_is_drawn_later_is_read_by_the_text_inside_it(run):
    image = np.asarray(scene([("407158", (120, 90, 30))], size=(240, 180)))
    page = page_of(image, regions=[Region(points=Region.at(Rectangle(120, 90, 110, 80, 0)).points)])
    assert with_texts(ModelFile(run), page).text == "407158"


def test_a_resumed_run_and_a_further_one_tighten_as_the_first_did(run, loose, tmp_path):
    margins = ModelFile(run).detector.drawn_margins
    further = glyphsmith.train(loose, tmp_path / "further", base=run, whole=True, steps=1, progress=False)
    resumed = glyphsmith.train(out=tmp_path / "further", resume=True, steps=2, progress=False)
    assert ModelFile(further.model).detector.drawn_margins == ModelFile(resumed.model).detector.drawn_margins == margins


def test_snug_boxes_stay_and_so_do_loose_ones_on_request(loose, tmp_path):
    for data, settings in ((write_scenes(tmp_path / "snug", 4), {}), (loose, {"tighten_boxes": False})):
        out = tmp_path / f"from-{data.name}"
        glyphsmith.train(data, out, whole=True, steps=0, settings=settings, progress=False)
        assert ModelFile(out).detector.drawn_margins is None
