"""Learning without boxes: finding where a photograph's labels and a transcript's lines stand."""

import json
import shutil
from random import Random

import numpy as np
import pytest
from crops import SENTENCES, page_of, scene, without_boxes, write_scenes
from hypothesis import given, settings
from hypothesis import strategies as st
from loaded import whole_images_of
from trained import checkpoints_of, json_lines, same_weights

import glyphsmith
from glyphsmith.annotate.alignment import Hypothesis, with_trusted
from glyphsmith.annotate.photographs import LabelEvidence, Photograph
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Region
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.synth import renderer
from glyphsmith.synth.fonts import Font
from glyphsmith.text.transcripts import broken_like, pieces_of, spans_of
from glyphsmith.training.engine.devices import Device
from glyphsmith.training.nets.bases import load_base
from glyphsmith.training.runs.setting_up import set_up

QUICK = {"batch_size": 4, "locator_patches": 2, "validations": 1, "synth_share": 0, "valid_samples": 3}
OPTIONS = {"whole": True, "settings": QUICK, "progress": False}
SQUARE = ((0, 0), (1, 0), (1, 1), (0, 1))
MISREAD = [line.replace("e", "c", 2).replace("th", "m", 1) for line in SENTENCES]


def lines_by(transcript, readings):
    return {at: transcript[span.start : span.end] for at, span in spans_of(transcript, readings).items()}


@pytest.mark.parametrize("between", ["\n", " "])
@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [3, 4, 5, 0, 1, 2]])
def test_each_line_gets_its_part_of_a_transcript_in_any_order(between, order):
    assert lines_by(between.join(SENTENCES[at] for at in order), MISREAD) == dict(enumerate(SENTENCES))


def test_what_only_the_page_or_only_the_transcript_has_is_left_over():
    extra = "A note by the editor, which stands nowhere on this page"
    transcript = " ".join([*SENTENCES[:2], extra, *SENTENCES[4:]])
    assert lines_by(transcript, MISREAD) == {at: SENTENCES[at] for at in (0, 1, 4, 5)}
    assert [text for at, text in pieces_of(transcript, spans_of(transcript, MISREAD)) if at is None] == [extra]


def test_a_short_line_is_found_between_its_neighbours_and_a_divided_word_is_divided():
    transcript = "The harbour market opens at seven sharp. Fresh bread is sold near the bridge where the mill stood"
    readings = [
        "The harbour market opens at seven",
        "shorp.",
        "Fresh bread is sold near the brid-",
        "ge where the mill stood",
    ]
    expected = [readings[0], "sharp.", readings[2][:-1], readings[3]]
    assert list(lines_by(transcript, readings).values()) == expected


@settings(max_examples=60)
@given(st.text("ab \n", max_size=80), st.lists(st.text("ab ", max_size=25), max_size=5))
def test_no_character_of_a_transcript_is_lost_or_used_twice(transcript, readings):
    pieces = pieces_of(transcript, spans_of(transcript, readings))
    assert "".join("".join(text for _, text in pieces).split()) == "".join(transcript.split())


def test_only_a_transcript_without_the_pages_line_breaks_is_given_them():
    assert broken_like([" ".join(SENTENCES)], MISREAD) == SENTENCES
    joined = [*MISREAD[:4], " ".join(MISREAD[4:])]
    assert broken_like(SENTENCES, joined) == SENTENCES


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline.of_regions(ModelFile("mini").changed(language=None))


@pytest.mark.parametrize(
    ("texts", "label", "centre", "length", "degrees"),
    [
        ([("2816", (80, 50, 0)), ("4071", (200, 160, 0))], "4071", (200, 160), 56, 0),
        ([("AB-12 345", (150, 120, 20))], "ab12345", (150, 120), 115, 20),
        ([("4371.05", (150, 120, 0))], "4371", (134, 120), 58, 0),
        ([("K7W4", (150, 120, 180))], "K7W4", (150, 120), 65, 180),
        ([("KA05", (110, 120, 0)), ("7394", (205, 120, 0))], "KA057394", (157, 120), 155, 0),
    ],
)
def test_a_label_is_found_as_a_text_a_part_a_turn_or_a_join(texts, label, centre, length, degrees, pipeline):
    pixels = np.asarray(scene(texts).convert("RGB"))
    photograph = Photograph(pixels, pipeline, LabelEvidence(pipeline.model.spec, [label]))
    region, evidence = photograph.best_place(label, ())
    found = region.rectangle
    assert np.hypot(found.x - centre[0], found.y - centre[1]) < 6
    assert abs(found.length - length) < 12
    assert np.cos(found.angle - np.radians(degrees)) > 0.99
    assert evidence > 5 > 0 > photograph.best_place("965238", ())[1]


