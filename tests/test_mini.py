"""The embedded base, and the code that pretrains it."""

import json
import string

import numpy as np
import pytest
from crops import draw, images_of, random_labels, write_set
from PIL import Image

import glyphsmith
from glyphsmith.learning.engine.team import ALONE
from glyphsmith.learning.nets.bases import load_base
from glyphsmith.synth.fonts import Font
from glyphsmith.text.metrics import score
from pretraining import corpus, mini, sitting, stream


def test_it_reads_with_no_training_whatever_lies_in_the_current_folder(tmp_path, cli):
    (tmp_path / "mini").mkdir()
    draw("Harbour 47").save(tmp_path / "a.png")
    assert json.loads(cli("read", "mini", "a.png", "--json").stdout)["text"] == "Harbour 47"
    assert "holds no model.onnx" in cli("read", "./mini", "a.png", status=2).stderr


def test_it_is_small_and_covers_european_letters():
    facts = glyphsmith.info("mini")
    assert facts["bytes"] < 4e6
    assert sum(weight.numel() for weight in load_base("mini").network.parameters()) < 1.5e6
    assert set(string.printable[:95] + "éßñøłőřșğİž€") <= set(facts["alphabet"])


def test_it_reads_text_that_does_not_fill_the_height():
    reader = glyphsmith.Reader("mini")
    for top in (0, 8, 16):
        pairs = []
        for word in ("Market", "Harbour", "HOTEL", "4071", "Garden"):
            crop = Image.new("L", (draw(word).width, 48), 233)
            crop.paste(draw(word), (0, top))
            pairs.append((word, reader.read(crop).text))
        assert score(pairs).cer < 0.1


def test_it_and_its_runs_read_text_that_differs_in_hue_alone(mini_run):
    ink = np.asarray(draw("4071"))[:, :, None] < 128
    crop = np.where(ink, (200, 60, 60), (20, 151, 60)).astype(np.uint8)
    assert np.ptp(np.asarray(Image.fromarray(crop).convert("L"))) <= 1
    assert [glyphsmith.Reader(model).read(crop).text for model in ("mini", mini_run)] == ["4071"] * 2


def in_two_rows(label):
    crop = Image.new("L", (96, 64), 233)
    for row, text in enumerate((label[:2], label[2:])):
        part = draw(text)
        crop.paste(part, ((96 - part.width) // 2, 32 * row))
    return crop


@pytest.mark.full_size
def test_one_model_reads_one_row_and_two(tmp_path):
    labels = [a + b for a, b in zip(random_labels(100, "ABKX", 2), random_labels(100, seed=1), strict=True)]
    mixed = [in_two_rows(label) if index % 2 else label for index, label in enumerate(labels[:80])]
    glyphsmith.train(write_set(tmp_path / "train", labels[:80], mixed), tmp_path / "run", base="mini", steps=250)
    unseen = labels[80:]
    layouts = [write_set(tmp_path / "one", unseen), write_set(tmp_path / "two", unseen, list(map(in_two_rows, unseen)))]
    one_row, two_rows = glyphsmith.evaluate(tmp_path / "run", layouts).sets
    assert one_row.accuracy >= 0.9
    assert two_rows.accuracy >= 0.9


def test_a_run_from_it_starts_out_reading(mini_run, digits):
    assert json.loads((mini_run / "summary.json").read_text(encoding="utf-8"))["before"]["accuracy"] > 0.9
    assert glyphsmith.Reader(mini_run).read(images_of(digits)[0]).text == random_labels(1)[0]


def test_pretraining_goes_on_from_where_it_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "load_fonts", lambda: [Font()])
    monkeypatch.setattr(corpus, "load_words", lambda language: ["the", "harbour", "l", "été", "market"])
    monkeypatch.setattr(mini, "BATCH_PIXELS", 4 * 32 * 128)
    course, network = mini.COURSE, mini.MiniTask(None, 0, ALONE).network
    network.weights()["head.classifier.bias"].fill_(3)
    course.save(course.to_onnx(network, network.weights()), sitting.Position(step=500, crops=9), tmp_path)
    sitting.sit(course, tmp_path, 0, ALONE)
    network, position = load_base(str(course.model(tmp_path))).network, course.position(tmp_path)
    assert (position.step, position.crops > 9) == (501, True)
    assert 0 < (network.weights()["head.classifier.bias"] - 3).abs().max() < 1e-3
    assert glyphsmith.info(tmp_path / "mini.onnx")["alphabet"] == list(corpus.ALPHABET)
