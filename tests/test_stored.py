"""Files that a release wrote must open whole in every later one. Never make those in stored/ again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from trained import checkpoints_of, json_lines

import glyphsmith
from glyphsmith.core.settings.config import load_settings
from glyphsmith.media.loading import load_image
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.training.export.parity import check_parity
from glyphsmith.training.nets.bases import load_base
from glyphsmith.training.nets.checkpoint import Checkpoint
from glyphsmith.web.labelling.session import Session

STORED = Path(__file__).parent / "stored"


def readings_in(folder):
    return json_lines((folder / "readings.jsonl").read_text(encoding="utf-8"))


def test_a_model_of_version_2_turns_its_input_and_reads_as_it_did():
    assert_reads_as_it_did(STORED / "version-2", STORED / "version-2")


def test_a_model_of_version_3_straightens_its_input_and_reads_as_it_did():
    assert glyphsmith.info(STORED / "version-3")["preprocessing"]["straighten"]
    assert_reads_as_it_did(STORED / "version-3", STORED / "version-3")


def test_a_model_of_version_4_keeps_marks_mixes_directions_and_reads_as_it_did():
    facts = glyphsmith.info(STORED / "version-4")
    assert (facts["format_version"], facts["direction"], facts["preprocessing"]["keep_marks"]) == (4, "mixed", True)
    assert_reads_as_it_did(STORED / "version-4", STORED / "version-4")


@pytest.mark.parametrize("version", [4, 5])
def test_a_model_and_a_checkpoint_keep_their_detector(version, tmp_path):
    run = STORED / f"version-{version}-whole"
    again = glyphsmith.export(run / "checkpoints" / "best.safetensors", tmp_path / "again.onnx")
    image = np.random.default_rng(0).integers(0, 256, (1, 64, 96, 3), np.uint8)
    stored, exported = ModelFile(run), ModelFile(again)
    assert (stored.spec.format_version, exported.spec.format_version) == (version, 7)
    assert stored.detector == exported.detector
    assert (stored.detector.further_odds, stored.detector.empty_confidence, stored.detector.sizes) == (0.5, 0.25, (96,))
    np.testing.assert_allclose(stored.graph(DETECTOR).maps(image), exported.graph(DETECTOR).maps(image), atol=1e-5)
    for model in (run, again):
        assert_reads_as_it_did(model, STORED / "version-4", whole=False)


def test_a_model_of_version_6_scores_its_readings_as_it_did():
    run = STORED / "version-6"
    assert_reads_as_it_did(run, run)
    readings = glyphsmith.Reader(run).read_many([run / row["file"] for row in readings_in(run)], precision=0.5)
    assert [own.review for own in readings] == [row["review"] for row in readings_in(run)]


def test_a_model_of_version_7_straightens_only_long_crops_and_reads_as_it_did():
    assert_reads_as_it_did(STORED / "version-7", STORED / "version-7")
    shape = ModelFile(STORED / "version-7").spec.preprocessing
    short, long = (load_image(STORED / "version-7" / name) for name in ("short.png", "long.png"))
    for image, is_straightened in ((short, False), (long, True)):
        alike = shape.model_copy(update={"straighten": is_straightened, "straighten_from": 0})
        assert np.array_equal(shape.apply(image), alike.apply(image))


@pytest.fixture(params=["version-1"])
def run(request, tmp_path):
    return Path(shutil.copytree(STORED / request.param, tmp_path / "run"))


def assert_reads_as_it_did(model, run, whole=None):
    for row in readings_in(run):
        reading = glyphsmith.Reader(model, whole=whole).read(run / row["file"])
        assert (reading.text, reading.confidence) == (row["text"], pytest.approx(row["confidence"], abs=1e-3))


def test_the_model_reads_as_it_did(run):
    assert_reads_as_it_did(run, run)


def test_the_checkpoint_exports_the_same_model(run, tmp_path):
    assert_reads_as_it_did(glyphsmith.export(run, tmp_path / "again.onnx"), run)


def test_the_model_is_a_base_with_the_checkpoints_weights(run):
    stored = Checkpoint.load(run / "checkpoints" / "best.safetensors")
    torch.testing.assert_close(load_base(str(run)).network.weights(), stored.tensors, rtol=0, atol=0)


@pytest.mark.parametrize("config", sorted(STORED.glob("*/config.yaml")), ids=lambda config: config.parent.name)
def test_the_config_keeps_every_value(config):
    stored = yaml.safe_load(config.read_text(encoding="utf-8"))
    del stored["format_version"]
    assert load_settings(config, {}).model_dump(mode="json", include=set(stored)) == stored


def test_the_config_trains(run, digits, tmp_path):
    assert glyphsmith.train(digits, tmp_path / "again", config=run / "config.yaml", steps=1, progress=False).steps == 1


def test_an_interrupted_run_goes_on_with_its_optimiser_and_history(tmp_path):
    run = Path(shutil.copytree(STORED / "version-1-interrupted", tmp_path / "run"))
    stored = Checkpoint.load(checkpoints_of(run)[-1])
    summary = glyphsmith.train(run / "crops", run, valid=run / "crops", resume=True, progress=False)
    last = Checkpoint.load(checkpoints_of(run)[-1])
    assert (stored.step, last.step) == (6, 12)
    assert [point.valid_loss for point in summary.history[:-1]] == [
        point["valid_loss"] for point in stored.run["state"]["history"]
    ]
    assert last.tensors.keys() >= stored.tensors.keys()
    assert last.tensors["optimiser:head.classifier.weight/step"] == 12


@pytest.mark.parametrize("row", readings_in(STORED / "version-1-networks"), ids=lambda row: row["model"])
def test_each_network_reads_as_it_did_and_is_built_again_as_it_was(row):
    model, image = (STORED / "version-1-networks" / row[key] for key in ("model", "file"))
    reading = glyphsmith.Reader(model).read(image)
    assert (reading.text, reading.confidence) == (row["text"], pytest.approx(row["confidence"], abs=1e-3))
    network = load_base(str(model)).network
    check_parity(network, ModelFile(model), [network.spec.preprocessing.apply(load_image(image))])


def test_a_run_on_pages_goes_on_though_its_lines_are_now_cut_otherwise(tmp_path, caplog):
    run = Path(shutil.copytree(STORED / "version-1-pages", tmp_path / "run"))
    assert glyphsmith.train(run / "pages", run, resume=True, progress=False).steps == 4
    assert "cuts or splits such data otherwise" in caplog.text


def test_a_folder_that_was_being_labelled_goes_on_where_it_was(tmp_path):
    session = Session(Path(shutil.copytree(STORED / "version-1-labelling", tmp_path / "crops")), ModelFile("mini"))
    progress = session.progress()
    assert session.labels() == {"000.png": "17", "001.png": "80"}
    assert [progress[key] for key in ("skipped", "unreadable", "right", "suggested")] == [1, 1, 1, 2]
    assert [session.offer(tab).file for tab in "ab"] == ["004.png", "002.png"]
