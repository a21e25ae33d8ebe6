import subprocess
import sys
from pathlib import Path

from crops import write_set

import glyphsmith
from benchmarks.sets import some_labels


def test_the_benchmark_prints_a_row_for_each_set_and_does_not_repeat_a_run(digit_run, tmp_path):
    write_set(tmp_path / "sets" / "numbers" / "train", ["01234", "56789"])
    write_set(tmp_path / "sets" / "numbers" / "test", ["1234", "5679"], ["1234", "5678"])
    script = Path(__file__).parents[1] / "benchmarks" / "accuracy.py"
    command = [sys.executable, script, "sets", "--base", digit_run, "--time", "0.001s", "--seeds", "0"]
    first, second = (
        subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True) for _ in range(2)
    )
    assert first.stdout.splitlines()[2].startswith("| numbers | all | run | 0.001s | 50.0% | 50.0 | 12.50% | 1 | 0 |")
    assert (second.stdout, second.stderr) == (first.stdout, "")


def test_it_draws_some_labels_for_each_seed(tmp_path):
    folder = write_set(tmp_path / "train", list("01234567"))
    drawn = [some_labels(folder, 3, seed, tmp_path / "few.tsv").read_text(encoding="utf-8") for seed in (0, 0, 1)]
    assert drawn[0] == drawn[1] != drawn[2]
    assert glyphsmith.check(tmp_path / "few.tsv").samples == 3
