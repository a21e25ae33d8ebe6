import dataclasses
import json
import math
import random

import pytest
import torch
import yaml
from crops import draw, images_of, random_labels, write_set
from trained import same_weights, weights_of

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.schema import Role, keys_with
from glyphsmith.training.engine.learner import Learner
from glyphsmith.training.tasks.recognition.part import Batches, RecogniserPart


def test_a_run_folder_holds_versioned_files(digit_run):
    assert json.loads((digit_run / "summary.json").read_text(encoding="utf-8"))["format_version"] == 1
    assert glyphsmith.info(digit_run)["format_version"] == 7
    config = yaml.safe_load((digit_run / "config.yaml").read_text(encoding="utf-8"))
    assert config["format_version"] == 1
    derived = {*keys_with(Role.DERIVED), "device", "base", "alphabet", "height", "stretch"}
    assert [key for key, value in config.items() if value is None and key in derived] == []
    assert "Device: " in (digit_run / "train.log").read_text(encoding="utf-8")
    assert b"valid_loss" in next((digit_run / "tensorboard").iterdir()).read_bytes()


def test_the_figure_is_the_chosen_models_and_is_called_optimistic(digit_run):
    summary = json.loads((digit_run / "summary.json").read_text(encoding="utf-8"))
    (best,) = (point for point in summary["history"] if point["step"] == summary["best_step"])
    assert summary["after"]["cer"] == best["cer"]
    assert any("optimistic" in warning for warning in summary["warnings"])


def test_a_seed_repeats_a_run_and_so_does_its_config(tmp_path):
    # With labels that the base cannot read yet, or every run would keep the base's weights.
    drawn = random_labels(32)
    data = write_set(tmp_path / "data", ["".join("abcdefghij"[int(char)] for char in text) for text in drawn], drawn)
    glyphsmith.train(data, tmp_path / "first", steps=12, seed=3, settings={"batch_size": 4, "validations": 2})
    glyphsmith.train(out=tmp_path / "again", config=tmp_path / "first" / "config.yaml")
    glyphsmith.train(data, tmp_path / "other", steps=12, seed=4, settings={"batch_size": 4, "validations": 2})
    assert same_weights(tmp_path / "first", tmp_path / "again")
    assert not same_weights(tmp_path / "first", tmp_path / "other")


def test_thirty_two_crops_are_memorised(tmp_path):
    # With labels that the base cannot read yet.
    drawn = random_labels(32)
    data = write_set(tmp_path / "data", ["".join("abcdefghij"[int(char)] for char in text) for text in drawn], drawn)
    settings = {"batch_size": 8, "augment": 0, "synth_share": 0, "learning_rate": 0.003, "validations": 1}
    summary = glyphsmith.train(data, tmp_path / "run", valid=data, steps=60, settings=settings)
    assert (summary.before.accuracy, summary.after.accuracy) == (0, 1)
    assert any("also trained on" in warning for warning in summary.warnings)


def test_shuffled_labels_get_a_plain_warning_first(tmp_path, capsys):
    drawn = random_labels(32)
    data = write_set(tmp_path / "data", random.Random(0).sample(drawn, 32), drawn)
    glyphsmith.train(data, tmp_path / "run", steps=100, settings={"batch_size": 4, "validations": 4})
    first, _ = capsys.readouterr().err.splitlines()[-2:]
    assert first.startswith("Warning: Validation did not improve")
    assert "each label belongs to its image" in first


def test_no_label_is_too_long(tmp_path, monkeypatch):
    labels = [random_labels(1, length=length)[0] for length in (1, 25, 26, 120)]
    data = write_set(tmp_path / "data", labels, [*labels[:3], draw(labels[3], (2400, 32))])
    trained, loss = set(), RecogniserPart.loss
    monkeypatch.setattr(RecogniserPart, "loss", lambda *given: trained.update(given[1].labels) or loss(*given))
    summary = glyphsmith.train(data, tmp_path / "run", steps=6, settings={"validations": 1})
    assert trained - {""} == set(labels)
    assert summary.rollbacks == []
    assert glyphsmith.evaluate(tmp_path / "run", data).pooled.samples == 4


def test_spaces_survive_training_and_export(tmp_path):
    data = write_set(tmp_path / "data", ["AB 12", "AB12"])
    glyphsmith.train(data, tmp_path / "run", steps=40, settings={"augment": 0, "validations": 1})
    readings = glyphsmith.Reader(tmp_path / "run").read_many(images_of(data))
    assert [reading.text for reading in readings] == ["AB 12", "AB12"]


def test_seven_images_with_a_batch_of_64(tmp_path):
    data = write_set(tmp_path / "data", random_labels(7))
    summary = glyphsmith.train(data, tmp_path / "run", time=0.001, settings={"batch_size": 64})
    assert summary.steps >= 1
    assert glyphsmith.evaluate(summary.model, data).pooled.samples == 7
    assert "too small to trust" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("base", ["digit_run", "ppocr_file"])
