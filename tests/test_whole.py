"""Whole images: the embedded detector, and runs that learn to find their own texts."""

import csv
import json
import shutil

import numpy as np
import onnx
import pytest
from crops import scene, write_scenes, write_set
from fastapi.testclient import TestClient
from PIL import Image
from trained import QUICK, TINY, json_lines, same_weights, weights_of

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.training.nets.bases import load_base, load_detector
from glyphsmith.training.tasks.recognition.part import RecogniserPart
from glyphsmith.web.service import reading_app


@pytest.fixture(scope="module")
def stock():
    return glyphsmith.Reader("mini", whole=True)


def texts_in(reader, image):
    return [region.text for region in reader.read(image).regions]


def test_close_fields_stay_apart_and_spaced_digits_together(stock):
    image = scene([("Harbour", (80, 60, 0)), ("Market", (220, 60, 0)), ("4 0 7 1 5", (160, 160, 0))])
    assert [text.replace(" ", "") for text in texts_in(stock, image)] == ["Harbour", "Market", "40715"]


@pytest.mark.parametrize("digit", "1679")
def test_a_lone_digit_is_found_and_not_turned_into_another(stock, digit):
    assert texts_in(stock, scene([(digit, (100, 90, 0))], type_size=32)) == [digit]


@pytest.mark.parametrize("degrees", [0, 25, -40, 90, 180, 270])
def test_a_turned_text_is_read_whole_with_its_corners_in_order(stock, degrees):
    (region,) = stock.read(scene([("Garden 47", (150, 120, degrees))])).regions
    found = Rectangle.of(region.points)
    assert region.text == "Garden 47"
    assert np.hypot(found.x - 150, found.y - 120) < 5
    assert np.cos(found.angle - np.radians(degrees)) > 0.99


def test_a_long_strip_and_small_text_in_a_large_image_are_read(stock):
    assert texts_in(stock, scene([("Harbour 47", (2500, 30, 0))], size=(3000, 60))) == ["Harbour 47"]
    assert texts_in(stock, scene([("4071", (1500, 900, 0))], size=(2000, 1200), type_size=20)) == ["4071"]


def test_points_are_those_of_the_upright_image_also_within_a_box(stock, tmp_path):
    image, exif = scene([("4071", (220, 60, 0))]), Image.Exif()
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(tmp_path / "a.png", exif=exif)
    for reading in (stock.read(tmp_path / "a.png"), stock.read(image, crop=(120, 10, 200, 120))):
        (region,) = reading.regions
        assert np.abs(np.mean(region.points, axis=0) - (220, 60)).max() < 4


@pytest.mark.parametrize("size", [(320, 240), (1, 1), (1, 5000), (40000, 2)])
def test_an_image_without_text_has_no_regions_and_is_no_error(stock, size):
    reading = stock.read(Image.new("RGB", size, "grey"))
    assert (reading.text, reading.regions, reading.error) == ("", (), None)


def test_a_pattern_chooses_among_the_regions():
    image = scene([("Harbour", (100, 60, 0)), ("4071", (160, 160, 0))])
    assert texts_in(glyphsmith.Reader("mini", whole=True, pattern=r"\d{4}"), image) == ["4071"]


def test_read_prints_and_draws_regions(cli, tmp_path):
    (tmp_path / "in").mkdir()
    scene([("Harbour", (100, 60, 0)), ("4071", (160, 160, 0))]).save(tmp_path / "in" / "a.png")
    scene([]).save(tmp_path / "in" / "b.jpg")
    first, second = json_lines(cli("read", "mini", "in", "--whole", "--json", "--draw", "drawn").stdout)
    assert (first.keys() - {"reasons", "hint"}, first["text"]) == (
        {"file", "text", "confidence", "regions"},
        "Harbour\n4071",
    )
    assert (list(first["regions"][0]), second["regions"]) == (["text", "confidence", "points"], [])
    rows = list(csv.DictReader(cli("read", "mini", "in", "--whole", "--csv").stdout.splitlines()))
    assert [row["text"] for row in rows] == ["Harbour", "4071", ""]
    assert [float(rows[1]["x3"]), float(rows[1]["y3"])] == first["regions"][1]["points"][2]
    assert [line.count("\t") for line in cli("read", "mini", "in", "--whole").stdout.splitlines()] == [3, 3, 2]
    assert np.ptp(np.asarray(Image.open(tmp_path / "drawn" / "a.png.jpg")), axis=2).max() > 100
    assert "is an input" in cli("read", "mini", "in", "--whole", "--draw", "in", status=2).stderr
    assert "Add --whole" in cli("read", "mini", "in", "--no-whole", "--draw", "drawn", status=2).stderr


def test_a_run_learns_which_text_is_wanted_wherever_it_lies(whole_run):
    moved = scene([("market", (70, 40, 0)), ("2816", (170, 140, 10))], size=(240, 180))
    assert texts_in(glyphsmith.Reader(whole_run), moved) == ["2816"]
    summary = json.loads((whole_run / "summary.json").read_text(encoding="utf-8"))
    assert summary["whole"]["end_to_end"]["f1"] > 0.8 > summary["before"]["accuracy"]
    assert len(summary["validation_files"]) == summary["whole"]["images"] == 6


