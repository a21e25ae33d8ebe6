"""A confidence, a report and a stored constraint are true of the file that they describe."""

import json
import re
import shlex
import shutil

import pytest
from crops import draw, photograph, random_labels, write_set
from folders import copy_without_record, put, words_on
from PIL import Image, ImageDraw, ImageFont
from trained import json_lines

import glyphsmith
from glyphsmith import GlyphsmithError

LEXICON = ["17", "80"]
# It validates at steps 2, 4 and 6.
SHORT = {"steps": 6, "settings": {"validations": 3, "batch_size": 2}}


@pytest.fixture(scope="module")
def finished(words, tmp_path_factory):
    data = shutil.copytree(words, tmp_path_factory.mktemp("finished") / "data")
    return glyphsmith.train(data, data.with_name("run"), valid=data, steps=2, progress=False).model.parent


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def lexicon_of(model):
    return (glyphsmith.info(model)["constraint"] or {}).get("lexicon")


@pytest.mark.parametrize(
    ("ground", "first", "second"),
    [("black", "red", "green"), ("black", "lime", "red"), ("white", "red", "cyan")],
)
def test_characters_of_a_second_colour_are_not_lost(ground, first, second):
    font, image = ImageFont.load_default(size=30), Image.new("RGB", (120, 44), ground)
    ImageDraw.Draw(image).text((8, 22), "7425", first, font, anchor="lm")
    ImageDraw.Draw(image).text((8 + font.getlength("7425"), 22), "38", second, font, anchor="lm")
    assert glyphsmith.Reader("mini").read(image).text == "742538"


@pytest.mark.parametrize("size", [(640, 480), (360, 640), (1280, 600)])
def test_a_whole_photograph_gets_a_low_confidence_and_a_hint(mini_run, size):
    for model in (mini_run, "mini"):
        reading = glyphsmith.Reader(model, whole=False).read(photograph("1234", size), top=3)
        assert "whole photograph" in reading.hint
        assert max(own.confidence for own in (reading, *reading.alternatives)) <= 0.1


def test_read_says_why_it_is_unsure(mini_run, tmp_path, cli):
    put(tmp_path, {"a.png": photograph("1234"), "b.png": draw("1234")})
    result = cli("read", mini_run, "a.png", "b.png", "--json", "--min-confidence", 0.5)
    photo, crop = json_lines(result.stdout)
    assert (photo["review"], photo["reasons"][0], crop["review"], "hint" in crop) == (True, "whole_image", False, False)
    assert "a.png: it looks like a whole photograph" in result.stderr


def test_other_odd_shapes_are_doubted_and_a_larger_crop_is_not(mini_run):
    reader, crop = glyphsmith.Reader(mini_run), draw("1234")
    for odd in (crop.rotate(90, expand=True), crop.resize((900, 32))):
        assert reader.read(odd).confidence <= 0.1
    larger = reader.read(crop.resize((8 * crop.width, 8 * crop.height), Image.BICUBIC))
    assert (larger.text, larger.hint) == ("1234", None)
    longer = reader.read(draw("1234" * 4))
    assert (longer.text, longer.reasons) == ("1234" * 4, ("unusual_length",))


@pytest.mark.parametrize("option", ["pattern", "allow", "lexicon"])
def test_a_report_names_its_constraint_and_suggests_a_command_that_has_it(words, tmp_path, option):
    value = {"pattern": "[0-9]{1,3} ?", "allow": "0123456789", "lexicon": str(tmp_path / "my words.txt")}[option]
    put(tmp_path, {"my words.txt": "17\n80\n"})
    glyphsmith.evaluate("mini", words, report=tmp_path / "report.html", **{option: value})
    page = words_on(tmp_path / "report.html")
    assert re.search(f"hold for readings that are kept to .*{re.escape(value)}.* does not store", page)
    assert f"photo.jpg --{option} {shlex.quote(value)}" in page
    assert f"{option}={value!r})" in page


