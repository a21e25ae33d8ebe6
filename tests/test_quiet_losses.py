"""What a run decides by itself must not quietly cost its model something."""

import json
import re

import numpy as np
import onnxruntime
import pytest
from crops import SENTENCES, draw, page_of, random_labels, scene, write_scenes, write_set
from folders import words_on
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from test_direction import WORDS
from test_mini import in_two_rows
from test_plan import plan_for
from test_straightening import TEXT, crooked, pixels
from test_synth import write_font

import glyphsmith
from glyphsmith.media.loading import load_image
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.standalone.building import with_preprocessing
from glyphsmith.text.direction import direction_for_model, is_order_open, to_logical, to_visual
from glyphsmith.training.nets.bases import load_base

UNTRAINED = {"steps": 0, "progress": False}
QUICK = {"validations": 1, "batch_size": 2}


def test_a_timed_run_with_few_steps_says_so_first_and_does_not_blame_the_labels(tmp_path, cli):
    write_set(tmp_path / "data", random_labels(12, "ABCD"), random_labels(12))
    result = cli("train", "data", "--out", "run", "--time", "0.001")
    summary = json.loads((tmp_path / "run" / "summary.json").read_text(encoding="utf-8"))
    assert re.match(
        r"The run learned little \(CER \d+%\), since it made only 1 step in .* busy", summary["warnings"][0]
    )
    assert result.stderr.index("learned little") < result.stderr.index("validation set")
    assert summary["is_undertrained"]
    assert "label" not in " ".join([summary["warnings"][0], *summary["next_steps"]]).lower()
    assert "learned little" in words_on(tmp_path / "run" / "report.html")


def test_a_run_on_whole_images_that_learned_nothing_says_so_and_counts_images(tmp_path):
    data = write_scenes(tmp_path / "data", 3)
    (data / "labels.jsonl").write_text(re.sub(r'"text": "\d+"', '"text": "ABCD"', (data / "labels.jsonl").read_text()))
    first, second, third, *_ = glyphsmith.train(data, tmp_path / "run", whole=True, steps=1, settings=QUICK).warnings
    assert first == "The run learned little (F1 0%), since it made only 1 step. Train again with more `--steps`."
    assert "(3 images) is too small" in second
    assert third.startswith("3 of the 3 validation images")


def test_a_few_pages_are_counted_as_pages_and_their_lines_once(tmp_path):
    (data := tmp_path / "pages").mkdir()
    for number in range(2):
        lines = SENTENCES[3 * number :][:3]
        page_of(lines).save(data / f"{number}.png")
        with (data / "labels.jsonl").open("a") as file:
            print(json.dumps({"file": f"{number}.png", "regions": [{"text": line} for line in lines]}), file=file)
    summary = glyphsmith.train(data, tmp_path / "run", whole=True, **UNTRAINED)
    assert (summary.found_boxes.images, summary.found_boxes.texts) == (2, 6)
    assert summary.warnings[1].startswith("2 of the 2 validation images")
    assert summary.acceptance[0].samples == 0


def test_lost_rows_weigh_no_more_where_only_some_images_are_validated(tmp_path, monkeypatch):
    monkeypatch.setattr("glyphsmith.training.tasks.validation._MOST_WHOLE_IMAGES", 3)
    data, valid = write_scenes(tmp_path / "data", 2), write_scenes(tmp_path / "valid", 6, seed=1)
    for number in range(2):
        (valid / f"{number}.png").unlink()
    # Without the words, which would count as false detections.
    for file in valid.glob("*.png"):
        Image.open(file).crop((0, 0, 240, 90)).save(file)
    summary = glyphsmith.train(data, tmp_path / "run", valid=valid, whole=True, **UNTRAINED)
    assert (summary.before.samples, summary.after.samples) == (3, 6)


