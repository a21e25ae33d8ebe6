import dataclasses
import hashlib
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
import pytest
import torch
import yaml
from crops import draw, random_labels, scene, write_set
from huggingface_hub import constants

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.modelfile import published as hub
from glyphsmith.training.nets.bases import load_base
from glyphsmith.training.nets.network import Network
from glyphsmith.training.nets.transfer import transfer


def logits_by_character(network, crop):
    with torch.no_grad():
        logits = network.head.classifier(network.encoder(torch.from_numpy(crop[None])))[0]
    return dict(zip(("blank", *network.spec.alphabet), logits.T, strict=True))


@pytest.mark.parametrize("alphabet", ["€9876543210", "5432109876"])
def test_output_rows_follow_their_characters(digits, digit_run, tmp_path, capsys, alphabet):
    glyphsmith.train(digits, tmp_path / "run", base=digit_run, steps=0, settings={"alphabet": alphabet})
    base, tuned = (load_base(str(run)).network for run in (digit_run, tmp_path / "run"))
    crop = base.spec.preprocessing.apply(np.asarray(draw("9051").convert("RGB")))
    before, after = logits_by_character(base, crop), logits_by_character(tuned, crop)
    assert tuned.spec.alphabet == tuple(alphabet)
    for character in before:
        torch.testing.assert_close(after[character], before[character])
    added = "1 (€)" if "€" in alphabet else "0"
    assert f"kept 10 ({' '.join(alphabet.lstrip('€'))}); added {added}; dropped 0" in capsys.readouterr().err


def test_a_new_character_starts_just_below_its_look_alike(digit_run):
    base = load_base(str(digit_run)).network
    network = Network(base.spec.model_copy(update={"alphabet": ("²", "2")}))
    change = transfer(base, network)
    rows = network.head.classifier
    assert (change.kept, change.added, len(change.dropped)) == (["2"], ["²"], 9)
    assert torch.equal(rows.weight[1], rows.weight[2])
    assert rows.bias[1] < rows.bias[2]


def test_an_earlier_run_keeps_its_preprocessing_until_labels_need_more(digit_run, tmp_path):
    wide = write_set(tmp_path / "wide", ["1234"], [draw("1234", (300, 32))])
    dense = write_set(tmp_path / "dense", ["1" * 20], [draw("1" * 20, (64, 32))])
    inherited = glyphsmith.info(digit_run)["preprocessing"]
    for data in (wide, dense):
        glyphsmith.train(data, data / "run", base=digit_run / "model.onnx", steps=0)
    assert glyphsmith.info(wide / "run")["preprocessing"] == inherited
    assert glyphsmith.info(dense / "run")["preprocessing"]["stretch"] > 2 * inherited["stretch"]
    with pytest.raises(RefusedError, match=r"does not fit.*`height`"):
        glyphsmith.train(wide, tmp_path / "run", base=digit_run, settings={"height": 48})


def test_ppocr_reads_before_any_training(ppocr_file, tmp_path):
    data = write_set(tmp_path / "data", ["Hello", "AB 12", "x=7"])
    assert glyphsmith.train(data, tmp_path / "run", base=ppocr_file, steps=0).after.accuracy == 1


@pytest.fixture(scope="module")
def published(ppocr_file, tmp_path_factory):
    """The layout that the makers publish: the alphabet in a YAML file. Weights are renamed and stored another way."""
    folder = tmp_path_factory.mktemp("published")
    model = onnx.load(ppocr_file)
    characters = model.metadata_props.pop().value.split("\n")
    names = {tensor.name: f"weight{index}" for index, tensor in enumerate(model.graph.initializer)}
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    while model.graph.initializer:
        tensor = model.graph.initializer.pop()
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [names[tensor.name]], value=tensor))
    onnx.save(model, folder / "inference.onnx")
    listing = yaml.safe_dump({"PostProcess": {"character_dict": characters}}, allow_unicode=True)
    (folder / "inference.yml").write_text(listing, encoding="utf-8")
    return folder


