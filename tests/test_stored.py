"""Files that a release wrote must open whole in every later one. Never make those in stored/ again."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml

import glyphsmith
from glyphsmith.nets.bases import load_base
from glyphsmith.nets.checkpoint import Checkpoint
from glyphsmith.settings.config import load_settings

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=["version-1"])
def run(request, tmp_path):
    return Path(shutil.copytree(STORED / request.param, tmp_path / "run"))


def assert_reads_as_it_did(model, run):
    for row in map(json.loads, (run / "readings.jsonl").read_text(encoding="utf-8").splitlines()):
        reading = glyphsmith.Reader(model).read(run / row["file"])
        assert (reading.text, reading.confidence) == (row["text"], pytest.approx(row["confidence"], abs=1e-3))


def test_the_model_reads_as_it_did(run):
    assert_reads_as_it_did(run, run)


def test_the_checkpoint_exports_the_same_model(run, tmp_path):
    assert_reads_as_it_did(glyphsmith.export(run, tmp_path / "again.onnx"), run)


def test_the_model_is_a_base_with_the_checkpoints_weights(run):
    stored = Checkpoint.load(run / "checkpoints" / "best.safetensors")
    torch.testing.assert_close(load_base(str(run)).network.weights(), stored.tensors, rtol=0, atol=0)


def test_the_config_keeps_every_value_and_trains(run, digits, tmp_path):
    stored = yaml.safe_load((run / "config.yaml").read_text(encoding="utf-8"))
    del stored["format_version"]
    assert load_settings(run / "config.yaml", {}).model_dump(mode="json", include=set(stored)) == stored
    assert glyphsmith.train(digits, tmp_path / "again", config=run / "config.yaml", steps=1, progress=False).steps == 1