def test_an_absurd_rate_leaves_the_base_unharmed(base, request, tmp_path):
    data = write_set(tmp_path / "data", random_labels(20, seed=5))
    base = request.getfixturevalue(base)
    summary = glyphsmith.train(
        data, tmp_path / "run", base=base, steps=6, settings={"learning_rate": 1000, "batch_size": 4}
    )
    assert summary.after.cer == summary.before.cer == 0
    assert summary.best_step == 0
    assert summary.rollbacks
    assert "the starting model was kept" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


def poison(learner):
    learner.network.head.classifier.weight.data[0, 0] = math.nan


def flatten(learner):
    for parameter in learner.network.encoder.parameters():
        parameter.data.zero_()


@pytest.mark.parametrize(("damage", "cause"), [(poison, "not a finite number"), (flatten, "training loss jumped")])
def test_a_collapse_is_rolled_back_and_training_goes_on(
    damage, cause, digits, digit_run, tmp_path, monkeypatch, capsys
):
    calls, step = iter(range(10**6)), Learner.step

    def damaging_step(self, batch, *schedule):
        if next(calls) == 22:
            damage(self)
        return step(self, batch, *schedule)

    monkeypatch.setattr(Learner, "step", damaging_step)
    settings = {"validations": 3, "learning_rate": 1e-3, "batch_size": 4}
    summary = glyphsmith.train(digits, tmp_path / "run", base=digit_run, steps=60, settings=settings)
    (rollback,) = summary.rollbacks
    assert (rollback.to_step, rollback.learning_rate) == (20, 2.5e-4)
    assert cause in rollback.cause
    assert "Went back to the weights of step 20" in capsys.readouterr().err
    assert summary.steps == 60
    assert summary.history[-1].cer < 0.1


def test_a_run_that_can_never_step_gives_up_with_its_starting_model(digits, tmp_path, monkeypatch):
    batch = Batches.batch

    def too_long(self, step):
        return [dataclasses.replace(part, labels=["1" * 99] * len(part.labels)) for part in batch(self, step)]

    monkeypatch.setattr(Batches, "batch", too_long)
    summary = glyphsmith.train(digits, tmp_path / "run", steps=1000, settings={"batch_size": 2})
    assert summary.steps == len(summary.rollbacks) == 10
    assert summary.after == summary.before


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_each_precision_learns(tmp_path, precision):
    # Labels that the base cannot read yet.
    data = write_set(tmp_path / "data", ["ab", "cd"], ["12", "34"])
    settings = {"precision": precision, "validations": 1, "learning_rate": 0.003, "synth_share": 0}
    summary = glyphsmith.train(data, tmp_path / "run", steps=15, settings=settings)
    assert summary.rollbacks == []
    assert summary.history[-1].valid_loss < summary.history[0].valid_loss / 2


def test_frozen_stages_stay_as_they_were(digits, digit_run, tmp_path):
    other = write_set(tmp_path / "letters", random_labels(8, "ABC"))
    glyphsmith.train(other, tmp_path / "run", base=digit_run, steps=10, settings={"frozen_stages": 1})
    before, after = weights_of(digit_run), weights_of(tmp_path / "run")
    unchanged = {name for name in before if torch.equal(before[name], after[name])}
    assert unchanged == {name for name in before if name.startswith("encoder.convolutions.0.")}


def test_validation_labels_outside_the_alphabet_count_as_errors(digit_run, digits, tmp_path):
    valid = write_set(tmp_path / "valid", ["1234", "12x4"])
    summary = glyphsmith.train(digits, tmp_path / "run", valid=valid, base=digit_run, steps=0)
    assert summary.after.accuracy == 0.5
    assert any("only validation labels" in warning for warning in summary.warnings)


def test_an_existing_run_is_replaced_only_on_request(digits, tmp_path):
    run = tmp_path / "run"
    glyphsmith.train(digits, run, base="none", steps=0)
    (run / "notes.txt").write_text("mine")
    first = (run / "model.onnx").read_bytes()
    with pytest.raises(RefusedError, match="--overwrite"):
        glyphsmith.train(digits, run, steps=0, seed=1)
    with pytest.raises(RefusedError, match="no data"):
        glyphsmith.train(tmp_path / "absent", run, overwrite=True)
    assert (run / "model.onnx").read_bytes() == first
    glyphsmith.train(digits, run, steps=0, seed=1, overwrite=True)
    assert (run / "model.onnx").read_bytes() != first
    assert (run / "notes.txt").read_text() == "mine"


def test_files_of_another_program_are_never_replaced(digits, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(RefusedError, match="not a run"):
        glyphsmith.train(digits, tmp_path, steps=0, overwrite=True)
    assert (tmp_path / "config.yaml").read_text() == "mine"
