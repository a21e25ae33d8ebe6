"""Goals, several validation sets and TensorBoard."""

import io

import numpy as np
import pytest
from crops import write_set
from PIL import Image
from tensorboardX.proto.event_pb2 import Event
from trained import TINY, json_lines, same_weights

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.media.augmentation import Augmentation
from glyphsmith.media.preprocessing import Preprocessing


def options(steps, **settings):
    settings = TINY["classifier"] | {"batch_size": 8, "augment": 0, "validations": 1} | settings
    return {"recipe": "classifier", "steps": steps, "settings": settings, "progress": False}


def test_a_run_stops_when_all_its_goals_hold_and_names_a_copy_by_its_accuracy(words, tmp_path):
    (tmp_path / "m_10000.onnx").write_text("mine")
    goals = {"stop_accuracy": 1, "stop_epochs": 40, "stop_loss": 1, "validation_steps": 5, "learning_rate": 0.01}
    chosen = options(500, export_as=tmp_path / "m_{accuracy}.onnx", **goals)
    summary = glyphsmith.train(words, tmp_path / "run", valid=words, **chosen)
    assert (summary.ended_by, summary.steps) == ("goal", 120)
    assert summary.history[-2].accuracy == 1
    assert summary.exported_as == tmp_path / "m_10000-2.onnx"
    assert summary.exported_as.read_bytes() == summary.model.read_bytes()
    assert glyphsmith.train(out=tmp_path / "run", resume=True, settings={"stop_epochs": 45}).steps == 135


def test_a_goal_that_is_never_met_still_ends_with_a_model(words, tmp_path):
    summary = glyphsmith.train(words, tmp_path / "run", **options(3, stop_loss=0))
    assert summary.ended_by == "budget"
    assert any("before it met" in warning for warning in summary.warnings)


def test_each_validation_set_has_its_own_best_model_and_results(words, tmp_path, cli):
    agreeing = write_set(tmp_path / "svt" / "test", ["17", "80"])
    # Training can only make this one worse.
    contrary = write_set(tmp_path / "cute" / "test", ["80", "17", "4"], ["17", "80", "256"])
    (contrary / "002.png").unlink()
    run = tmp_path / "run"
    summary = glyphsmith.train(words, run, valid=[agreeing, contrary], **options(60, validations=3, learning_rate=0.01))
    svt, cute = summary.sets
    assert (svt.name, svt.best.accuracy, svt.best_step > 0) == ("svt", 1, True)
    assert (cute.name, cute.after.samples, cute.best_step) == ("cute", 3, 0)
    assert summary.after.samples == 5
    assert len(json_lines((run / "validation-cute.jsonl").read_text(encoding="utf-8"))) == 3
    assert glyphsmith.evaluate(glyphsmith.export(run, best_on="svt"), agreeing).pooled.accuracy == 1
    assert not same_weights(glyphsmith.export(run, best_on="cute"), run / "model-svt.onnx")
    with pytest.raises(RefusedError, match="Choose from: cute, svt"):
        glyphsmith.export(run, best_on="iiit")
    cli("eval", run, agreeing, contrary, "--results", "results", status=3)
    assert [row["label"] for row in json_lines((tmp_path / "results" / "svt.jsonl").read_text())] == ["17", "80"]


def test_labels_take_a_case_for_training_and_validation_may_ignore_it(tmp_path):
    data, valid = write_set(tmp_path / "data", ["Word", "WORLD"]), write_set(tmp_path / "valid", ["w.o.r.d"], ["WORD"])
    settings = {"label_case": "upper", "ignore_case": True, "alnum": True}
    summary = glyphsmith.train(data, tmp_path / "run", valid=valid, base="mini", steps=0, settings=settings)
    assert glyphsmith.info(summary.model)["alphabet"] == list("DLORW")
    assert summary.protocol == "case ignored, letters and digits only"
    (row,) = json_lines((tmp_path / "run" / "validation-valid.jsonl").read_text())
    assert (row["label"], row["text"], row["right"]) == ("W.O.R.D", "WORD", True)
    strict = glyphsmith.train(data, tmp_path / "strict", valid=valid, steps=0, settings={"label_case": "upper"})
    assert (summary.before.accuracy, summary.after.accuracy, strict.after.accuracy) == (1, 1, 0)


def test_a_number_of_samples_can_be_held_out(digits, tmp_path):
    assert glyphsmith.train(digits, tmp_path / "run", steps=0, settings={"valid_samples": 77}).after.samples == 77
    with pytest.raises(RefusedError, match="leave none"):
        glyphsmith.train(digits, tmp_path / "other", settings={"valid_samples": 200})


def events_of(run):
    content = next((run / "tensorboard").iterdir()).read_bytes()
    while content:
        length = int.from_bytes(content[:8], "little")
        yield Event.FromString(content[12 : 12 + length])
        content = content[16 + length :]


def test_tensorboard_gets_scalars_gradients_images_readings_and_the_graph(words, tmp_path):
    glyphsmith.train(words, tmp_path / "run", recipe="aon", steps=6, settings=TINY["aon"] | {"summary_steps": 3})
    events = list(events_of(tmp_path / "run"))
    values = [(event.step, value) for event in events for value in event.summary.value]
    assert [step for step, value in values if value.tag == "step/gradient_norm"] == [1, 3, 6]
    by_tag = {value.tag: value for _, value in values}
    assert by_tag["gradients/head.classifier.weight"].histo.sum_squares > 0
    assert Image.open(io.BytesIO(by_tag["training_crops"].image.encoded_image_string)).size == (32, 5 * 32)
    assert by_tag["readings/text_summary"].tensor.string_val[0].startswith(b'    read "')
    assert b"LSTM" in b"".join(event.graph_def for event in events)


@pytest.mark.parametrize("style", ["text", "street", "photo"])
@pytest.mark.parametrize("channels", [1, 3])
def test_each_view_is_augmented_on_its_own(style, channels):
    crop = np.zeros((24, 48, channels), np.uint8)
    crop[:, 24:] = 255
    augmentation = Augmentation(1, style, rotation=30, quarter_turns=True, flip=True, views=2)
    changed = np.stack([augmentation.apply(crop, 48, np.random.default_rng(seed)) for seed in range(10)])
    assert (changed.shape[1:], changed.dtype) == (crop.shape, np.uint8)
    assert (changed[:, :, :24].max(axis=(1, 2, 3)) < changed[:, :, 24:].min(axis=(1, 2, 3))).all()
    assert len(np.unique(changed)) > 4


def test_the_centre_crop_is_taken_from_each_view():
    image = np.zeros((40, 80, 3), np.uint8)
    image[10:30, 10:30], image[10:30, 50:70] = 100, 200
    shape = {"height": 16, "width": 32, "views": 2, "crop_width": 40, "crop_height": 20}
    crop = Preprocessing(colour="grey", stretch=1, min_width=1, max_width=99, **shape).apply(image)
    assert crop[:, :, 0].tolist() == [[100] * 16 + [200] * 16] * 16
