"""Several processes, on this machine's loopback interface."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import in_a_team
import pytest
import torch
from crops import random_labels, without_boxes, write_set
from loaded import crops_of
from trained import TINY, checkpoints_of, weights_of

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.training.engine.devices import Device
from glyphsmith.training.engine.team import Team
from glyphsmith.training.tasks.plan import derive_plan
from glyphsmith.training.tasks.recognition.crops import Crops
from glyphsmith.training.tasks.recognition.part import Batches


def torchrun(folder, *arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--max-restarts=1"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(
        [*command, in_a_team.__file__, *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture
def swept(words, digits, scenes, made_once):
    """One job does it all, since starting its processes takes most of the time."""

    def run(folder):
        folder.mkdir()
        partly_boxed = without_boxes(scenes, folder / "scenes", keep=25)
        few = write_set(folder / "few", random_labels(8, seed=5))
        (folder / "said.txt").write_text(torchrun(folder, words, digits, partly_boxed, few), encoding="utf-8")

    return made_once("team", run)


def test_every_recipe_takes_steps_and_every_process_gets_the_summary(swept):
    leader, follower = (json.loads((swept / f"results-{rank}.json").read_text()) for rank in (0, 1))
    assert leader == follower
    assert {recipe: leader[recipe] for recipe in TINY} == {recipe: [4, 2, 2, 0] for recipe in TINY}
    assert leader["whole"] == [4, 2, 3, 0]
    assert leader["found"] == [5, 5]
    assert leader["unlabelled"] > 10


def test_two_processes_give_the_gradients_and_the_validation_of_one(swept, digits, tmp_path):
    alone = in_a_team.take_one_step(digits, tmp_path / "run")
    first, *_, last = checkpoints_of(tmp_path / "run")
    start, one, two = map(weights_of, (first, last, checkpoints_of(swept / "one-step")[-1]))
    gradients = [torch.cat([(start[name] - end[name]).flatten() for name in start]) for end in (one, two)]
    assert (gradients[0] - gradients[1]).norm() < 1e-3 * gradients[0].norm() > 0
    together = json.loads((swept / "one-step" / "summary.json").read_text(encoding="utf-8"))
    assert together["before"]["samples"] == alone.before.samples
    assert together["history"][0]["valid_loss"] == pytest.approx(alone.history[0].valid_loss, rel=1e-4)


def test_a_resumed_team_reviews_as_an_uninterrupted_one_does(swept):
    assert json.loads((swept / "results-0.json").read_text())["resumes exactly"]


def test_the_processes_share_each_pass_without_overlap(digits):
    samples = crops_of(digits, opened="all").pages
    plan = derive_plan(Settings(batch_size=16, blank_share=0), Split(samples, samples), None, Device("cpu", "float32"))
    crops, seen = Crops(samples, plan.spec.preprocessing), Counter()
    for rank in range(3):
        batches = Batches(crops, plan, team=Team(rank, 3))
        seen.update(
            text for step in range(batches.steps_per_epoch) for part in batches.batch(step) for text in part.labels
        )
    assert seen == Counter(crops.labels)


def test_torchrun_restarts_after_a_lost_worker_and_the_job_finishes(swept):
    assert "Resuming at step" in (swept / "said.txt").read_text(encoding="utf-8")
    assert json.loads((swept / "run" / "summary.json").read_text(encoding="utf-8"))["steps"] == 20


@pytest.mark.parametrize(
    ("victim", "number", "status"), [("follower", signal.SIGKILL, 1), ("leader", signal.SIGTERM, 143)]
)
def test_devices_end_together_and_go_on_with_another_number(victim, number, status, words, tmp_path):
    command = [sys.executable, "-m", "glyphsmith", "train", words, "--out", "run", "--devices", "2", "--steps", "40"]
    command += ["--set", "batch_size=2", "--set", "validation_steps=5"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, encoding="utf-8") as leader:
        said = "".join(iter(lambda: "" if (line := leader.stderr.readline()).startswith("step 5 ") else line, ""))
        follower = int(Path(f"/proc/{leader.pid}/task/{leader.pid}/children").read_text())
        os.kill(follower if victim == "follower" else leader.pid, number)
        said += leader.stderr.read()
    assert leader.returncode == status, said
    assert not Path(f"/proc/{follower}").exists()
    assert (said.count("Budget:"), "--resume" in said, "Traceback" in said) == (1, True, False), said
    summary = glyphsmith.train(out=tmp_path / "run", resume=True, settings={"validation_steps": 100})
    assert (summary.steps, summary.processes, summary.history[1].step) == (40, 1, 5)


def test_more_processes_than_gpus_are_refused(words, tmp_path):
    with pytest.raises(RefusedError, match="cannot serve 99 processes"):
        glyphsmith.train(words, tmp_path / "run", devices=99, settings={"device": "cuda"})