def test_the_recogniser_is_shown_unwanted_texts_as_blank(scenes, tmp_path, monkeypatch):
    seen, loss = [], RecogniserPart.loss
    monkeypatch.setattr(
        RecogniserPart, "loss", lambda task, batch, guidance: seen.append(batch) or loss(task, batch, guidance)
    )
    glyphsmith.train(scenes, tmp_path, whole=True, steps=4, settings=QUICK | {"blank_share": 0}, progress=False)
    blanks = [crop for batch in seen for crop, label in zip(batch.crops, batch.labels, strict=True) if not label]
    words = {own.text.lower() for own in glyphsmith.Reader("mini").read_many(blanks)}
    assert words & {"harbour", "market", "garden"}


def test_workers_give_the_weights_of_no_workers(scenes, tmp_path):
    for workers in (0, 1):
        settings = QUICK | {"workers": workers}
        glyphsmith.train(scenes, tmp_path / str(workers), whole=True, steps=4, settings=settings, progress=False)
    assert same_weights(tmp_path / "0", tmp_path / "1")


def test_its_texts_are_found_at_their_own_size_in_a_far_larger_image(whole_run):
    assert texts_in(glyphsmith.Reader(whole_run), scene([("2816", (1200, 700, 0))], size=(1600, 1200))) == ["2816"]


def test_the_file_is_small_and_still_a_model_of_crops(whole_run):
    model = onnx.load(whole_run / "model.onnx")
    spec = json.loads(next(entry.value for entry in model.metadata_props if entry.key == "glyphsmith"))
    assert spec["detector"]["empty_confidence"] == ModelFile(whole_run).detector.empty_confidence
    assert [entry.name for entry in model.graph.input] == ["crops"]
    assert glyphsmith.info(whole_run)["bytes"] < 5e6
    reading = glyphsmith.Reader(whole_run, whole=False).read(scene([("2816", (34, 14, 0))], size=(68, 28)))
    assert (reading.text, reading.regions) == ("2816", ())