def test_storing_a_constraint_scores_the_model_again(run):
    assert "100.0% of 24" in words_on(run / "report.html")
    glyphsmith.export(run, pattern="[0-9]{2}")
    page, summary = words_on(run / "report.html"), json.loads((run / "summary.json").read_text())
    assert "50.0% of 24" in page
    assert "the pattern [0-9]{2}. The model stores that" in page
    assert summary["after"]["accuracy"] == 0.5
    assert sum(row["right"] for row in json_lines((run / "validation-data.jsonl").read_text())) == 12


def test_without_its_data_the_report_gives_no_old_figures(run):
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("/data\n", "/moved\n"))
    glyphsmith.export(run, pattern="[0-9]{2}")
    assert "has not been scored" in words_on(run / "report.html")
    assert "100.0%" not in words_on(run / "report.html")
    assert "those of the model before" in (run / "summary.json").read_text()
    assert not list(run.glob("validation-*"))


def test_exporting_again_changes_nothing_even_without_the_data(run):
    glyphsmith.export(run, lexicon=LEXICON)
    before = [(run / name).read_bytes() for name in ("model.onnx", "report.html")]
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("/data\n", "/moved\n"))
    glyphsmith.export(run)
    assert [(run / name).read_bytes() for name in ("model.onnx", "report.html")] == before


def test_a_killed_runs_export_has_its_pattern_and_calibration(words, tmp_path, crash_at):
    crash_at(3, words, tmp_path / "run", steps=6, settings=SHORT["settings"] | {"pattern": "[0-9]+"})
    facts = glyphsmith.info(glyphsmith.export(tmp_path / "run"))
    assert (facts["constraint"]["pattern"], facts["calibration"]["samples"] > 0) == ("[0-9]+", True)


def test_a_stored_lexicon_outlives_later_exports_and_further_training(run, tmp_path):
    glyphsmith.export(run, lexicon=LEXICON)
    released = copy_without_record(run, tmp_path / "released")
    assert lexicon_of(glyphsmith.export(released)) == lexicon_of(glyphsmith.export(run)) == LEXICON
    assert lexicon_of(glyphsmith.export(run / "checkpoints" / "best.safetensors", tmp_path / "a.onnx")) == LEXICON
    assert lexicon_of(glyphsmith.train(out=run, resume=True, steps=3, progress=False).model) == LEXICON


def test_a_stored_lexicon_reaches_the_smaller_models(mini_run, tmp_path, monkeypatch):
    # Whether they are faster is not the question here.
    monkeypatch.setattr("glyphsmith.evaluation.model_comparison.measure_speeds", lambda *_: [100.0, 200.0])
    run, lexicon = shutil.copytree(mini_run, tmp_path / "run"), sorted(set(random_labels(200)))
    glyphsmith.export(run, lexicon=lexicon)
    assert lexicon_of(glyphsmith.export(run, int8=True, max_loss=100)) == lexicon
    glyphsmith.shrink(run, tmp_path / "small", steps=1, max_loss=100, settings={"batch_size": 2}, progress=False)
    assert lexicon_of(tmp_path / "small") == lexicon


def test_an_interrupted_runs_model_has_its_pattern_and_calibration(words, tmp_path, signal_at):
    settings = SHORT["settings"] | {"pattern": "[0-9]+"}
    signal_at("step 2", words, tmp_path / "run", steps=6, settings=settings)
    for model in (tmp_path / "run", glyphsmith.export(tmp_path / "run", tmp_path / "later.onnx")):
        facts = glyphsmith.info(model)
        assert (facts["constraint"]["pattern"], facts["calibration"]["samples"] > 0) == ("[0-9]+", True)


def test_an_interrupted_extension_leaves_the_finished_model_and_its_report(run, signal_at):
    before = [(run / name).read_bytes() for name in ("model.onnx", "report.html")]
    signal_at("step 3", out=run, resume=True, steps=12)
    assert [(run / name).read_bytes() for name in ("model.onnx", "report.html")] == before


@pytest.mark.parametrize("labels", [random_labels(12, seed=1), [f"{label}0" for label in random_labels(12)]])
def test_int8_is_not_judged_on_data_that_the_model_cannot_read(mini_run, tmp_path, labels):
    data = write_set(tmp_path / "data", labels, random_labels(12))
    with pytest.raises(GlyphsmithError, match="reads 0% of these crops"):
        glyphsmith.export(mini_run, tmp_path / "small.onnx", int8=True, data=data)
