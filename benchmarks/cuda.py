"""Train in every way that Glyphsmith can on a CUDA GPU, and check each model on the CPU. It needs no network.

    python -m benchmarks.cuda [--ppocr FILE] [--only NAME]

The data is rendered. The status is 1 if a check fails, as all do without a GPU.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from glyphsmith.core.machine import usable_cores

_COMMAND = sys.executable, "-m", "glyphsmith"
_DIGITS = "--pattern", r"\d{3,5}", "--style", "print"
_RECIPES = "attention-ocr", "satrn", "aon", "crnn"
_LEAST_ACCURACY = 0.8


class CheckError(Exception):
    pass


def run(*arguments: object, fails_with: str | None = None) -> str:
    done = subprocess.run([*_COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8")
    if (fails_with or "") not in done.stderr or bool(done.returncode) != bool(fails_with):
        raise CheckError(f"status {done.returncode}:\n{done.stderr[-1500:]}")
    if "Warning:" in done.stderr.replace("\nWarning:", ""):
        raise CheckError(f"a library warned:\n{done.stderr[done.stderr.index('Warning:') - 200 :][:900]}")
    return done.stdout


def judged(out: Path, device: str = "cuda", must_read: bool = True) -> str:
    """The summary's scores are those of the exported file, read on the CPU."""
    summary: dict[str, Any] = json.loads((out / "summary.json").read_text(encoding="utf-8"))
    accuracy, losses = summary["after"]["accuracy"], [point["valid_loss"] for point in summary["history"]]
    result = f"{summary['device']}; {summary['steps']} steps in {summary['seconds']:.0f} s; {accuracy:.0%} right"
    has_learned = accuracy >= _LEAST_ACCURACY if must_read else losses[-1] < losses[0]
    if not (summary["device"].startswith(device) and has_learned) or summary["rollbacks"]:
        raise CheckError(f"{result}; validation losses {losses}; rollbacks {summary['rollbacks']}")
    return result


def trained(data: Path, options: str, out: Path, must_read: bool = True) -> str:
    run("train", data, "--out", out, *options.split())
    return judged(out, must_read=must_read)


def resumed(data: Path, device: str, out: Path) -> str:
    command = [*_COMMAND, "train", str(data), "--out", str(out), "--steps", "400", "--set", "checkpoint_seconds=1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(list(out.glob("checkpoints/step-*.safetensors"))) < 2:
            time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
    if not process.returncode:
        raise CheckError("the run ended before it could be interrupted")
    run("train", "--out", out, "--resume", "--set", f"device={device}")
    return judged(out, device)


def exported(data: Path, out: Path) -> str:
    result = trained(data, "--steps 200", out)
    run("export", out, "--out", out / "int8.onnx", "--int8")
    run("shrink", out, "--out", out / "small", "--size", "tiny", "--steps", 300)
    return f"{result}; shrunk: {judged(out / 'small')}"


def refused(data: Path, options: str, message: str, out: Path) -> str:
    run("train", data, "--out", out, "--steps", 5, *options.split(), fails_with=message)
    return f'says "{message}"'


def checks(folder: Path, ppocr: Path | None) -> dict[str, Callable[[Path], str]]:
    crops, scenes, digits = folder / "crops", folder / "scenes", folder / "digits"
    renders = [
        (crops, *_DIGITS, "--count", 400),
        (folder / "more", *_DIGITS, "--count", 200, "--seed", 1),
        (digits, "--pattern", r"\d", "--style", "print", "--count", 400),
        (scenes, *_DIGITS, "--whole", "--size", "320x240", "--count", 100),
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda options: run("synth", *options), renders))
    rows = [json.loads(line) for line in (scenes / "labels.jsonl").read_text(encoding="utf-8").splitlines()]
    texts = [
        {"file": f"scenes/{row['file']}", "regions": [{"text": r["text"]} for r in row["regions"]]} for row in rows
    ]
    (no_boxes := folder / "no-boxes.jsonl").write_text("\n".join(map(json.dumps, texts)), encoding="utf-8")
    on_crops = {
        "tiny": "--base tiny --steps 200",
        "float16": "--steps 200 --set precision=float16",
        "float32": "--steps 200 --set precision=float32",
        "from-nothing": "--base none --steps 600",
        "workers": "--steps 200 --set workers=2 --set accumulate=2",
        "unlabelled": f"--steps 200 --unlabelled {folder / 'more'}",
        "timed": "--time 15s",
    } | ({"ppocr": f"--base {ppocr} --steps 100"} if ppocr else {})
    return (
        {
            "whole": partial(trained, scenes, "--whole --steps 100"),
            "without-boxes": partial(trained, no_boxes, "--whole --steps 100"),
            "export": partial(exported, crops),
            "resume": partial(resumed, crops, "cuda"),
            "resume-on-cpu": partial(resumed, crops, "cpu"),
        }
        | {name: partial(trained, crops, f"--recipe {name} --steps 100", must_read=False) for name in _RECIPES}
        | {"classifier": partial(trained, digits, "--recipe classifier --steps 200", must_read=False)}
        | {name: partial(trained, crops, options) for name, options in on_crops.items()}
        | {
            "out-of-memory": partial(refused, crops, "--set gpu_memory=0.0001", "ran out"),
            "too-few-gpus": partial(refused, crops, "--set device=cuda:99", "not available"),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ppocr", type=Path, help="PP-OCRv6 small's ONNX file, to fine-tune that too")
    parser.add_argument("--only", action="append", help="the name of a check; repeatable")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"

    def passes(name: str, check: Callable[[Path], str]) -> bool:
        try:
            print(f"ok      {name}: {check(Path(scratch, 'runs', name))}", flush=True)
        except CheckError as error:
            print(f"FAILED  {name}: {error}", flush=True)
            return False
        return True

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(usable_cores()) as pool:
        chosen = {n: c for n, c in checks(Path(scratch), options.ppocr).items() if n in (options.only or [n])}
        sys.exit(not all(list(pool.map(passes, chosen, chosen.values()))))


if __name__ == "__main__":
    main()