def test_matches_are_trusted_only_as_far_as_other_labels_do_not_match_as_well():
    def trusted(pairs):
        hypotheses = [Hypothesis([(Region("1", points=SQUARE), own)], chance=other) for own, other in pairs]
        return [boxes[0].points != () for boxes in with_trusted({}, range(len(pairs)), hypotheses).values()]

    by_chance = [(3 + number / 10, 0) if number % 2 else (0, 3 + number / 10) for number in range(20)]
    assert trusted([(9, 0)] * 10 + by_chance[:-1]) == [True] * 10 + [False] * 19
    assert not any(trusted(by_chance))


def test_a_line_that_is_read_much_worse_than_the_others_is_ignored():
    lines = [(Region("line", points=SQUARE), error) for error in (0, 0.02, 0.03, 0.4)]
    boxes = with_trusted({}, [7], [Hypothesis(lines, is_transcript=True)])[7]
    assert boxes[2:] == [
        Region("line", points=SQUARE, is_model_labelled=True),
        Region("line"),
        Region(points=SQUARE, ignored=True, is_model_labelled=True),
    ]


@pytest.fixture
def aligned_run(scenes, made_once):
    def train(folder):
        data = without_boxes(scenes, folder / "data", keep=1, relabel={2: "<b>9"})
        glyphsmith.train(data, folder / "run", steps=60, **OPTIONS | {"settings": QUICK | {"locator_patches": 4}})

    return made_once("aligned_run", train) / "run"


def test_a_run_without_boxes_learns_which_text_is_wanted(aligned_run):
    moved = scene([("market", (70, 40, 0)), ("2816", (170, 140, 10))], size=(240, 180))
    assert glyphsmith.Reader(aligned_run).read(moved).text == "2816"


def test_the_found_boxes_are_marked_and_can_be_trained_on(aligned_run, scenes, tmp_path):
    file = aligned_run / "found-boxes" / "labels.jsonl"
    found = {row["file"].rpartition("/")[2]: row["regions"] for row in json_lines(file.read_text(encoding="utf-8"))}
    truth = {row["file"]: row["regions"][0] for row in json_lines((scenes / "labels.jsonl").read_text())}
    assert found.keys() == truth.keys()
    assert (found.pop("2.png"), list(found.pop("0.png")[0])) == ([{"text": "<b>9"}], ["text", "points"])
    for name, (region,) in found.items():
        assert (region["text"], region["model_labelled"]) == (truth[name]["text"], True)
        assert Rectangle.of(region["points"]).overlap(Rectangle.of(truth[name]["points"])) > 0.5
    glyphsmith.convert(file.parent, tmp_path / "copy", whole=True)
    assert (tmp_path / "copy" / "labels.jsonl").read_text(encoding="utf-8").count("model_labelled") == 28


