"""A short trial of each command, with each library that it may call. `versions.py` runs these, and `make test` not."""

import json
from pathlib import Path

import httpx
import numpy as np
import onnxruntime
import pypdfium2
import pytest
import yaml
from crops import SENTENCES, draw, images_of, page_of, write_set
from formats.workbooks import excel, open_document
from servers import started
from test_watch import broker
from trained import QUICK, json_lines
from videos import DISPLAY, RATE, display, texts_in

import glyphsmith
from benchmarks.streams import free_port, write_video
from glyphsmith.cli.commands import program_for

STORED = Path(__file__).parent / "stored"
LABELS = ["4071", "2816", "9935", "1207"]


@pytest.fixture
def crops(tmp_path):
    return write_set(tmp_path / "crops", LABELS)


def test_every_command_explains_itself(cli):
    assert glyphsmith.__version__ in cli("--version").stdout
    for command in program_for().registered_commands:
        assert f"Usage: glyphsmith {command.name}" in cli(command.name, "--help").stdout
    assert "--nonsense" in cli("read", "--nonsense", status=2).stderr
    assert "is an address" in cli("watch", "mini", "--video", "rtsp://gate:word@127.0.0.1/door", status=2).stderr


@pytest.mark.parametrize("model", ["mini", "tiny"])
def test_read_and_info(cli, crops, model):
    files = *images_of(crops), STORED / "heic" / "4071.heic"
    assert texts_in(cli("read", model, *files, "--json", "--pattern", r"\d{4}")) == [*LABELS, "4071"]
    assert "4071" in cli("read", model, files[0], "--csv").stdout
    assert json.loads(cli("info", model, "--json").stdout)["preprocessing"]["height"] == 32


def test_read_with_the_models_of_earlier_releases(cli):
    folder = STORED / "version-1-networks"
    for row in json_lines((folder / "readings.jsonl").read_text(encoding="utf-8")):
        assert texts_in(cli("read", folder / row["model"], folder / row["file"], "--json")) == [row["text"]]


def test_read_pages_into_each_format(cli, tmp_path):
    page_of().convert("RGB").save(tmp_path / "scan.pdf", resolution=100, quality=95)
    page_of().save(tmp_path / "page.tif")
    for kind in ("text", "alto", "page", "hocr", "pdf"):
        cli("read", "mini", "scan.pdf", "page.tif", "--whole", "--to", kind, "--out", kind)
        files = [file for file in (tmp_path / kind).glob("[!.]*") if file.suffix not in (".png", ".jpg", ".tif")]
        assert len(files) >= 2
        for file in files:
            text = pypdfium2.PdfDocument(file)[0].get_textpage().get_text_range() if kind == "pdf" else file.read_text()
            assert "harbour" in text
    assert texts_in(cli("read", "mini", "page.tif", "--whole", "--json", "--draw", "drawn")) == [
        "\n".join(SENTENCES[:3])
    ]


@pytest.mark.parametrize("name", ["copy", "copy.lmdb", "copy.parquet"])
def test_convert_check_and_eval(cli, crops, tmp_path, name):
    cli("convert", crops, name)
    assert json.loads(cli("check", name, "--json").stdout)["samples"] == 4
    assert json.loads(cli("eval", "mini", name, "--json", "--report", "report.html").stdout)["pooled"]["accuracy"] == 1
    assert "<html" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["labels.xlsx", "labels.ods"])
def test_eval_with_a_workbook(cli, crops, name):
    rows = [["file", "text"], *([file.name, label] for file, label in zip(images_of(crops), LABELS, strict=True))]
    (crops / name).write_bytes(excel(labels=rows) if name.endswith("x") else open_document(rows))
    assert json.loads(cli("eval", "mini", crops / name, "--json").stdout)["pooled"]["accuracy"] == 1


@pytest.mark.parametrize("options", [(), ("--whole",)])
def test_synth(cli, tmp_path, options):
    cli("synth", "drawn", "--pattern", r"[A-Z]{2}\d{3}", "--count", 6, *options)
    assert len([file for file in (tmp_path / "drawn").rglob("*") if file.suffix in (".png", ".jpg")]) == 6
    cli("check", "drawn", *options)


def test_migrate(cli, tmp_path):
    cli("migrate", "attention-ocr", "--batch_size=24", "--out", "new.yaml")
    assert yaml.safe_load((tmp_path / "new.yaml").read_text(encoding="utf-8"))["batch_size"] == 24


def test_serve(crops):
    content = images_of(crops)[0].read_bytes()
    with started("serve", "mini", "--port", 0) as (_, url), httpx.Client(base_url=url, trust_env=False) as client:
        assert client.post("read", content=content, timeout=60).json()["text"] == "4071"
        assert "4071" in client.post("read", files={"images": ("a.png", content)}, timeout=60).text
        assert all(client.get(path).is_success for path in ("", "health", "info", "openapi.json", "static/read.js"))


def test_label(tmp_path):
    draw("4071").save(tmp_path / "a.png")
    with (
        started("label", tmp_path, "--port", 0, "--no-browser") as (_, url),
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        assert "4071" in client.get("api/crop", params={"tab": "one"}).text
        assert client.get("api/image", params={"file": "a.png"}).is_success
        client.post("api/decide", json={"file": "a.png", "action": "label", "text": "4O71"}).raise_for_status()
    assert "a.png\t4O71" in (tmp_path / "labels.tsv").read_text(encoding="utf-8")


def test_watch(cli, tmp_path):
    write_video(tmp_path / "a.mp4", display("4071", "4072"), RATE)
    with broker(tmp_path, free_port()) as url:
        outputs = "--json", "--pictures", "seen", "--video", "drawn.mp4", "--mqtt", url
        assert texts_in(cli("watch", "mini", "a.mp4", *DISPLAY, *outputs)) == ["4071", "4072"]
    assert len(texts_in(cli("watch", "mini", "drawn.mp4", *DISPLAY, "--json"))) == 2


def test_with_torch_train_and_export(cli, digits, scenes):
    settings = [f"--set={name}={value}" for name, value in QUICK.items()]
    cli("train", digits, "--out", "run", "--steps", 3, "--set", "batch_size=4", "--set", "validations=1")
    cli("train", scenes, "--out", "whole", "--whole", "--steps", 3, *settings)
    cli("export", "run", "--out", "small.onnx", "--int8", "--max-loss", 1)
    cli("export", "run", "--out", "alone.onnx", "--standalone", "--no-language-model")
    crop = images_of(digits)[0]
    assert texts_in(cli("read", "small.onnx", crop, "--json")) == texts_in(cli("read", "run", crop, "--json"))


def test_with_torch_a_standalone_graph_reads_a_page_and_a_blank_one(cli, tmp_path):
    cli("export", "mini", "--whole", "--standalone", "--no-language-model", "--out", "alone.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "alone.onnx")
    for lines in (SENTENCES[:3], []):
        texts, *_ = session.run(None, {session.get_inputs()[0].name: np.asarray(page_of(lines).convert("RGB"))})
        assert len(texts) == len(lines)
