"""A failing camera: what is still read, what is doubted, and why."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from crops import SENTENCES, draw, page_of, scene, write_scenes
from PIL import Image, ImageFilter
from trained import QUICK, json_lines

import glyphsmith
from glyphsmith.document.page import Page, Region
from glyphsmith.document.reasons import REASONS, WORDS
from glyphsmith.evaluation.scorer_fitting import expected_of
from glyphsmith.media import spoiling
from glyphsmith.media.exposure import Exposure
from glyphsmith.media.loading import load_image
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.graph import open_session
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.scorer import Scorer, Sign

STORED = Path(__file__).parent / "stored"
PHOTO = scene([("4825", (70, 45, 0))], size=(240, 180))
CROP = draw("4825")


def painted(image, box, grey):
    image = image.copy()
    image.paste(grey, box)
    return image


SPOILT_PHOTOS = {
    "end covered": (painted(PHOTO, (84, 30, 104, 60), 225), "unusual_length"),
    "end out of frame": (PHOTO.crop((0, 0, 84, 180)), "cut_off"),
    "black": (PHOTO.point(lambda grey: grey // 250), "too_dark"),
    "blurred": (PHOTO.filter(ImageFilter.GaussianBlur(6)), "blurred"),
    "no target": (scene([], size=(240, 180)), "nothing_found"),
}
SPOILT_CROPS = {
    "end covered": (painted(CROP, (47, 0, 68, 32), 233), "cut_off"),
    "end out of frame": (CROP.crop((0, 0, 47, 32)), "unusual_length"),
    "black": (CROP.point(lambda grey: grey // 250), "too_dark"),
    "blurred": (CROP.filter(ImageFilter.GaussianBlur(3.5)), "blurred"),
    "tiny": (CROP.resize((13, 6), Image.Resampling.BOX), "too_small"),
}


@pytest.mark.parametrize(
    ("run", "name"), [*(("whole_run", own) for own in SPOILT_PHOTOS), *(("digit_run", own) for own in SPOILT_CROPS)]
)
def test_a_spoilt_image_is_doubted_with_its_reason(run, name, request):
    image, reason = (SPOILT_PHOTOS if run == "whole_run" else SPOILT_CROPS)[name]
    reading = glyphsmith.Reader(request.getfixturevalue(run)).read(image)
    assert (reading.confidence < 0.7, reason in reading.reasons) == (True, True), reading
    assert (reading.to_dict()["reasons"], WORDS[reason] in reading.hint) == (list(reading.reasons), True)


def test_a_sound_image_is_sure_and_has_reasons_only_below_the_users_threshold(digit_run):
    reader = glyphsmith.Reader(digit_run)
    sure, strict = reader.read(CROP), reader.read(CROP, min_confidence=1)
    assert (sure.text, sure.confidence > 0.9, sure.reasons, sure.hint) == ("4825", True, (), None)
    assert (strict.review, strict.reasons) == (True, ("ambiguous",))


@pytest.mark.parametrize(
    "light",
    [lambda own: own * 0.1, lambda own: own * 0.15 + 200, lambda own: own * (1, 0.7, 0.4)],
    ids=["dark", "washed out", "tinted"],
)
def test_a_photograph_in_poor_light_is_read(whole_run, light):
    assert glyphsmith.Reader(whole_run).read(light(load_image(PHOTO)).astype(np.uint8)).text == "4825"


def test_levelling_leaves_a_usual_image_alone_and_finds_no_text_in_blank_paper():
    pixels = load_image(PHOTO)
    assert Exposure.of(pixels).levelled(pixels) is pixels
    paper = np.random.default_rng(0).normal(240, 2, (500, 400)).clip(0, 255).astype(np.uint8)
    assert glyphsmith.Reader("mini", whole=True).read(paper).text == ""


@pytest.mark.parametrize("run", ["whole_run", "digit_run"])
def test_a_standalone_graph_doubts_alike(run, request, tmp_path):
    model = request.getfixturevalue(run)
    file = glyphsmith.export(model, tmp_path / "graph.onnx", standalone=True, reasons=True)
    session, reader = open_session(file.read_bytes(), file), glyphsmith.Reader(model)
    sound, spoilt = (PHOTO, SPOILT_PHOTOS) if run == "whole_run" else (CROP, SPOILT_CROPS)
    for image in (sound, sound.point(lambda grey: grey // 10), *(own for own, _ in spoilt.values())):
        confidence, reasons = session.run(["image_confidence", "reasons"], {"image": load_image(image)})
        reading = reader.read(image)
        assert confidence[0] == pytest.approx(reading.confidence, abs=0.02)
        assert tuple(np.array(REASONS)[reasons > 0]) == reading.reasons


def test_the_browser_names_the_reasons_in_the_graphs_order():
    script = Path(glyphsmith.__file__).with_name("standalone") / "static" / "glyphsmith.js"
    assert tuple(re.findall(r'"(\w+)"', script.read_text().split("REASONS = [")[1].split("]")[0])) == REASONS


def test_a_built_in_model_doubts_a_text_at_the_frame_and_is_sure_of_one_within_it():
    reader, photo = glyphsmith.Reader("mini", whole=True), scene([("48257", (150, 100, 0))], type_size=48)
    whole, cut = reader.read(photo), reader.read(photo.crop((0, 0, 190, 240)))
    assert (whole.text, whole.confidence > 0.9) == ("48257", True)
    assert (cut.text, cut.confidence < 0.7, cut.reasons[0]) == ("4825", True, "cut_off")


def test_letters_that_the_model_does_not_know_are_named():
    line = page_of(SENTENCES[:1], (360, 50)).transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    assert glyphsmith.Reader("mini").read(line).reasons == ("unknown_script",)


def test_a_document_leaves_out_what_is_surely_no_text(tmp_path, caplog):
    page, rng = np.array(page_of(SENTENCES, (900, 1200), left=350)), np.random.default_rng(1)
    edges = rng.integers(80, 170, 10) + rng.integers(-40, 40, (350, 10))
    page[70:1120, 80:110] = edges.repeat(3, axis=0).repeat(3, axis=1)
    Image.fromarray(page).filter(ImageFilter.GaussianBlur(0.7)).save(tmp_path / "a.png")
    reader = glyphsmith.Reader("mini", whole=True)
    others = [own for own in reader.read(tmp_path / "a.png").regions if own.text not in SENTENCES]
    assert {own.reasons for own in others} == {("not_text",), ("blurred", "not_text")}
    reader.transcribe(tmp_path / "a.png", tmp_path / "out", to="text")
    assert (tmp_path / "out" / "a.txt").read_text().splitlines() == SENTENCES
    assert "surely no text" in caplog.text


def test_a_model_whose_labels_have_empty_views_is_sure_of_one_but_not_of_a_dead_camera(whole_run, tmp_path):
    data = write_scenes(tmp_path / "data", 30, seed=4)
    with (data / "labels.jsonl").open("a") as labels:
        for number in range(30):
            scene([("market", (70 + 3 * number, 130, 0))], size=(240, 180)).save(data / f"empty{number}.png")
            labels.write(json.dumps({"file": f"empty{number}.png", "regions": []}) + "\n")
    run = glyphsmith.train(data, tmp_path / "run", whole=True, base=whole_run, steps=0, settings=QUICK, progress=False)
    reader, view = glyphsmith.Reader(run.model), scene([("market", (111, 133, 0))], size=(240, 180))
    assert (reader.read(view).text, reader.read(view).confidence > 0.9) == ("", True)
    for name in ("black", "blurred"):
        image, reason = SPOILT_PHOTOS[name]
        assert (reader.read(image).confidence < 0.5, reason in reader.read(image).reasons) == (True, True)


def test_a_released_run_gets_the_scorer_from_export(digits, tmp_path):
    run = Path(shutil.copytree(STORED / "version-1", tmp_path / "run"))
    assert glyphsmith.info(run)["scorer"] is None
    assert glyphsmith.info(glyphsmith.export(run, data=digits))["scorer"]["lengths"]["common"] == {"4": 0}


def test_a_scorer_with_an_unknown_sign_is_refused():
    scorer = Scorer(signs={"text": {"foggy": Sign(usual=0, spread=1, weight=1)}})
    with pytest.raises(glyphsmith.GlyphsmithError, match="no sign 'foggy'"):
        glyphsmith.Reader(ModelFile("tiny").changed(scorer=scorer))


def test_a_blank_page_is_no_news_but_a_black_one_is(tmp_path, cli):
    for name, grey in (("blank", 255), ("black", 1)):
        Image.new("L", (300, 400), grey).save(tmp_path / f"{name}.png")
    for options in ((), ("--to", "text", "--out", "out")):
        said = cli("read", "mini", "blank.png", "black.png", "--whole", *options).stderr
        assert ("blank.png" in said, "black.png: the image is too dark" in said) == (False, True)


def test_the_scorer_stores_no_form_that_only_one_label_has():
    labels = [*(f"AB {number}" for number in range(100, 160)), "X-1", "X-2", "john@example.org"]
    expected = expected_of([Page(regions=[Region(text)]) for text in labels], ModelFile("mini").spec)
    assert list(expected.forms.common) == ["AA 999", "A-9"]
    assert expected.forms.of("AA 999") < 0.1 < expected.forms.of("A-9") < expected.forms.of("AA 99")


@pytest.mark.parametrize("size", [(1, 1), (5, 3), (3, 70), (300, 20), (120, 90)])
@pytest.mark.parametrize("channels", [1, 3])
def test_an_image_of_any_shape_can_be_spoilt_in_every_way(size, channels):
    rng, (width, height) = np.random.default_rng(0), size
    image = rng.integers(0, 256, (height, width, channels), np.uint8)
    for way in (way for family in spoiling.FAMILIES.values() for way in family):
        for severity, angle in ((0, 0), (0.5, 1.6), (1, 0), (1, 3)):
            pixels = way(image, Rectangle(width / 2, height / 2, width, height, angle), severity, rng).pixels
            assert (pixels.dtype, pixels.shape[2], pixels.size > 0) == (np.uint8, channels, True), way


def test_read_warns_of_a_fault_and_gives_its_code_for_review(digit_run, tmp_path, cli):
    SPOILT_CROPS["blurred"][0].save(tmp_path / "a.png")
    result = cli("read", digit_run, "a.png", "--csv", "--min-confidence", 0.9)
    header, row = (line.split(",") for line in result.stdout.splitlines())
    assert (header[-1], "blurred" in row[-1].split(), "a.png: the image is blurred" in result.stderr) == (
        "reasons",
        True,
        True,
    )
    assert "blurred" in json_lines(cli("read", digit_run, "a.png", "--json").stdout)[0]["reasons"]