def test_running_text_keeps_the_digits_and_letters_that_its_labels_lack(tmp_path):
    lines = [line.replace("k", "c") for line in SENTENCES]
    settings = QUICK | {"output_rate_factor": 30, "synth_share": 0, "language_model": False}
    model = glyphsmith.train(write_set(tmp_path / "data", lines), tmp_path / "run", steps=25, settings=settings).model
    assert glyphsmith.Reader(model).read(draw("the market at 79 and Kent")).text == "the market at 79 and Kent"
    assert "ж" not in glyphsmith.info(model)["alphabet"]
    again = glyphsmith.train(out=tmp_path / "again", config=tmp_path / "run" / "config.yaml", steps=0)
    assert glyphsmith.info(again.model)["alphabet"] == glyphsmith.info(model)["alphabet"]


def test_a_base_hands_on_neither_its_least_width_nor_its_lack_of_straightening(tmp_path):
    labels = random_labels(8, "0147", 20)
    first = write_set(tmp_path / "first", labels)
    glyphsmith.train(first, tmp_path / "base", settings={"min_width": 376}, **UNTRAINED)
    lines = write_set(tmp_path / "lines", labels, [crooked(label, 0.4) for label in labels])
    from_base, from_mini = (
        plan_for(lines, load_base(base))[0].spec.preprocessing for base in (str(tmp_path / "base"), "mini")
    )
    assert from_base == from_mini
    assert from_base.straighten
    assert plan_for(first, load_base(str(tmp_path / "base")))[0].spec.preprocessing.min_width == 16


def test_one_crop_with_two_rows_among_many_keeps_the_second(tmp_path):
    """They are so wide that a sample would take every other one."""
    labels = random_labels(104)
    drawn = [in_two_rows(label) if place == 1 else label for place, label in enumerate(labels)]
    data, valid = write_set(tmp_path / "data", labels, drawn), write_set(tmp_path / "valid", ["17"])
    wide = write_set(tmp_path / "wide", random_labels(34, length=600))
    glyphsmith.train([data, wide], tmp_path / "run", valid=valid, **UNTRAINED)
    assert glyphsmith.Reader(tmp_path / "run").read(in_two_rows("4071")).text == "4071"


@pytest.mark.parametrize(
    ("name", "is_mirrored"),
    [
        *((name, True) for name in ("bright", "yeast", "sparrow", "copyright", "cleft palate")),
        *((name, False) for name in ("turn_left", "KeepRight", "northeast", "arrows", "anticlockwise", "left2", "25")),
    ],
)
def test_only_a_word_for_a_side_keeps_a_classifier_from_mirroring(tmp_path, name, is_mirrored):
    data = write_set(tmp_path / "data", [name, "other"], ["1", "2"])
    assert plan_for(data, recipe="classifier", augmentation="photo")[0].settings.flip == is_mirrored


@pytest.mark.parametrize(("hebrew", "direction"), [(1, "ltr"), (100, "mixed"), (600, "rtl")])
def test_most_labels_decide_the_direction(hebrew, direction):
    assert direction_for_model(["שלום!"] * hebrew + ["Hello"] * 500 + ["12"] * 900) == direction


@pytest.fixture(scope="module")
def bilingual(tmp_path_factory):
    """The built-in model, whose W and M stand for Hebrew letters."""
    mini = ModelFile("mini")
    alphabet = tuple({"W": "ש", "M": "ל"}.get(char, char) for char in mini.spec.alphabet)
    file = tmp_path_factory.mktemp("bilingual") / "model.onnx"
    file.write_bytes(mini.changed(alphabet=alphabet, direction="mixed", language=None).to_bytes())
    return file


def test_some_hebrew_labels_turn_their_own_lines_and_not_the_page(bilingual, tmp_path):
    data = write_set(tmp_path / "data", ["של-12", "one", "two"], ["12-MW", "one", "two"])
    facts = glyphsmith.info(glyphsmith.train(data, tmp_path / "run", **UNTRAINED).model)
    assert (facts["direction"], facts["format_version"]) == ("mixed", 7)
    reader = glyphsmith.Reader(bilingual)
    assert reader.read(draw("12-MW")).text == "של-12"
    both = scene([("first", (60, 40, 0)), ("second", (250, 40, 0))], size=(320, 80))
    assert glyphsmith.Reader(bilingual, whole=True).read(both).text.split() == ["first", "second"]


