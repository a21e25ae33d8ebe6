import csv
import json
import signal
import subprocess
import sys

import onnx
import pytest
from crops import draw, images_of, random_labels, write_set

import glyphsmith


def test_train_says_what_it_does_and_names_the_rows_that_it_skips(cli, tmp_path):
    data = write_set(tmp_path / "data", random_labels(30))
    (data / "004.png").write_bytes(b"")
    settings = "--set", "batch_size=5", "--set", "validation_steps=2"
    result = cli("train", data, "--out", "run", "--steps", 4, "--time", "1h", *settings)
    for expected in ("labels.tsv, line 5: ", "Device: ", "Budget: 60 min or 4 steps", "Batch 5", " left", 'read "'):
        assert expected in result.stderr
    assert "\x1b" not in result.stderr
    assert "model.onnx" in result.stdout
    assert "0 1 2 3" in cli("info", "run").stdout
    assert json.loads(cli("info", "run", "--json").stdout)["preprocessing"]["height"] == 32
    assert cli("export", "run", "--out", "copy.onnx").stdout == "copy.onnx\n"


def test_a_terminal_gets_a_live_display(cli, words, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm", "COLUMNS": "100"}.items():
        monkeypatch.setenv(name, value)
    errors = cli("train", words, "--out", "run", "--steps", 20, "--set", "batch_size=4").stderr
    assert "\x1b[?25l" in errors
    assert "━" in errors


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_run_saves_exports_and_says_how_to_go_on(digits, tmp_path, number, status):
    command = [sys.executable, "-m", "glyphsmith", "train", digits, "--out", tmp_path / "run", "--set", "batch_size=4"]
    # A shell's background job inherits an ignored SIGINT.
    hear_interrupts = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8", preexec_fn=hear_interrupts) as process:
        said = "".join(iter(lambda: "" if (line := process.stderr.readline()).startswith("start") else line, ""))
        process.send_signal(number)
        said += process.stderr.read()
    assert process.returncode == status
    assert "Budget: 120 s, chosen for this much data" in said
    assert "--resume" in said
    assert "Traceback" not in said
    assert glyphsmith.info(tmp_path / "run")["alphabet"] == list("0123456789")
    assert max(tmp_path.glob("run/checkpoints/step-*")).name != "step-00000000.safetensors"


def test_read_takes_files_folders_and_globs_and_goes_on_past_a_bad_image(cli_process, digit_run, tmp_path):
    write_set(tmp_path / "in" / "deep", ["1234", "5678"])
    (tmp_path / "in" / "bad.jpg").write_text("no image")
    draw("4071").save(tmp_path / "图[1].PNG")
    result = cli_process(
        "read",
        digit_run,
        "in",
        "图[1].PNG",
        "**/001.*",
        "absent.png",
        "--json",
        status=3,
        env={"PYTHONIOENCODING": "ascii"},
    )
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [row.get("text") for row in rows] == [None, "1234", "5678", "4071", "5678", None]
    assert [list(row) for row in rows[:2]] == [["file", "error"], ["file", "text", "confidence"]]
    assert rows[3]["file"] == "图[1].PNG"


def test_read_prints_plain_lines_and_csv_in_which_names_stay_text(cli, digit_run, tmp_path):
    for name in ("=cmd.png", "a\x1b[2J.png"):
        draw("1234").save(tmp_path / name)
    assert cli("read", digit_run, "a*").stdout.startswith("a\\x1b[2J.png\t1234\t")
    box = "0,0,{},{}".format(*draw("1234").size)
    (row,) = csv.DictReader(cli("read", digit_run, "=cmd.png", "--csv", "--crop", box).stdout.splitlines())
    assert (row["file"], row["text"]) == ("'=cmd.png", "1234")


def test_eval_labels_its_protocol_and_exits_3_on_unusable_input(cli, digit_run, tmp_path):
    data = write_set(tmp_path / "data", ["12-34", "5678"], ["1234", "5678"])
    assert "50.0% (9.5-90.5)" in cli("eval", digit_run, data).stdout
    loose = cli("eval", digit_run, data, data, "--alnum", "--ignore-case").stdout
    assert all(expected in loose for expected in ("100.0%", "pooled", "case ignored, letters and digits only"))
    (data / "001.png").unlink()
    assert "line 2" in cli("eval", digit_run, data, status=3).stderr


@pytest.fixture
def bad_models(digit_run, tmp_path):
    (tmp_path / "text.onnx").write_text("no model")
    (tmp_path / "cut.onnx").write_bytes((digit_run / "model.onnx").read_bytes()[:5000])
    model = onnx.load(digit_run / "model.onnx")
    spec = json.loads(model.metadata_props[0].value)
    for name, metadata in {
        "newer": {"glyphsmith": json.dumps({**spec, "format_version": 99, "novelty": True})},
        "damaged": {"glyphsmith": "{"},
        "foreign": {},
    }.items():
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, tmp_path / f"{name}.onnx")


