"""Kill runs, spread one over two torchrun nodes, and watch one's memory. Linux only.

    python benchmarks/resilience.py kills DATA
    python benchmarks/resilience.py nodes SET      # with train/ and test/
    python benchmarks/resilience.py memory DATA --time 30m

Other options go to `glyphsmith train`. The nodes meet on this machine's loopback interface.
"""

import argparse
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

import glyphsmith
from glyphsmith.training.nets.checkpoint import Checkpoint

KILLS = 20

Process = subprocess.Popen[bytes]


def start(data: Path, run: Path, options: list[str], launcher: tuple[str, ...] = ()) -> Process:
    command = [
        sys.executable,
        *launcher,
        "-m",
        "glyphsmith",
        "train",
        str(data),
        "--out",
        str(run),
        "--resume",
        *options,
    ]
    with run.with_suffix(".log").open("ab") as log:
        return subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})


def finish(process: Process, run: Path) -> None:
    if process.wait():
        sys.exit(run.with_suffix(".log").read_text(encoding="utf-8")[-5000:])


def wait_for(condition: Callable[[], object], process: Process) -> None:
    while not condition():
        if process.poll() is not None:
            sys.exit("The run ended before it could be killed. Give it more --steps.")
        time.sleep(0.0005)


def saved_step(run: Path) -> int:
    return max(
        (int(file.stem.removeprefix("step-")) for file in run.glob("checkpoints/step-*.safetensors")), default=-1
    )


def kills(data: Path, scratch: Path, options: list[str]) -> None:
    """A third come during a save, and the rest at any time from the start of the process to some steps into it."""
    options = ["--steps", "500", "--set", "checkpoint_steps=5", *options]
    whole, run, rng, in_saves, steps = scratch / "whole", scratch / "killed", random.Random(0), 0, []
    finish(start(data, whole, options), whole)
    for kill in range(KILLS):
        process, before = start(data, run, options), saved_step(run)
        if kill % 5:
            target = before + rng.randrange(1, 30)
            wait_for(lambda: saved_step(run) >= target, process)  # noqa: B023
        partial = f"checkpoints/.*.{process.pid}.partial"
        if kill % 3 == 0:
            wait_for(lambda: any(run.glob(partial)), process)  # noqa: B023
        else:
            time.sleep(rng.uniform(0, 0.5 if kill % 5 else 6))
        process.kill()
        in_saves += process.wait() == -signal.SIGKILL and any(run.glob(partial))
        steps.append(saved_step(run))
    finish(start(data, run, options), run)
    ours, theirs = (Checkpoint.load(max(own.glob("checkpoints/step-*.safetensors"))).tensors for own in (run, whole))
    same = ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)
    same_file = (run / "model.onnx").read_bytes() == (whole / "model.onnx").read_bytes()
    print(f"{KILLS} kills, {in_saves} of them with a checkpoint half written. Resumed from steps {steps}.")
    print(f"All {len(ours)} tensors of the last checkpoint are equal: {same}. So is model.onnx: {same_file}.")


def nodes(data: Path, scratch: Path, options: list[str]) -> None:
    steps = 1000
    options = ["--steps", str(steps), "--set", "batch_size=20", "--set", "checkpoint_steps=50", *options]
    for name in ("one process", "two nodes", "two nodes, a worker killed"):
        run = scratch / name
        with socket.create_server(("127.0.0.1", 0)) as probe:
            endpoint = f"--rdzv-endpoint=127.0.0.1:{probe.getsockname()[1]}"
        torchrun = ("-m", "torch.distributed.run", "--nnodes=2", "--max-restarts=3", "--rdzv-backend=c10d", endpoint)
        launchers = [()] if name == "one process" else [(*torchrun, "--local-addr=127.0.0.1")] * 2
        agents = [start(data / "train", run, options, launcher) for launcher in launchers]
        if "killed" in name:
            wait_for(lambda: saved_step(run) >= steps // 2, agents[1])  # noqa: B023
            os.kill(int(Path(f"/proc/{agents[1].pid}/task/{agents[1].pid}/children").read_text()), signal.SIGKILL)
        for agent in agents:
            finish(agent, run)
        summary = json.loads((run / "summary.json").read_text(encoding="utf-8"))
        accuracy = glyphsmith.evaluate(run, data / "test").pooled.accuracy
        resumed = (run / "train.log").read_text(encoding="utf-8").count("Resuming at")
        print(f"{name}: {accuracy:.1%}, {summary['steps']} steps, {summary['processes']} processes, {resumed} resumes")


def memory(data: Path, scratch: Path, options: list[str]) -> None:
    process, samples = start(data, scratch / "run", options), []
    while process.poll() is None:
        samples.append(int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
        time.sleep(1)
    finish(process, scratch / "run")
    tenths = [sorted(samples[len(samples) * part // 10 : len(samples) * (part + 1) // 10]) for part in range(10)]
    print("Median resident MB in each tenth of the run:", *(round(part[len(part) // 2] / 1e6) for part in tenths))
    print(f"Peak {max(samples) / 1e6:.0f} MB, over {saved_step(scratch / 'run'):,} steps.")


def main() -> None:
    trials = {trial.__name__: trial for trial in (kills, nodes, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("data", type=Path)
    chosen, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        trials[chosen.trial](chosen.data, Path(scratch), options)


if __name__ == "__main__":
    main()