def test_eval_tells_the_finding_from_the_reading_and_shows_the_mistakes(whole_run, tmp_path, cli):
    data = write_scenes(tmp_path / "data", 4, seed=1)
    rows = json_lines((data / "labels.jsonl").read_text())
    rows[0]["regions"][0]["text"] = "<b>"
    rows[1]["regions"] = []
    rows[2]["regions"].append({"text": "99", "points": Rectangle(200, 20, 30, 20, 0).corners().tolist()})
    (data / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    whole = json.loads(cli("eval", whole_run, data, "--json", "--report", "r.html").stdout)["whole"]
    assert [whole[kind] for kind in ("misread", "false", "missed")] == [1, 1, 1]
    assert (whole["end_to_end"]["f1"], whole["finding"]["f1"], whole["on_true_boxes"]) == (0.5, 0.75, 0.5)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert (page.count("<img"), "<b><" in page, "Help the detector" in page) == (3, False, True)


def test_a_reports_example_reads_as_it_did(whole_run, scenes, tmp_path):
    glyphsmith.evaluate(whole_run, scenes, pattern="[0-9]+", report=tmp_path / "r.html")
    assert "--pattern &#39;[0-9]+&#39; --draw" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_check_finds_a_stray_space_and_an_image_that_is_cut_off(tmp_path):
    data = write_scenes(tmp_path / "data", 3)
    (data / "labels.jsonl").write_text((data / "labels.jsonl").read_text().replace('"}]}', ' "}]}', 1))
    (data / "2.png").write_bytes((data / "2.png").read_bytes()[:400])
    found = glyphsmith.check(data, whole=True)
    assert (found.samples, ["2.png" in problem.message for problem in found.problems]) == (2, [True])
    assert "Spaces stand at the ends of 1 label" in found.advice[0]


def test_shrink_hands_the_detector_on_and_labels_the_texts_of_further_images(whole_run, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("glyphsmith.evaluation.model_comparison.measure_speeds", lambda *_: [100.0, 200.0])
    further = tmp_path / "further.png"
    Image.open(scenes / "0.png").convert("RGBA").save(further)
    options = {"size": "tiny", "steps": 2, "unlabelled": further, "max_loss": 100, "progress": False}
    result = glyphsmith.shrink(whole_run, tmp_path / "small", settings={"locator_rate": 1e-9}, **options)
    (taught,), (read,) = (glyphsmith.Reader(run).read(further).regions for run in (whole_run, tmp_path / "small"))
    assert (read.text, result.after.bytes < result.before.bytes) == (taught.text, True)
    teachers, students = (load_base(str(run)).network.detector.cells.weight for run in (whole_run, tmp_path / "small"))
    assert (students - teachers).abs().max() < 1e-6 < (students - load_detector().cells.weight).abs().max()
    assert (tmp_path / "small" / "model-labelled" / "labels.tsv").read_text().split()[1] == taught.text


def test_a_detector_is_taken_only_from_a_model_that_has_one(scenes, digit_run, tmp_path):
    with pytest.raises(RefusedError, match="trained with --whole"):
        glyphsmith.train(scenes, tmp_path, whole=True, settings={"locator_base": digit_run})


@pytest.mark.parametrize("recipe", ["satrn", "classifier"])
def test_a_recipe_can_be_the_reader(recipe, scenes, tmp_path):
    options = {"recipe": recipe, "steps": 2, "settings": TINY[recipe] | {"valid_samples": 2, "validations": 1}}
    summary = glyphsmith.train(scenes, tmp_path, whole=True, progress=False, **options)
    assert (summary.whole.images, ModelFile(tmp_path).spec.architecture.name) == (2, recipe)


def test_the_service_gives_regions_unless_it_is_asked_not_to(whole_run, scenes):
    content = (scenes / "0.png").read_bytes()
    with TestClient(reading_app(ModelFile(whole_run, threads=1))) as client:
        whole, crop = (client.post(f"/read{query}", content=content).json() for query in ("", "?whole=false"))
    (region,) = glyphsmith.Reader(whole_run).read(content).regions
    assert ([found["text"] for found in whole["regions"]], "regions" in crop) == ([region.text], False)


def test_export_writes_the_same_file_and_quantises_both_networks(whole_run, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("glyphsmith.evaluation.model_comparison.measure_speeds", lambda *_: [100.0, 200.0])
    run = shutil.copytree(whole_run, tmp_path / "run")
    assert glyphsmith.export(run, tmp_path / "again.onnx").read_bytes() == (run / "model.onnx").read_bytes()
    small = glyphsmith.export(run, int8=True, max_loss=10)
    assert b"QuantizeLinear" in ModelFile(small).graph_content(DETECTOR)
    assert glyphsmith.evaluate(small, scenes).whole.end_to_end.f1 > 0.8


def test_a_run_is_a_base_for_whole_images_or_for_crops(whole_run, scenes, words, tmp_path):
    glyphsmith.train(scenes, tmp_path / "whole", whole=True, base=whole_run, steps=0, progress=False)
    assert same_weights(tmp_path / "whole", whole_run)
    glyphsmith.train(words, tmp_path / "crops", base=whole_run, steps=0, progress=False)
    assert glyphsmith.info(tmp_path / "crops")["locator"] is None


def test_a_crashed_run_ends_with_the_same_weights_unless_a_box_has_moved(tmp_path, crash_at):
    data = write_scenes(tmp_path / "data", 3)
    options = {"whole": True, "steps": 6, "settings": QUICK | {"checkpoint_steps": 2}, "progress": False}
    glyphsmith.train(data, tmp_path / "whole", **options)
    crash_at(5, data, tmp_path / "run", **options)
    labels = (data / "labels.jsonl").read_text()
    rows = json_lines(labels)
    rows[0]["regions"][0]["points"][0][0] += 2
    (data / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(RefusedError, match="labels differ"):
        glyphsmith.train(out=tmp_path / "run", resume=True)
    (data / "labels.jsonl").write_text(labels)
    glyphsmith.train(out=tmp_path / "run", resume=True, progress=False)
    assert same_weights(tmp_path / "run", tmp_path / "whole")


def test_boxes_without_texts_train_the_detector_alone(tmp_path):
    data = write_scenes(tmp_path / "data", 4, with_texts=False)
    summary = glyphsmith.train(data, tmp_path / "run", whole=True, steps=3, settings=QUICK, progress=False)
    assert (summary.whole.end_to_end, summary.whole.finding.labelled) == (None, 4)
    last, base = weights_of(max(tmp_path.glob("run/checkpoints/step-*"))), weights_of("mini")
    assert all(last[name].equal(weight) for name, weight in base.items())
    assert "No box has a text" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


def test_the_detectors_settings_are_refused_for_crops(tmp_path):
    with pytest.raises(RefusedError, match="Add --whole"):
        glyphsmith.train(
            write_set(tmp_path / "data", ["12", "34"]), tmp_path / "run", settings={"locator_sizes": "300"}
        )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("source", ["pattern", "text"])
def test_synth_draws_whole_images_whose_boxes_hold_their_texts(source, tmp_path):
    (tmp_path / "text.txt").write_text(
        "The harbour market opens at seven, and the garden closes when it gets dark. " * 9
    )
    texts = {"pattern": r"\d{4}", "styles": "print"} if source == "pattern" else {"text": tmp_path / "text.txt"}
    data = glyphsmith.render(
        tmp_path / "data", whole=True, count=6 if source == "pattern" else 1, size="480x360", **texts
    )
    assert glyphsmith.check(data).problems == []
    assert glyphsmith.evaluate("mini", data, whole=True).whole.on_true_boxes > 0.5
