import base64
import json
import shutil

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from crops import draw, random_labels, write_set

import glyphsmith
from glyphsmith.core.messages import GlyphsmithError, RefusedError
from glyphsmith.core.settings.config import RECIPES
from glyphsmith.media.loading import load_image
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.decoding import decoder_for
from glyphsmith.training.export import parity
from glyphsmith.training.nets.bases import load_base
from glyphsmith.training.nets.network import ENCODERS


@pytest.fixture(params=[name for name in ENCODERS if name not in RECIPES])
def run(request):
    """A run of each architecture that test_recipes.py does not sweep. A new one must be added here."""
    return request.getfixturevalue(
        {"compact": "digit_run", "mini": "mini_run", "ppocr-v6-small": "ppocr_run"}[request.param]
    )


def best_network(run):
    return load_base(str(run / "checkpoints" / "best.safetensors")).network


def test_the_file_alone_reads_as_the_checkpoint_does(tmp_path, cli):
    alphabet = "Z9é A"
    train = write_set(tmp_path / "train", random_labels(60, alphabet, 3))
    labels = [random_labels(1, alphabet, 1 + index * 3, seed=index)[0] for index in range(20)]
    widths = np.linspace(17, 900, 20).astype(int)
    valid = write_set(
        tmp_path / "valid", labels, [draw(label, (width, 32)) for label, width in zip(labels, widths, strict=True)]
    )
    settings = {"alphabet": alphabet, "height": 48, "batch_size": 8, "validations": 2}
    summary = glyphsmith.train(train, tmp_path / "run", valid=valid, steps=30, settings=settings)
    (tmp_path / "empty").mkdir()
    model = shutil.copy(summary.model, tmp_path / "empty")

    network = best_network(tmp_path / "run")
    assert (network.spec.alphabet, network.spec.preprocessing.height) == (tuple(alphabet), 48)
    rows = [json.loads(line) for line in cli("read", model, valid, "--json").stdout.splitlines()]
    for row in rows:
        with torch.no_grad():
            output = network(torch.from_numpy(network.spec.preprocessing.apply(load_image(row["file"]))[None]))
        assert row["text"] == decoder_for(network.spec).decode(output.numpy())[0].text
    assert summary.after.cer < 0.5
    pooled = json.loads(cli("eval", model, valid, "--json").stdout)["pooled"]
    assert (pooled["samples"], pooled["accuracy"], pooled["cer"]) == (20, summary.after.accuracy, summary.after.cer)


def test_one_export_runs_at_any_batch_and_width(run):
    onnx.checker.check_model(run / "model.onnx")
    graph, network = ModelFile(run).graph(), best_network(run)
    spec = network.spec
    for batch in (1, 3):
        for width in (8, 33, 2048):
            shape = (batch, spec.preprocessing.height, width, spec.preprocessing.channels)
            crops = np.random.default_rng(width).integers(0, 256, shape, dtype=np.uint8)
            with torch.no_grad():
                expected = network(torch.from_numpy(crops)).exp().numpy()
            np.testing.assert_allclose(np.exp(graph.log_probs(crops)), expected, atol=1e-3)


def test_an_exported_model_is_a_base_with_the_same_weights(run, digits, tmp_path):
    glyphsmith.train(digits, tmp_path / "again", base=run / "model.onnx", steps=0)
    trained, again = best_network(run).weights(), load_base(str(tmp_path / "again")).network.weights()
    assert trained.keys() == again.keys()
    assert all(torch.equal(trained[name], again[name]) for name in trained)


def test_a_disagreement_is_an_error_and_loses_nothing(digit_run, digits, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(parity, "to_onnx", lambda _: (digit_run / "model.onnx").read_bytes())
        with pytest.raises(GlyphsmithError, match="disagrees") as raised:
            glyphsmith.train(digits, tmp_path / "run", steps=1)
    assert raised.value.exit_status == 1
    assert not (tmp_path / "run" / "model.onnx").exists()
    assert glyphsmith.info(glyphsmith.export(tmp_path / "run"))["alphabet"] == list("0123456789")


def test_export_repeats_the_runs_file_and_spares_other_files(digit_run, tmp_path):
    target = tmp_path / "digits.onnx"
    target.write_text("mine")
    with pytest.raises(RefusedError, match="--overwrite"):
        glyphsmith.export(digit_run, target)
    assert target.read_text() == "mine"
    assert glyphsmith.export(digit_run, target, overwrite=True).read_bytes() == (digit_run / "model.onnx").read_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"junk", "not a whole checkpoint"),
        (safetensors.torch.save({"a": torch.ones(1)}, {"format_version": "99"}), "Upgrade"),
    ],
    ids=["damaged", "newer"],
)
def test_an_unusable_checkpoint_is_refused(tmp_path, content, message):
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints" / "best.safetensors").write_bytes(content)
    with pytest.raises(RefusedError, match=message):
        glyphsmith.export(tmp_path)


def test_the_manifest_has_all_of_the_spec_and_names_the_further_graphs(whole_run):
    stored = {entry.key: entry.value for entry in onnx.load(whole_run / "model.onnx").metadata_props}
    manifest = json.loads(stored["glyphsmith"])
    assert manifest.keys() == {*ModelSpec.model_fields, "graphs"}
    assert (manifest["format_version"], list(manifest["graphs"])) == (7, ["detector"])
    detector = onnx.load_model_from_string(base64.b64decode(stored[manifest["graphs"]["detector"]]))
    assert [entry.name for entry in detector.graph.input] == ["images"]
    # The keys of their own that the format gives.
    assert manifest["graphs"]["detector"] == "glyphsmith.locator_graph"
    assert json.loads(stored["glyphsmith.locator"]) == {"format_version": 2, **manifest["detector"]}
    assert json.loads(stored["glyphsmith.shapes"]) == manifest["shapes"]
    assert json.loads(stored["glyphsmith.text_rows"]) == manifest["text_rows"]
    assert json.loads(stored["glyphsmith.keep_marks"]) is manifest["preprocessing"]["keep_marks"] is True
