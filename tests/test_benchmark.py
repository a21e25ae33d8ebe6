import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from crops import write_set

import glyphsmith
from benchmarks import tables
from benchmarks.sets import some_labels

ROOT = Path(__file__).parents[1]
TRAINED = {"run": "run", "accuracy": 0.5, "cer": 0.125, "steps": 1234, "rollbacks": 0, "command_seconds": 127.4}
ENGINE = {"accuracy": 1, "rate": 50, "latency": 0.02, "start_to_exit_seconds": 2, "memory_megabytes": 160}


def test_the_benchmark_prints_a_row_for_each_set_and_does_not_repeat_a_run(digit_run, tmp_path):
    write_set(tmp_path / "sets" / "numbers" / "train", ["01234", "56789"])
    write_set(tmp_path / "sets" / "numbers" / "test", ["1234", "5679"], ["1234", "5678"])
    script = ROOT / "benchmarks" / "accuracy.py"
    command = [sys.executable, script, "sets", "--base", digit_run, "--time", "0.001s", "--seeds", "0"]
    first, second = (
        subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True) for _ in range(2)
    )
    assert first.stdout.splitlines()[2].startswith(
        "| numbers | all | digit_run | 0.001s | 50.0% | 50.0 | 12.50% | 1 | 0 |"
    )
    assert (second.stdout, second.stderr) == (first.stdout, "")
    as_json = subprocess.run([*command, "--json"], cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(as_json.stdout).keys() == TRAINED.keys()


def test_it_draws_some_labels_for_each_seed(tmp_path):
    folder = write_set(tmp_path / "train", list("01234567"))
    drawn = [some_labels(folder, 3, seed, tmp_path / "few.tsv").read_text(encoding="utf-8") for seed in (0, 0, 1)]
    assert drawn[0] == drawn[1] != drawn[2]
    assert glyphsmith.check(tmp_path / "few.tsv").samples == 3


class StandIn:
    """Answers the commands that tables.py runs, with figures that took no time to measure."""

    def __init__(self):
        self.commands, self.interrupt_at, self.int8_status = [], None, 0

    def __call__(self, *arguments):
        words = list(map(str, arguments))
        if len(self.commands) == self.interrupt_at:
            raise KeyboardInterrupt
        self.commands.append(words)
        if "export" in words:
            return subprocess.CompletedProcess(words, self.int8_status, f"{words[3]}/int8.onnx\n")
        if "eval" in words:
            answer = {"pooled": {"accuracy": 0.75, "samples": 3000}}
        elif words[0].endswith("speed.py"):
            answer = {"rapidocr": ENGINE} | dict.fromkeys(words[2:-2], ENGINE | {"rate": 1000, "model_megabytes": 2.3})
            answer["fast-plate-ocr"] = {key: value for key, value in ENGINE.items() if key != "accuracy"}
        else:
            base, seed = words[words.index("--base") + 1], int(words[-1])
            accuracy = 0.4 + seed / 10 if base in ("mini", "tiny") else 0.625
            answer = TRAINED | {"run": f"{words[3]}-{base}-{seed}", "accuracy": accuracy}
        return subprocess.CompletedProcess(words, 0, json.dumps(answer))


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(tables, "python", own := StandIn())
    return own


@pytest.fixture
def write_tables(stand_in, tmp_path):
    """Runs tables.py on copies of the real pages, and returns their texts."""
    if sys.platform != "linux":
        pytest.skip("The benchmarks need Linux.")
    (tmp_path / "docs").mkdir()
    for page in tables.PAGES:
        shutil.copy(ROOT / page, tmp_path / page)
    for name in {*(data.name for data in tables.SETS), tables.UNTRAINED_SET}:
        for part in ("train", "test"):
            write_set(tmp_path / "sets" / name / part, [])

    def run():
        tables.main([str(tmp_path / "sets"), "--out", str(tmp_path / "results"), "--root", str(tmp_path)])
        return [(tmp_path / page).read_text(encoding="utf-8") for page in tables.PAGES]

    return run


def test_one_run_writes_both_pages_and_names_its_machine(write_tables):
    readme, benchmarks = write_tables()
    assert "| `--base ppocr-v6-small` | 2.3 MB | 1,000 | 20 | 62.5% | 62.5% | 62.5% | 62.5% | 62.5% |" in readme
    assert "| `--base tiny` | 2.3 MB | 1,000 | 20 | 50.0% |  | 50.0% |  |  |" in readme
    assert benchmarks.count("| `tiny`, after `export --int8` | 100.0% | 1,000 | 20.0 |") == 2
    assert "| fast-plate-ocr, untrained |  | 50 | 1.0 |" in benchmarks
    assert "| handwriting | the default | 300 s | 50.0% | 40.0, 50.0, 60.0 | 12.50% | 1,234 | 127 s |" in benchmarks
    assert "| the default | 100.0% | 1,000 | 20.0 | 20.0 ms | 2.00 s | 160 MB | 2.3 MB |" in benchmarks
    for page, text in zip(tables.PAGES, (readme, benchmarks), strict=True):
        before = (ROOT / page).read_text(encoding="utf-8")
        assert tables.this_machine()["hardware"] in text
        assert text.partition("<!--")[0] == before.partition("<!--")[0]
        assert text.rpartition("-->")[2] == before.rpartition("-->")[2]
    assert write_tables() == [readme, benchmarks]


def test_an_interrupted_run_writes_no_page_and_repeats_no_measurement(write_tables, stand_in, tmp_path):
    stand_in.interrupt_at = 5
    with pytest.raises(KeyboardInterrupt):
        write_tables()
    assert all((tmp_path / page).read_bytes() == (ROOT / page).read_bytes() for page in tables.PAGES)
    stand_in.interrupt_at = None
    write_tables()
    assert len(stand_in.commands) == len(set(map(tuple, stand_in.commands))) > 5


def test_measurements_of_another_machine_are_refused(write_tables, monkeypatch):
    write_tables()
    machine = tables.this_machine()
    monkeypatch.setattr(tables, "this_machine", lambda: machine | {"hardware": "64 other cores"})
    with pytest.raises(SystemExit, match="64 other cores"):
        write_tables()


def test_a_refused_int8_export_is_stated_and_not_claimed(write_tables, stand_in):
    stand_in.int8_status = tables.REFUSED
    _, benchmarks = write_tables()
    assert "after `export --int8` |" not in benchmarks
    assert "`export --int8` refused the default and `tiny`" in benchmarks
