"""Runs that survive a crash, a full disk and a second process."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
import torch
from crops import draw
from trained import TINY, checkpoints_of, same_weights, steps_kept, weights_of

import glyphsmith
from glyphsmith.core.messages import GlyphsmithError, RefusedError
from glyphsmith.training.engine import loop
from glyphsmith.training.engine.learner import Learner
from glyphsmith.training.nets.checkpoint import Checkpoint
from glyphsmith.training.runs.run_folder import RunFolder
from glyphsmith.training.tasks.task import History

SETTINGS = {"batch_size": 4, "validations": 3, "checkpoint_steps": 4}
OPTIONS = {"base": "none", "steps": 24, "settings": SETTINGS}


@pytest.fixture(scope="module")
def whole(words, tmp_path_factory):
    return glyphsmith.train(words, tmp_path_factory.mktemp("whole") / "run", **OPTIONS).model.parent


@pytest.fixture
def crashed(words, tmp_path, crash_at):
    crash_at(14, shutil.copytree(words, tmp_path / "data"), tmp_path / "run", **OPTIONS)
    return tmp_path / "run"


def assert_ends_as(run, whole):
    ours, theirs = (Checkpoint.load(checkpoints_of(own)[-1]).tensors for own in (run, whole))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert same_weights(run, whole)


def test_a_run_killed_in_steps_and_in_saves_ends_with_the_same_weights(words, whole, tmp_path):
    """benchmarks/resilience.py kills at random moments. Here the moments are chosen, to be quick."""
    program = f"""
import os, signal, glyphsmith, glyphsmith.training.runs.fitting, torch._dynamo
from glyphsmith.training.engine.learner import Learner
for owner, name, when in ((os, "fsync", 0), (Learner, "step", 10), (os, "fsync", 3)):
    # Forking saves loading torch each time.
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    function, calls = getattr(owner, name), iter(range(999))
    def dying(first, *others):
        is_counted = name == "step" or "step-" in os.readlink(f"/proc/self/fd/{{first}}")
        if is_counted and next(calls) == when:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(first, *others)
    setattr(owner, name, dying)
    glyphsmith.train({str(words)!r}, "run", resume=True, **{OPTIONS!r})
    os._exit(0)
