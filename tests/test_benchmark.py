import subprocess
import sys
from pathlib import Path

from crops import write_set


def test_the_benchmark_prints_a_row_for_each_set_and_does_not_repeat_a_run(digit_run, tmp_path):
    write_set(tmp_path / "sets" / "numbers" / "train", ["01234", "56789"])
    write_set(tmp_path / "sets" / "numbers" / "test", ["1234", "5679"], ["1234", "5678"])
    script = Path(__file__).parents[1] / "benchmarks" / "accuracy.py"
    command = [sys.executable, script, "sets", "--base", digit_run, "--time", "0.001s", "--seeds", "0"]
    first, second = (
        subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True) for _ in range(2)
    )
    assert first.stdout.splitlines()[2].startswith("| numbers | run | 0.001s | 50.0% | 50.0 | 12.50% | 1 | 0 |")
    assert (second.stdout, second.stderr) == (first.stdout, "")