def test_the_published_layout_gives_the_same_network(published, ppocr_file):
    first, second = (load_base(str(path)).network for path in (published, ppocr_file))
    assert first.spec.alphabet == second.spec.alphabet
    assert len(first.spec.alphabet) == 18709
    assert all(map(torch.equal, first.weights().values(), second.weights().values()))


def test_ppocr_without_its_alphabet_is_refused(published, tmp_path):
    with pytest.raises(RefusedError, match=r"Put the inference\.yml"):
        load_base(shutil.copy(published / "inference.onnx", tmp_path))


def test_another_network_is_refused(ppocr_file, tmp_path):
    model = onnx.load(ppocr_file)
    next(node for node in model.graph.node if node.op_type == "Erf").op_type = "Sin"
    onnx.save(model, tmp_path / "altered.onnx")
    with pytest.raises(RefusedError, match="the same weights give other results"):
        load_base(str(tmp_path / "altered.onnx"))
    with pytest.raises(RefusedError, match="its layers differ"):
        load_base(str(next(ppocr_file.parent.glob("*cls*.onnx"))))


@pytest.fixture
def stand_in_hub(published, tmp_path, monkeypatch):
    """A hub on loopback. It serves the files in the dictionary that it yields, and answers 403 for any other."""
    model = hub.BY_NAME["ppocr-v6-small"]
    served = {name: (published / name).read_bytes() for name in model.files}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = served.get(self.path.removeprefix(f"/{model.repository}/resolve/{model.revision}/"), b"")
            self.send_response(200 if content else 403)
            self.send_header("X-Repo-Commit", model.revision)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in served.items()}
    monkeypatch.setitem(hub.BY_NAME, "ppocr-v6-small", dataclasses.replace(model, files=checksums))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield served
        server.shutdown()


def test_the_named_base_is_downloaded_once(stand_in_hub, tmp_path):
    data = write_set(tmp_path / "data", random_labels(3))
    assert glyphsmith.train(data, tmp_path / "run", base="ppocr-v6-small", steps=0).after.accuracy == 1
    stand_in_hub.clear()
    assert load_base("ppocr-v6-small").is_general


def test_ppocr_reads_by_its_name_like_any_other_model(stand_in_hub, tmp_path, cli):
    draw("Harbour 47").save(tmp_path / "crop.png")
    scene([("Gate 12", (200, 150, 0))], size=(640, 480)).save(tmp_path / "sign.png")
    lines = cli("read", "ppocr-v6-small", "crop.png", "sign.png").stdout.splitlines()
    assert [line.split("\t")[1] for line in lines] == ["Harbour 47", "Gate 12"]
    assert {"東", "の"} <= set(glyphsmith.info("ppocr-v6-small")["alphabet"])
    assert glyphsmith.Reader("ppocr-v6-small", allow="0123456789").read(draw("4O71")).text == "4071"
    assert glyphsmith.evaluate("ppocr-v6-small", write_set(tmp_path / "data", random_labels(3))).pooled.accuracy == 1
    assert glyphsmith.export("ppocr-v6-small", tmp_path / "alone.onnx", standalone=True).is_file()


def test_a_saved_copy_of_ppocr_reads_without_torch(published, tmp_path):
    draw("4071").save(tmp_path / "a.png")
    script = (
        "import sys, glyphsmith; print(glyphsmith.Reader(sys.argv[1]).read(sys.argv[2]).text, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, published, tmp_path / "a.png"]).split() == [
        b"4071",
        b"False",
    ]


def test_a_download_with_another_checksum_is_refused(stand_in_hub):
    stand_in_hub["inference.onnx"] = b"something else"
    with pytest.raises(RefusedError, match="published checksum"):
        load_base("ppocr-v6-small")


def test_a_failed_download_says_how_to_go_on(stand_in_hub):
    stand_in_hub.clear()
    with pytest.raises(RefusedError, match=r"Cannot download inference\.onnx .* give that folder in place of ppocr"):
        load_base("ppocr-v6-small")