def test_the_report_and_the_summary_name_what_was_not_matched(aligned_run):
    found = json.loads((aligned_run / "summary.json").read_text(encoding="utf-8"))["found_boxes"]
    assert (found["images"], found["texts_found"], [name[-6:] for name in found["unmatched"]]) == (29, 28, ["/2.png"])
    report = (aligned_run / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;9" in report.partition("Not matched")[2]


def test_such_a_run_can_be_quantised(aligned_run, tmp_path, monkeypatch):
    monkeypatch.setattr("glyphsmith.evaluation.model_comparison.measure_speeds", lambda *_: [100.0, 200.0])
    small = glyphsmith.export(aligned_run, tmp_path / "small.onnx", int8=True, max_loss=10)
    assert b"QuantizeLinear" in ModelFile(small).graph_content(DETECTOR)


def test_shuffled_labels_are_refused_before_any_training(scenes, tmp_path):
    labels = [row["regions"][0]["text"] for row in json_lines((scenes / "labels.jsonl").read_text())]
    data = without_boxes(scenes, tmp_path / "data", relabel=dict(enumerate(labels[1:] + labels[:1])))
    with pytest.raises(RefusedError, match="labels do not match"):
        glyphsmith.train(data, tmp_path / "run", **OPTIONS)
    assert not (tmp_path / "run").exists()


def test_a_crashed_run_with_found_boxes_and_unlabelled_images_ends_with_the_same_weights(tmp_path, crash_at):
    data = without_boxes(write_scenes(tmp_path / "scenes", 3), tmp_path / "data")
    pool = tmp_path / "pool"
    pool.mkdir()
    # With digits that the labels have.
    for number in ("8465", "6844"):
        scene([(number, (70, 45, 0))], size=(240, 180)).save(pool / f"{number}.png")
    shutil.copy(data / "0.png", pool / "copy.png")
    (pool / "junk.png").write_text("no image")
    options = OPTIONS | {
        "unlabelled": pool,
        "steps": 5,
        "settings": QUICK | {"checkpoint_steps": 1, "valid_samples": 1},
    }
    use = glyphsmith.train(data, tmp_path / "whole", **options).unlabelled
    assert (use.found, use.copies, use.unreadable, use.taught > 0) == (4, 1, 1, True)
    crash_at(2, data, data / "run", **options)
    glyphsmith.train(out=data / "run", resume=True, progress=False)
    assert same_weights(checkpoints_of(data / "run")[-1], checkpoints_of(tmp_path / "whole")[-1])


@pytest.mark.parametrize(("suffix", "between"), [(".txt", " "), (".gt.txt", "\n")])
def test_pages_are_learned_from_transcripts_that_skip_a_line(suffix, between, tmp_path):
    (data := tmp_path / "data").mkdir()
    for number in range(2):
        lines = Random(number).sample(SENTENCES, 6)
        page_of(lines, size=(400, 230)).save(data / f"{number}.png")
        (data / f"{number}{suffix}").write_text(between.join(lines[:2] + lines[3:]))
    run = data / "run"
    summary = glyphsmith.train(data, run, steps=1, **OPTIONS | {"settings": QUICK | {"valid_samples": 1}})
    regions = json_lines((run / "found-boxes" / "labels.jsonl").read_text(encoding="utf-8"))
    (last,) = (row["regions"] for row in regions if row["file"].endswith("1.png"))
    assert [region["text"] for region in last] == [*lines[:2], *lines[3:], None]
    assert (last[-1]["ignore"], round(Rectangle.of(last[-1]["points"]).y / 32)) == (True, 3)
    assert summary.whole.end_to_end.labelled == 10
    # The run inside the folder is no data.
    assert glyphsmith.check(data, whole=True).samples == 2


def pages_without_boxes(folder, transcript):
    folder.mkdir()
    for number in range(3):
        page_of().crop((number, 0, *page_of().size)).save(folder / f"{number}.png")
        (folder / f"{number}.txt").write_text(transcript, encoding="utf-8")
    return folder


def test_a_base_that_cannot_read_the_script_learns_it_from_the_rendered_labels(mini_run, tmp_path, monkeypatch):
    monkeypatch.setattr(renderer, "system_fonts", lambda: [Font()])
    pages = whole_images_of(pages_without_boxes(tmp_path / "pages", "\n".join(SENTENCES[:3]))).pages
    base, (split, _) = load_base(str(mini_run)), Split.of(pages, whole=True)
    assert not base.knows_script(SENTENCES)
    setup = set_up(Settings(whole=True, steps=600), split, base, Device("cpu", "float32"))
    assert [crop.text for crop in setup.split.train_crops] == list(SENTENCES[:3]) * 3


@pytest.mark.parametrize(("line", "package"), [("港の市場は七時に開きます", "cjk"), ("ბაზარი შვიდზე იხსნება", "core")])
def test_without_a_font_for_that_script_the_package_is_named(line, package, tmp_path, monkeypatch):
    monkeypatch.setattr(renderer, "system_fonts", lambda: [Font()])
    with pytest.raises(RefusedError, match=f"cannot read the labels' script.*fonts-noto-{package}.*synth_fonts"):
        glyphsmith.train(pages_without_boxes(tmp_path / "pages", f"{line}\n" * 9), tmp_path / "run", steps=9, **OPTIONS)
