"""A message, a report and their advice name the true cause."""

import logging
import re
import threading

import numpy as np
import pytest
from crops import draw, photograph, random_labels, write_set
from folders import put, words_on

import glyphsmith
from glyphsmith import GlyphsmithError

LABELS = random_labels(24, length=5)
MISLEADING = re.compile("Give it longer|More labels help|Label more crops\\.|Nothing was misread")


def said_everywhere(data, tmp_path, capsys):
    """By `check`, by a run, and in its report."""
    summary = glyphsmith.train(
        data, tmp_path / "run", valid=data, steps=2, settings={"validations": 1, "batch_size": 2}
    )
    ending = " ".join(summary.next_steps)
    return [
        " ".join(glyphsmith.check(data).advice),
        capsys.readouterr().err,
        ending,
        words_on(tmp_path / "run/report.html"),
    ]


def advised(said):
    key, _, value = re.search(r"--set (\w+=\w+)", said)[1].partition("=")
    return {key: value}


def test_whole_photographs_are_named(tmp_path, capsys):
    data = write_set(tmp_path / "data", LABELS, [photograph(text, seed=seed) for seed, text in enumerate(LABELS)])
    for said in said_everywhere(data, tmp_path, capsys):
        assert "whole photographs" in said
        assert not MISLEADING.search(said)


def test_vertical_text_is_named_and_a_setting_turns_it(tmp_path, capsys):
    turned = [draw(text, seed=seed).rotate(-90, expand=True) for seed, text in enumerate(LABELS)]
    data = write_set(tmp_path / "data", LABELS, turned)
    for said in said_everywhere(data, tmp_path, capsys):
        assert "is vertical" in said
        assert not MISLEADING.search(said)
    summary = glyphsmith.train(data, tmp_path / "turned", steps=0, settings=advised(said), progress=False)
    again = glyphsmith.train(data, tmp_path / "again", base=summary.model, steps=0, progress=False)
    reading = glyphsmith.Reader(again.model).read(turned[0])
    assert (summary.after.accuracy, reading.text, reading.hint) == (1, LABELS[0], None)
    plain = glyphsmith.train(data, tmp_path / "plain", steps=0, settings=advised(said) | {"clearest_grey": False})
    assert plain.after.accuracy == 1


@pytest.mark.parametrize(("angle", "turn"), [(90, "90"), (180, "180"), (270, "270")])
def test_check_says_which_way_to_turn(tmp_path, angle, turn):
    data = write_set(tmp_path / "data", LABELS, [draw(text).rotate(angle, expand=True) for text in LABELS])
    assert advised(glyphsmith.check(data).advice[0]) == {"turn": turn}


def test_spaces_at_the_ends_of_labels_are_named_and_a_setting_drops_them(tmp_path, capsys):
    data = write_set(tmp_path / "data", [text + " " * (place % 3 == 0) for place, text in enumerate(LABELS)], LABELS)
    for said in said_everywhere(data, tmp_path, capsys):
        assert "Spaces stand at the ends of 8 labels" in said
        assert not MISLEADING.search(said)
    assert glyphsmith.evaluate(tmp_path / "run", data, settings=advised(said)).pooled.accuracy == 1


def test_labels_in_visual_order_are_named_and_a_setting_takes_them(tmp_path, capsys):
    """The letter is drawn as an X, since a font for tests has no Arabic."""
    labels = [f"{text}ب{text[:2]}" for text in LABELS]
    data = write_set(tmp_path / "data", labels, [label.replace("ب", "X") for label in labels])
    for said in said_everywhere(data, tmp_path, capsys):
        assert "from left to right as they stand" in said
        assert not MISLEADING.search(said)
    settings = advised(said) | {
        "validations": 1,
        "batch_size": 8,
        "learning_rate": 0.003,
        "pattern": "[0-9]{5}ب[0-9]{2}",
    }
    summary = glyphsmith.train(data, tmp_path / "visual", valid=data, steps=20, settings=settings, progress=False)
    assert summary.after.accuracy > 0.9


def test_sound_data_gets_no_such_advice(digits):
    assert glyphsmith.check(digits).advice == []


@pytest.mark.parametrize(("char", "is_named"), [("\u200b", True), ("\xa0", True), ("\ue8bf", False), ("\u200c", False)])
def test_characters_that_leave_no_mark_are_named(tmp_path, char, is_named):
    advice = " ".join(glyphsmith.check(write_set(tmp_path / "data", [f"12{char}34"], ["1234"])).advice)
    assert (f"U+{ord(char):04X}" in advice) == is_named


def test_a_small_fault_does_not_hide_the_advice_for_the_rest(mini_run, tmp_path):
    data = write_set(tmp_path / "data", ["1234 ", "1111", "2222", "3333"], ["1234", "1171", "2272", "3373"])
    steps = glyphsmith.evaluate(mini_run, data).next_steps
    assert (steps[0][:12], steps[-1][:11]) == ("Spaces stand", "More labels")