"""
    killed = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert killed.stdout.split() == [str(-signal.SIGKILL)] * 3, killed.stderr
    assert list(tmp_path.glob("run/checkpoints/*.partial"))
    assert steps_kept(tmp_path / "run") == [12, 16]
    summary = glyphsmith.train(words, tmp_path / "run", resume=True, **OPTIONS)
    assert_ends_as(tmp_path / "run", whole)
    assert [point.step for point in summary.history] == [0, 8, 16, 24]
    assert not list(tmp_path.glob("run/checkpoints/*.partial"))


@pytest.mark.parametrize("place", [20, 400, -5, None])
def test_a_damaged_checkpoint_is_skipped_and_named(place, crashed, whole, capsys):
    newest = checkpoints_of(crashed)[-1]
    content = bytearray(newest.read_bytes())
    if place:
        content[place] ^= 1
    newest.write_bytes(content if place else content[:-100])
    glyphsmith.train(out=crashed, resume=True)
    said = capsys.readouterr().err
    assert f"Skipped the damaged checkpoint {newest}" in said
    assert "Resuming at step 8" in said
    assert_ends_as(crashed, whole)


def test_a_run_with_only_damaged_checkpoints_is_not_started_afresh(crashed):
    for file in checkpoints_of(crashed):
        file.write_bytes(b"")
    with pytest.raises(RefusedError, match="every checkpoint is damaged"):
        glyphsmith.train(out=crashed, resume=True)
    assert (crashed / "checkpoints" / "best.safetensors").is_file()


def test_a_finished_run_is_left_as_it_is(words, whole, capsys):
    before = {file: file.stat().st_mtime_ns for file in whole.rglob("[!.]*")}
    assert glyphsmith.train(words, whole, resume=True, **OPTIONS).steps == 24
    assert "has finished" in capsys.readouterr().err
    assert {file: file.stat().st_mtime_ns for file in whole.rglob("[!.]*")} == before


def test_a_larger_budget_starts_a_new_decay(whole, tmp_path):
    run = shutil.copytree(whole, tmp_path / "run")
    summary = glyphsmith.train(out=run, resume=True, steps=54)
    rates = {point.step: point.learning_rate for point in summary.history}
    assert list(rates) == [0, 8, 16, 24, 34, 44, 54]
    assert rates[24] < rates[34] / 5 > rates[54]
    assert glyphsmith.train(out=run, resume=True).steps == 54


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 1}, "`seed` was 0, and is now 1"),
        ({"settings": {"batch_size": 5}}, "`batch_size` was 4, and is now 5"),
        ({"recipe": "crnn"}, "`recipe` was unset"),
        ({"steps": 20}, "can grow but not shrink"),
        ({"overwrite": True}, "Choose one"),
    ],
)
def test_settings_that_would_make_another_run_are_named(options, message, whole):
    with pytest.raises(RefusedError, match=message):
        glyphsmith.train(out=whole, resume=True, **options)


def test_changed_data_is_named_and_moved_data_is_not(crashed, whole, tmp_path):
    data = (tmp_path / "data").rename(tmp_path / "moved")
    labels = (data / "labels.tsv").read_text()
    for changed, message in ((labels.replace("\t17", "\t71"), "labels differ"), (labels.partition("\n")[2], "it had")):
        (data / "labels.tsv").write_text(changed)
        with pytest.raises(RefusedError, match=f"data has changed: .*{message}"):
            glyphsmith.train(data, crashed, resume=True)
    (data / "labels.tsv").write_text(labels)
    other = shutil.copytree(data, tmp_path / "other")
    draw("17", seed=99).save(other / "000.png")
    with pytest.raises(RefusedError, match="data has changed"):
        glyphsmith.train(other, crashed, resume=True)
    glyphsmith.train(data, crashed, resume=True, settings={"checkpoint_steps": 100})
    assert_ends_as(crashed, whole)


@pytest.mark.parametrize("filled_at", ["step-00000016", "events"])
def test_a_full_disk_is_a_clear_error_and_the_run_goes_on_later(filled_at, crashed, whole, monkeypatch):
    sync = os.fsync

    def full(descriptor):
        if filled_at in os.readlink(f"/proc/self/fd/{descriptor}"):  # noqa: PTH115
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(GlyphsmithError, match=r"No space left on device\. Free some space") as raised:
            glyphsmith.train(out=crashed, resume=True)
    assert (raised.value.exit_status, steps_kept(crashed)) == (1, [8, 12])
    glyphsmith.train(out=crashed, resume=True)
    assert_ends_as(crashed, whole)


@pytest.mark.parametrize("flag", ["resume", "overwrite"])
def test_a_second_process_is_refused(flag, words, whole):
    with RunFolder(whole).locked(0), pytest.raises(RefusedError, match="Another process is training"):
        glyphsmith.train(words, whole, **{flag: True})


def test_ctrl_c_reaches_the_caller_after_the_save(words, whole, tmp_path, monkeypatch):
    step, calls = Learner.step, iter(range(99))
    monkeypatch.setattr(
        Learner, "step", lambda *all: (next(calls) == 9 and signal.raise_signal(signal.SIGINT)) or step(*all)
    )
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            glyphsmith.train(words, tmp_path / "run", **OPTIONS)
    finally:
        signal.signal(signal.SIGINT, before)
    assert steps_kept(tmp_path / "run")[-1] == 10
    assert same_weights(tmp_path / "run", tmp_path / "run" / "checkpoints" / "best.safetensors")
    glyphsmith.train(out=tmp_path / "run", resume=True)
    assert_ends_as(tmp_path / "run", whole)


@pytest.fixture
def step_seconds(monkeypatch):
    """Sets the time that each step takes. Nothing else takes any."""

    class Clock:
        now = step = 0.0

        def monotonic(self):
            return self.now

    def timed(*arguments):
        clock.now += clock.step
        return step(*arguments)

    clock, step = Clock(), Learner.step
    monkeypatch.setattr(loop, "time", clock)
    monkeypatch.setattr(Learner, "step", timed)
    return lambda seconds: setattr(clock, "step", seconds)


def test_a_crash_costs_under_a_minute_and_the_time_used_is_remembered(words, tmp_path, step_seconds, crash_at):
    step_seconds(10)
    crash_at(20, words, tmp_path / "run", time="300s", settings={"batch_size": 2, "validations": 1})
    assert steps_kept(tmp_path / "run") == [15, 18]
    summary = glyphsmith.train(out=tmp_path / "run", resume=True)
    assert (summary.steps, summary.seconds) == (30, 300)


def test_the_last_few_checkpoints_are_kept_and_one_for_each_period(words, tmp_path, step_seconds):
    step_seconds(1000)
    keeping = {"checkpoint_seconds": "30m", "keep_checkpoints": 3, "keep_checkpoint_hours": 2, "validations": 1}
    glyphsmith.train(words, tmp_path / "run", steps=24, settings={"batch_size": 2} | keeping)
    assert steps_kept(tmp_path / "run") == [8, 16, 20, 22, 24]


def test_running_out_of_gpu_memory_gets_a_remedy_that_resuming_accepts(crashed, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    with monkeypatch.context() as patch:
        patch.setattr(Learner, "step", exhausted)
        with pytest.raises(GlyphsmithError, match="--resume --set accumulate=2"):
            glyphsmith.train(out=crashed, resume=True)
    assert glyphsmith.train(out=crashed, resume=True, settings={"accumulate": 2}).steps == 24


def test_accumulated_pieces_give_the_whole_batchs_update(words, tmp_path):
    settings = TINY["classifier"] | {"batch_norm": False, "optimiser": "sgd", "learning_rate": 0.1, "batch_size": 10}
    settings |= {"precision": "float32"}
    ends = []
    for pieces in (1, 3):
        run = tmp_path / str(pieces)
        glyphsmith.train(words, run, recipe="classifier", steps=3, settings=settings | {"accumulate": pieces})
        ends.append(weights_of(checkpoints_of(run)[-1]))
    torch.testing.assert_close(*ends)


def test_a_history_keeps_the_released_names_of_its_boxes_and_pseudo_labels():
    box = {"text": "7", "corners": [[0, 0], [9, 0], [9, 4], [0, 4]], "ignored": False, "is_model_labelled": True}
    crop = {"file": "a.png", "text": "12", "width": 9, "height": 4, "boxes": []}
    rounds = {"done": 1, "first_step": 3, "opened": 2, "unreadable": 0, "copies": 0}
    stored = {"history": [], "problems": [], "left_new": []}
    stored["rounds"] = rounds | {"labels": [crop, crop | {"text": "", "boxes": [box]}]}
    stored["placed"] = {"done": 2, "looked_at": 5, "boxes": {"4": [box]}}
    history = History(**stored)
    assert [page.text for page in history.self_training.labels] == ["12", "7"]
    assert history.alignment.boxes[4][0].points[2] == (9, 4)
    stored["rounds"]["traits"] = None
    assert json.loads(json.dumps(history.model_dump(by_alias=True))) == stored