@pytest.mark.usefixtures("bad_models")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent --out run", "There is no data at absent"),
        ("train . --out run", "Found no labels"),
        ("train --out run", "No data was given"),
        ("train DATA --out run --set hieght=32", "Did you mean `height`"),
        ("train DATA --out run --set height", "KEY=VALUE"),
        ("train DATA --out run --time soon", "give a duration"),
        ("train DATA --out run --config absent.yaml", "Cannot read the config"),
        ("train DATA --out RUN", "already holds a run"),
        ("train DATA --out text.onnx", "is a file"),
        ("train DATA --out run --base large", "There is no base `large`"),
        ("train DATA --out run --base text.onnx", "not an ONNX model"),
        ("train DATA --out run --base newer.onnx", "Upgrade Glyphsmith"),
        ("read absent DATA", "There is no model at absent"),
        ("read . DATA", "holds no model.onnx"),
        ("read text.onnx DATA", "not an ONNX model"),
        ("read cut.onnx DATA", "not an ONNX model"),
        ("read foreign.onnx DATA", "not made by Glyphsmith"),
        ("read newer.onnx DATA", "format version 99"),
        ("read RUN absent", "Found no image at absent"),
        ("read RUN DATA --crop 1,2,3", "X,Y,W,H"),
        ("read RUN DATA --json --csv", "Choose one"),
        ("info damaged.onnx", "is damaged"),
        ("eval RUN absent", "There is no data at absent"),
        ("eval RUN DATA --predictions labels.tsv", ".jsonl or .csv"),
        ("export .", "There is no checkpoint"),
        ("demo --out .", "other than the demo"),
    ],
)
def test_bad_input_gets_one_message(cli, digits, digit_run, tmp_path, command, message):
    result = cli(*({"DATA": digits, "RUN": digit_run}.get(word, word) for word in command.split()), status=2)
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: ")
    assert message in line
    assert result.stdout == ""
    assert not (tmp_path / "run").exists()


@pytest.mark.usefixtures("small_demo")
def test_the_demo_trains_and_scores(cli, tmp_path):
    assert "unseen crop" in cli("demo", "--steps", 2).stdout
    assert glyphsmith.evaluate(tmp_path / "demo" / "run", tmp_path / "demo" / "test").pooled.cer < 0.5


@pytest.mark.full_size
def test_the_demo_learns_to_read_its_crops(cli, tmp_path):
    assert "unseen crop" in cli("demo").stdout
    assert glyphsmith.evaluate(tmp_path / "demo" / "run", tmp_path / "demo" / "test").pooled.accuracy > 0.9


def test_reading_a_crop_loads_only_what_it_needs(digit_run, digits):
    command = [sys.executable, "-X", "importtime", "-m", "glyphsmith", "read", digit_run, images_of(digits)[0]]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "glyphsmith.pipeline.pipeline" in imported
    unneeded = ("glyphsmith.data", "core.settings.schema", "rapidfuzz", "PIL", "detection", "documents", "concurrent")
    assert [name for name in unneeded if name in imported] == []


def test_help_loads_no_heavy_library():
    script = (
        "import sys, glyphsmith.cli.commands as commands; commands.program_for(); "
        "print({'torch', 'numpy', 'onnxruntime', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