def test_missing_files_are_the_headline_cause(tmp_path):
    data = write_set(tmp_path / "data", LABELS[:10])
    for name in ("003.png", "007.png"):
        (data / name).unlink()
    glyphsmith.evaluate("mini", data, report=tmp_path / "eval.html")
    glyphsmith.train(write_set(tmp_path / "train", LABELS), tmp_path, valid=data, steps=2, progress=False)
    for page in map(words_on, (tmp_path / "eval.html", tmp_path / "report.html")):
        assert re.search(r"80\.0% of 10 .*2 rows could not be used.*Repair those first.*does not exist", page)
        assert not MISLEADING.search(page)


def test_mini_gets_the_advice_to_train(tmp_path, caplog):
    glyphsmith.evaluate("mini", write_set(tmp_path / "data", ["1", "2"], ["1", "3"]), report=tmp_path / "report.html")
    for said in (caplog.text, words_on(tmp_path / "report.html")):
        assert "has not been trained on your data" in said
        assert not MISLEADING.search(said)


def test_a_rapidocr_export_is_known_for_what_it_is(mini_run, words, tmp_path):
    model = glyphsmith.export(mini_run, tmp_path / "rapid.onnx", rapidocr=True)
    with pytest.raises(GlyphsmithError, match="exported for RapidOCR"):
        glyphsmith.Reader(model)
    with pytest.raises(GlyphsmithError, match="exported for RapidOCR"):
        glyphsmith.train(words, tmp_path / "run", base=model)


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_read_many_refuses_one_array_and_takes_a_stack(mode):
    reader, pixels = glyphsmith.Reader("mini"), np.asarray(draw("17").convert(mode))
    with pytest.raises(GlyphsmithError, match="takes several images"):
        list(reader.read_many(pixels))
    assert [reading.text for reading in reader.read_many(np.stack([pixels] * 2))] == ["17"] * 2


def test_a_run_leaves_the_programs_handlers_and_other_threads_messages_alone(words, tmp_path, monkeypatch):
    logger, heard = logging.getLogger("glyphsmith"), []

    class Listener(logging.Handler):
        def emit(self, record):
            heard.append((record.getMessage(), list(logger.handlers), logger.propagate))
            if record.getMessage().startswith("Budget"):
                others.start()

    others = threading.Thread(target=logger.warning, args=["Another thread's"])
    monkeypatch.setattr(logger, "handlers", [listener := Listener()])
    glyphsmith.train(words, tmp_path / "run", steps=0, progress=False)
    others.join()
    assert any(message.startswith("Found 24 samples") for message, _, _ in heard)
    assert all(state == [[listener], True] for _, *state in heard)
    assert "Another thread's" not in (tmp_path / "run" / "train.log").read_text()


def test_cards_show_the_folder_and_what_leaves_no_mark_and_each_set_is_named(tmp_path):
    rows = "monday/007.png\t12\u200b34\ntuesday/007.png\t99\n"
    first = put(tmp_path / "week", {"monday/007.png": draw("1234"), "tuesday/007.png": draw("56"), "labels.tsv": rows})
    second = write_set(tmp_path / "other", ["17"])
    glyphsmith.evaluate("mini", [first, second], report=tmp_path / "report.html")
    page = words_on(tmp_path / "report.html")
    for part in (
        "week/monday/007.png, line 1",
        "week/tuesday/007.png, line 2",
        "12<U+200B>34",
        f"{first}20.0%",
        f"{second}1100.0%",
    ):
        assert part in page


def test_cards_mark_only_what_was_scored(tmp_path):
    data = write_set(tmp_path / "data", ["ab-129"], ["AB 128"])
    glyphsmith.evaluate("mini", data, alnum=True, ignore_case=True, report=tmp_path / "report.html")
    assert re.findall("<mark>(.*?)</mark>", (tmp_path / "report.html").read_text()) == ["9", "8"]


def test_no_curve_runs_off_its_chart(tmp_path):
    """The base has never seen an O that looks like an 8, so its first loss dwarfs the rest."""
    data = write_set(tmp_path / "data", ["OOO"] * 4, ["888"] * 4)
    settings = {"validations": 1, "alphabet": "8O", "learning_rate": 0.003, "augment": 0, "synth_share": 0}
    glyphsmith.train(data, tmp_path / "run", steps=40, settings=settings, progress=False)
    page = (tmp_path / "run" / "report.html").read_text()
    heights = [
        float(y) for points in re.findall('<polyline[^>]* points="(.*?)"', page) for y in re.findall(r",(\S+)", points)
    ]
    assert heights
    assert 0 < min(heights) < max(heights) < 230
