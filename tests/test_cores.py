"""Training uses the cores that it really gets. `benchmarks/busy.py` shows what that gains."""

import itertools
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

import glyphsmith
from glyphsmith.core import machine
from glyphsmith.training.engine import devices

VERSION_1 = {"cpu,cpuacct/cpu.cfs_period_us": "100000"}


@pytest.fixture
def container(tmp_path, monkeypatch):
    def limit(own, files):
        for name, content in (files | {"own": own}).items():
            (tmp_path / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "groups" / name).write_text(content + "\n")
        monkeypatch.setattr(machine, "CGROUPS", tmp_path / "groups")
        monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "groups/own")
        monkeypatch.setattr(machine.os, "sched_getaffinity", lambda _: range(64))

    return limit


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a.slice/b.service", {"a.slice/cpu.max": "200000 100000", "a.slice/b.service/cpu.max": "max 100000"}, 2),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/1f", VERSION_1 | {"cpu,cpuacct/cpu.cfs_quota_us": "400000"}, 4),
        ("2:cpu,cpuacct:/", VERSION_1 | {"cpu,cpuacct/cpu.cfs_quota_us": "-1"}, 64),
    ],
)
def test_the_cores_follow_every_quota_above_the_process(container, own, files, expected):
    container(own, files)
    assert machine.usable_cores() == expected


def test_training_keeps_to_a_containers_quota_and_gives_torch_its_threads_back(
    container, four_threads, digits, tmp_path
):
    container("0::/", {"cpu.max": "100000 100000"})
    summary = glyphsmith.train(digits, tmp_path / "run", steps=1, progress=False, settings={"device": "cpu"})
    assert summary.device.startswith("cpu (1 thread)")
    assert torch.get_num_threads() == 4


def test_a_timed_run_takes_the_cores_that_are_free(container, four_threads, digits, tmp_path, monkeypatch):
    container("0::/", {})
    monkeypatch.setattr(devices, "cores_obtained", lambda threads: min(threads, 1.4))
    summary = glyphsmith.train(digits, tmp_path / "run", time=60, steps=1, progress=False, settings={"device": "cpu"})
    assert summary.device.startswith("cpu (1 thread)")


def test_threads_follow_the_load_down_and_up_again(four_threads, monkeypatch):
    monkeypatch.setattr(devices, "time", SimpleNamespace(monotonic=itertools.count(step=10).__next__))
    count, taken = devices.ThreadCount(), []
    for others in (0, 1, 2, 8, 0):
        # A fair scheduler shares four cores among all that want one.
        monkeypatch.setattr(devices, "cores_obtained", lambda threads, n=others: threads * min(1, 4 / (threads + n)))
        count.adapt()
        taken.append(torch.get_num_threads())
    assert taken == [4, 3, 2, 1, 4]


@pytest.mark.skipif(sys.platform != "linux", reason="torch has GNU's OpenMP only on Linux")
def test_waiting_threads_soon_give_up_their_cores():
    environment = {key: value for key, value in os.environ.items() if "OMP_" not in key}
    program = "import glyphsmith.training.engine.loop"
    shown = subprocess.run(
        [sys.executable, "-c", program], env=environment | {"OMP_DISPLAY_ENV": "verbose"}, capture_output=True
    )
    assert 0 < int(shown.stderr.partition(b"GOMP_SPINCOUNT = '")[2].partition(b"'")[0]) <= 30_000
