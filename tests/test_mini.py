"""The embedded bases, and the code that pretrains them."""

import json
import shutil
import string
from pathlib import Path

import numpy as np
import pytest
import torch
from crops import draw, images_of, random_labels, write_set
from PIL import Image

import glyphsmith
from glyphsmith.modelfile.opening import EMBEDDED, ModelFile, as_base_name
from glyphsmith.text.metrics import score
from glyphsmith.training.nets.bases import load_base
from glyphsmith.training.nets.network import Network
from pretraining import corpus
from pretraining.one_script import OneScriptNetwork
from pretraining.tiny import TINY


def test_it_reads_with_no_training_whatever_lies_in_the_current_folder(tmp_path, cli):
    (tmp_path / "mini").mkdir()
    draw("Harbour 47").save(tmp_path / "a.png")
    assert json.loads(cli("read", "mini", "a.png", "--json").stdout)["text"] == "Harbour 47"
    assert "holds no model.onnx" in cli("read", "./mini", "a.png", status=2).stderr


def test_it_is_small_and_covers_european_letters():
    facts = glyphsmith.info("mini")
    assert facts["bytes"] < 4e6
    assert sum(weight.numel() for weight in load_base("mini").network.parameters()) < 1.5e6
    assert set(string.printable[:95] + "éßñøłőřșğİž€жЯїΩς") <= set(facts["alphabet"])


@pytest.mark.parametrize(
    ("likeliest", "expected"),
    [
        ("Наrbоur", "Harbour"),
        ("Mocквa", "Москва"),
        ("AΘHNA", "ΑΘΗΝΑ"),
        ("ТО 47", "TO 47"),
        ("дом 5g", "дом 5g"),
        ("новый iРhоnе и дом", "новый iPhone и дом"),
    ],
)
def test_look_alikes_are_given_in_the_script_of_the_other_letters(likeliest, expected, monkeypatch):
    network = OneScriptNetwork(TINY.spec())
    classes = torch.tensor([[1 + corpus.ALPHABET.index(char) for char in likeliest]])
    log_probs = (20 * torch.eye(1 + len(corpus.ALPHABET))[classes]).log_softmax(dim=2)
    monkeypatch.setattr(Network, "forward", lambda *_: log_probs)
    best = network(None)[0].max(dim=1)
    assert "".join(corpus.ALPHABET[index - 1] for index in best.indices) == expected
    assert best.values.sum().exp() > 0.98


def test_its_language_model_is_not_handed_on_to_a_run(mini_run):
    assert ModelFile("mini").spec.language
    assert not ModelFile(mini_run).spec.language


def test_it_widens_narrow_crops_within_a_limit_that_a_run_does_not_inherit(mini_run):
    shape = ModelFile("mini").spec.preprocessing
    assert [shape.width_for(aspect) for aspect in (0.5, 1, 2, 2.5, 4)] == [24, 48, 88, 96, 128]
    assert ModelFile(mini_run).spec.preprocessing.most_widening is None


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


def test_tiny_reads_with_no_training_and_a_run_from_it_stays_small(digits, tmp_path):
    reader, words = glyphsmith.Reader("tiny"), ("Winter", "Market", "Harbour", "HOTEL", "4071", "Garden")
    assert score([(word, reader.read(draw(word)).text) for word in words]).cer < 0.1
    summary = glyphsmith.train(digits, tmp_path, base="tiny", steps=2, progress=False)
    assert (summary.base, summary.before.accuracy > 0.9) == ("tiny", True)
    assert summary.model.stat().st_size < 0.6e6


@pytest.mark.parametrize("name", ["mini", "tiny"])
def test_only_the_bare_name_means_a_built_in_model(name, digit_run, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    shutil.copy(digit_run / "model.onnx", name)
    assert ModelFile(name).path == EMBEDDED[name]
    assert f"write ./{name}" in caplog.text
    for own in (f"./{name}", Path(name)):
        assert glyphsmith.info(own)["alphabet"] == list(string.digits)
        assert not load_base(as_base_name(own)).is_general


def test_one_row_of_text_does_not_pay_for_a_second_and_training_on_brings_it_back(tmp_path):
    labels, options = random_labels(110), {"steps": 0, "progress": False}
    one_row = write_set(tmp_path / "data", labels)
    glyphsmith.train(one_row, tmp_path / "one", **options)
    glyphsmith.train(one_row, tmp_path / "asked", settings={"text_rows": 2}, **options)
    one, asked = ModelFile(tmp_path / "one"), ModelFile(tmp_path / "asked")
    crops = one.spec.preprocessing.apply(np.asarray(draw("4071"))[:, :, None])[None]
    upper, _ = np.split(asked.graph().log_probs(crops), 2, axis=1)
    assert (one.spec.text_rows, asked.spec.text_rows) == (1, 2)
    assert np.allclose(one.graph().log_probs(crops), upper, atol=1e-3)
    assert glyphsmith.export(tmp_path / "one", tmp_path / "again.onnx").read_bytes() == one.content

    two_rows = write_set(tmp_path / "more", ["4071", "5623"], [in_two_rows("4071"), in_two_rows("5623")])
    glyphsmith.train([one_row, two_rows], tmp_path / "both", base=one.path, **options)
    assert glyphsmith.Reader(tmp_path / "both").read(in_two_rows("4071")).text == "4071"


def test_small_images_are_not_given_columns_that_they_never_had(tmp_path):
    labels = random_labels(20)
    for height, stretch in ((24, 0.75), (40, 1)):
        crops = [draw(label).resize((round(0.55 * height * len(label)), height)) for label in labels]
        data = write_set(tmp_path / f"data{height}", labels, crops)
        glyphsmith.train(data, tmp_path / f"run{height}", steps=0, progress=False)
        assert ModelFile(tmp_path / f"run{height}").spec.preprocessing.stretch == pytest.approx(stretch, abs=0.02)
