"""The five recipes on the one trainer."""

import shutil

import numpy as np
import onnx
import pytest
import torch
from crops import draw, images_of, write_set
from trained import TINY, json_lines, same_weights, weights_of

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.config import RECIPES
from glyphsmith.synth.backdrops import blank_crop
from glyphsmith.training.nets.bases import load_base


def train(data, out, recipe, steps=0, **settings):
    settings = TINY[recipe] | {"validations": 1} | settings
    return glyphsmith.train(data, out, recipe=recipe, steps=steps, settings=settings, progress=False)


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_trains_resumes_evaluates_exports_and_reads(recipe, words, tmp_path):
    settings = TINY[recipe] | {
        "batch_size": 8,
        "learning_rate": 0.01,
        "augment": 0.2,
        "validations": 2,
        "checkpoint_steps": 70,
    }
    options = {"recipe": recipe, "valid": words, "steps": 80, "settings": settings, "progress": False}
    glyphsmith.train(words, tmp_path / "whole", **options)
    run = tmp_path / "run"
    shutil.copytree(tmp_path / "whole", run)
    max(run.glob("checkpoints/step-*")).unlink()
    summary = glyphsmith.train(words, run, resume=True, **options)
    assert same_weights(run, tmp_path / "whole")
    assert summary.before.accuracy < 0.5 < summary.after.accuracy == 1

    model = glyphsmith.export(run, tmp_path / "alone.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert glyphsmith.evaluate(model, words).pooled.accuracy == 1
    reader, images = glyphsmith.Reader(model), images_of(words)[:4]
    together = list(reader.read_many(images, top=3))
    assert [reading.text for reading in together] == ["17", "80", "4", "256"]
    for image, reading in zip(images, together, strict=True):
        assert reader.read(image).confidence == pytest.approx(reading.confidence, abs=1e-4)
        confidences = [own.confidence for own in (reading, *reading.alternatives)]
        assert confidences[1] >= confidences[2]
        assert (len(confidences), 0.1 < sum(confidences) < 1.001) == (3, True)
    has_maps = "Where it looked" in (run / "report.html").read_text(encoding="utf-8")
    assert has_maps == (recipe in ("attention-ocr", "satrn"))

    again = glyphsmith.train(words, tmp_path / "again", base=model, steps=0, progress=False)
    assert same_weights(again.model, model)
    assert again.after.accuracy == 1


@pytest.mark.parametrize(
    ("recipe", "symbols", "settings", "published"),
    [
        ("attention-ocr", 133, {}, 1_851_344),
        ("satrn", 94, {"size": "small"}, 9_322_368),
        ("aon", 36, {}, 20_065_537),
        ("crnn", 36, {}, 617_127),
        ("classifier", 0, {}, 1_430_240 + 201 * 4),
    ],
)
@pytest.mark.full_size
def test_each_takes_a_step_at_its_published_size(recipe, symbols, settings, published, tmp_path):
    labels = ["0", "1", "2", "3"]
    data = write_set(tmp_path / "data", labels, [draw(label, (64, 32)) for label in labels])
    alphabet = "".join(labels) + "".join(chr(0x4E00 + index) for index in range(symbols - 4))
    settings = {"size": "published", "batch_size": 1, "alphabet": alphabet if symbols else None} | settings
    settings |= {"max_length": 2} if recipe in ("attention-ocr", "satrn", "aon") else {}
    summary = glyphsmith.train(data, tmp_path / "run", recipe=recipe, steps=1, settings=settings, progress=False)
    assert summary.parameters == pytest.approx(published, rel=0.002)
    assert (summary.steps, summary.rollbacks) == (1, [])
    assert summary.history[-1].valid_loss != summary.history[0].valid_loss


def test_unfit_samples_are_named_and_stay_in_every_score(words, tmp_path, caplog):
    labels = ["17", "80", "4", "1" * 9, "4x", "80"]
    drawn = [draw(label, (64 - (index == 5), 32)) for index, label in enumerate(labels)]
    odd = write_set(tmp_path / "odd", labels, drawn)
    summary = train([words, odd], tmp_path / "run", "attention-ocr", valid=odd, max_length=8, charset="numeric")
    assert summary.train_samples == 24 + 3
    assert summary.before.samples == summary.after.samples == 6
    messages = sorted(problem.message for problem in summary.problems)
    for message, cause in zip(messages, ("`max_length`", "`charset`", "does not divide into 2 views"), strict=True):
        assert cause in message
    result = glyphsmith.evaluate(summary.model, odd)
    assert (result.pooled.samples, result.pooled.unusable) == (6, 1)
    assert "longer than its 8 characters" in caplog.text
    assert "a character that the model lacks" in caplog.text


def test_a_label_too_long_for_a_fixed_width_is_named(words, tmp_path):
    long = write_set(tmp_path / "long", ["123456"])
    summary = train([words, long], tmp_path / "run", "crnn", valid=words, width=64)
    (problem,) = summary.problems
    assert "needs an input 81 wide, not 64" in problem.message


@pytest.mark.parametrize(
    ("recipe", "settings", "message"),
    [
        ("satrn", {"rnn": "gru"}, "`rnn` has no effect on the network satrn"),
        ("satrn", {"size": "huge"}, "Choose from: cpu, published, big"),
        ("satrn", {"attention_heads": 3}, "multiple of 4 times its 3"),
        ("crnn", {"max_length": 5}, "`max_length` has no effect"),
        ("crnn", {"cnn": "plain"}, "one of cnn5, resnet, vgg"),
        ("crnn", {"cnn": "vgg"}, "too small"),
        ("aon", {"width": 48}, "height and width must be equal"),
        ("aon", {"stretch": 2}, "one `width`"),
        ("attention-ocr", {"endpoint": "Mixed_7c"}, "too small"),
        ("attention-ocr", {"width": 65}, "does not divide into 2 `views`"),
        ("attention-ocr", {"views": 3, "width": 96}, "training samples cannot be used.*does not divide"),
        ("classifier", {"synth_share": 0.5}, "nothing from rendered text"),
    ],
)
def test_settings_that_do_not_fit_are_refused_before_anything_is_written(recipe, settings, message, words, tmp_path):
    with pytest.raises(RefusedError, match=message):
        train(words, tmp_path / "run", recipe, **settings)
    assert not (tmp_path / "run").exists()


def test_threshold_and_blur_travel_in_the_model(words, tmp_path):
    train(words, tmp_path / "run", "crnn", threshold=128, median_blur=3, gaussian_blur=3)
    reader, clean = glyphsmith.Reader(tmp_path / "run"), np.array(draw("17"))
    speckled = np.where(clean > 128, 200, 60).astype(np.uint8)
    speckled[1, 1] = 0
    assert reader.read(speckled) == reader.read(clean) != reader.read(draw("80"))


def test_a_warm_start_takes_the_backbone_or_what_fits_and_lists_the_rest(words, tmp_path):
    first = train(words, tmp_path / "first", "crnn", seed=1).model
    with pytest.raises(RefusedError, match=r"encoder\.recurrent.*warm_start=matching"):
        train(words, tmp_path / "whole", "crnn", base=str(first), hidden_size=24)
    for part, changes in (("backbone", {}), ("matching", {"hidden_size": 24})):
        summary = train(words, tmp_path / part, "crnn", base=str(first), warm_start=part, **changes)
        old, new = weights_of(first), weights_of(summary.model)
        taken = {name for name in new if old[name].shape == new[name].shape and torch.equal(old[name], new[name])}
        assert taken == set(new) - set(summary.left_new)
        outside = {name for name in taken if not name.startswith("encoder.backbone.")}
        assert outside == ({"head.classifier.bias"} if part == "matching" else set())


@pytest.mark.parametrize("recipe", ["attention-ocr", "satrn", "aon"])
def test_a_decoder_keeps_its_characters_when_the_alphabet_changes(recipe, words, tmp_path):
    first = train(words, tmp_path / "first", recipe, alphabet="0124567 8").model
    glyphsmith.train(words, tmp_path / "second", base=first, steps=0, settings={"alphabet": "8 7654210"})
    old, new = (load_base(str(run)).network for run in (first, tmp_path / "second"))
    crops = torch.from_numpy(old.spec.preprocessing.apply(np.array(draw("256", (64, 32)).convert("RGB")))[None])
    torch.testing.assert_close(old(crops, ["256"]), new(crops, ["256"]))


def test_a_folder_for_each_class_picks_the_classifier(tmp_path, cli):
    for name, text in (("seven", "7"), ("<b>=1+1", "00"), ("NaN", "-")):
        (tmp_path / "data" / name).mkdir(parents=True)
        for seed in range(6):
            draw(text, (32, 32), seed).save(tmp_path / "data" / name / f"{seed}.png")
    settings = TINY["classifier"] | {"none_class": True, "augment": 0.3, "learning_rate": 0.005, "validations": 1}
    summary = glyphsmith.train(tmp_path / "data", tmp_path / "run", steps=120, settings=settings)
    assert summary.network == "classifier"
    assert glyphsmith.info(summary.model)["alphabet"] == ["<b>=1+1", "NaN", "none of these", "seven"]
    blanks = (blank_crop(32, 32, 3, np.random.default_rng(seed)) for seed in range(20))
    assert sum(own.text == "none of these" for own in glyphsmith.Reader(summary.model).read_many(blanks)) > 10
    (row,) = json_lines(cli("read", "run", "data/seven/0.png", "--json", "--top", 9).stdout)
    assert (row["text"], len(row["alternatives"])) == ("seven", 3)
    shutil.move(tmp_path / "data" / "seven" / "0.png", tmp_path / "data" / "NaN" / "moved.png")
    pooled = glyphsmith.evaluate(summary.model, tmp_path / "data").pooled
    assert pooled.cer == pytest.approx(1 - pooled.accuracy) == pytest.approx(1 / 18)


@pytest.mark.parametrize(
    ("classes", "flips"), [(["cat", "dog"], True), (["b", "dog"], False), (["turn-left", "stop"], False)]
)
def test_flips_are_off_where_they_would_change_the_class(classes, flips, tmp_path):
    train(write_set(tmp_path / "data", classes), tmp_path / "run", "classifier", size="published")
    assert f"flip: {str(flips).lower()}" in (tmp_path / "run" / "config.yaml").read_text(encoding="utf-8")