def test_a_line_that_could_be_typed_in_another_order_is_doubted_unless_a_lexicon_tells(bilingual):
    plain, either = glyphsmith.Reader(bilingual).read_many([draw("45-MW"), draw("AB-45-MW")])
    assert (plain.confidence > 0.5, plain.hint) == (True, None)
    assert (either.text, either.confidence) == ("של-AB-45", 0.5)
    assert "another order" in either.hint
    told = glyphsmith.Reader(bilingual, lexicon=["של-45-AB"]).read(draw("AB-45-MW"))
    assert (told.text, told.hint) == ("של-45-AB", None)


@given(st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join), st.sampled_from(["rtl", "ltr"]))
def test_a_line_comes_back_as_it_was_typed_or_is_doubted(label, direction):
    visual = to_visual(label, direction)
    assert to_logical(visual, direction) == label or is_order_open(visual, direction)


@pytest.fixture(scope="module")
def straightening(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marks")
    data = write_set(folder / "data", SENTENCES, [crooked(line) for line in SENTENCES])
    return ModelFile(glyphsmith.train(data, folder / "run", **UNTRAINED).model)


def with_mark(top, bottom):
    line = crooked(TEXT, height=72)
    ImageDraw.Draw(line).rectangle((200, top, 205, bottom), 20)
    return line


def stamped(ink, stripes):
    """Faint text on white, beside strong stripes."""
    picture = np.full((32, 160, 3), 255, np.uint8)
    picture[:, :66][np.asarray(draw("4071", (66, 32))) < 128] = ink
    picture[:, 80:] = np.repeat(stripes * 4, 10, axis=0)
    return picture


@pytest.mark.parametrize("top", [5, 62])
def test_straightening_keeps_a_mark_that_lies_far_from_the_line(straightening, top):
    shape, line = straightening.spec.preprocessing, pixels(with_mark(top, top + 4))
    as_released = shape.model_copy(update={"keep_marks": False})
    assert (as_released.apply(line).astype(int) - shape.apply(line) > 100).sum() >= 8


@pytest.mark.parametrize("line", [crooked(TEXT, 0.4, 0.05), with_mark(0, 9)], ids=["plain", "another line's tail"])
def test_it_gives_what_it_gave_for_other_lines(straightening, line):
    shape = straightening.spec.preprocessing
    assert np.array_equal(shape.apply(pixels(line)), shape.model_copy(update={"keep_marks": False}).apply(pixels(line)))


@pytest.mark.parametrize(
    ("ink", "stripes"),
    [((215, 215, 255), [(255, 255, 20), (255, 255, 255)]), (235, [(255, 130, 130), (130, 255, 130)])],
)
def test_faint_text_beside_strong_colours_keeps_its_contrast(mini_run, ink, stripes):
    picture = stamped(ink, stripes)
    grey = ModelFile(mini_run).spec.preprocessing.apply(picture)
    assert np.ptp(grey[:, : grey.shape[1] // 3]) >= 10


def test_a_standalone_graph_keeps_those_marks_too(straightening):
    graph = onnxruntime.InferenceSession(with_preprocessing(straightening))
    for image in (
        with_mark(5, 9),
        with_mark(62, 66),
        with_mark(0, 9),
        stamped((215, 215, 255), [(255, 255, 20), (255, 255, 255)]),
    ):
        rgb = load_image(image)
        expected = straightening.graph().log_probs(straightening.spec.preprocessing.apply(rgb)[None])
        assert np.abs(np.exp(graph.run(None, {"crops": rgb[None]})[0]) - np.exp(expected)).max() < 0.1


def test_labels_in_visual_order_can_be_mixed_with_rendered_ones(tmp_path):
    font = write_font(tmp_path / "bars.ttf", dict.fromkeys("12ب", 500))
    data = write_set(tmp_path / "data", ["12ب1", "21ب2"], ["12X1", "21X2"])
    settings = QUICK | {"direction": "visual", "synth_share": 1, "synth_fonts": [font]}
    assert glyphsmith.train(data, tmp_path / "run", steps=1, settings=settings).steps == 1
