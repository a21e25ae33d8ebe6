"""Running a request alone, as one of torchrun's processes, or as the leader of processes that it starts itself.

`python -m` on this module is such a started process.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from torch import distributed

from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.core.machine import usable_cores
from glyphsmith.core.messages import printable
from glyphsmith.evaluation.summary import Summary
from glyphsmith.learning.engine.devices import choose_device
from glyphsmith.learning.engine.joining import LostProcessError, joined
from glyphsmith.learning.engine.signals import InterruptedRunError
from glyphsmith.learning.engine.team import ALONE, Team
from glyphsmith.learning.runs.request import Request
from glyphsmith.learning.runs.training_run import run_training

# Processes of one machine need not listen on the network.
_LOOPBACK = {"linux": "lo", "darwin": "lo0"}
_INTERFACES = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")
_REQUEST_FILE, _LEADER_LOCK = "request.json", "leader.lock"
_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_TO_EXIT = 5


def launch(request: Request) -> Summary:
    try:
        with _team(request) as team:
            return run_training(request, team)
    except InterruptedRunError as error:
        interruption = error
    # Now the program's own handler gets the signal, as if the run had never held it back.
    signal.raise_signal(interruption.number)
    raise interruption


@contextmanager
def _team(request: Request) -> Iterator[Team]:
    if request.devices:
        with _leading(request) as team:
            yield team
    elif (size := int(os.environ.get("WORLD_SIZE", 1))) > 1:
        local_rank, local_size = int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        with joined(int(os.environ["RANK"]), size, local_rank, local_size) as team:
            yield team
    else:
        yield ALONE


@contextmanager
def _leading(request: Request) -> Iterator[Team]:
    size = request.devices
    choose_device(request.settings.device, None, Team(size=size, local_size=size))
    with ExitStack() as stack:
        meeting = Path(stack.enter_context(tempfile.TemporaryDirectory()), "meeting")
        for interface in _INTERFACES:
            if interface not in os.environ and sys.platform in _LOOPBACK:
                os.environ[interface] = _LOOPBACK[sys.platform]
                stack.callback(os.environ.pop, interface)
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        meeting.with_name(_REQUEST_FILE).write_text(json.dumps(request.model_dump(exclude_unset=True), default=str))
        lock = FileLock(meeting.with_name(_LEADER_LOCK))
        lock.acquire()
        for rank in range(1, size):
            stack.enter_context(_following(rank, meeting))
        stack.callback(lock.release)
        yield stack.enter_context(_joined_here(0, size, meeting))


def _joined_here(rank: int, size: int, meeting: Path) -> AbstractContextManager[Team]:
    torch.set_num_threads(max(1, min(torch.get_num_threads(), usable_cores() // size)))
    return joined(rank, size, rank, size, distributed.FileStore(str(meeting), size))  # type: ignore[attr-defined]


@contextmanager
def _following(rank: int, meeting: Path) -> Iterator[None]:
    command = [sys.executable, "-P", "-m", __name__, str(rank), str(meeting)]
    # In a session of its own, so that Ctrl-C reaches the leader alone, which tells the others.
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        yield
    finally:
        try:
            process.wait(_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _end_with_leader(meeting: Path) -> None:
    """Its lock is freed however it ends. On Windows, waiting on a pipe instead can hang the loading of libraries."""
    lock = FileLock(meeting.with_name(_LEADER_LOCK))
    while True:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            continue
        except OSError:
            pass
        os._exit(1)


def _follow(rank: int, meeting: Path) -> None:
    request = Request(**json.loads(meeting.with_name(_REQUEST_FILE).read_text()))
    threading.Thread(target=_end_with_leader, args=[meeting], daemon=True).start()
    try:
        with _joined_here(rank, request.devices, meeting) as team:
            run_training(request, team)
    except GlyphsmithError as error:
        # The leader meets the same refusals and signals, and says so itself.
        if error.exit_status == 1 and not isinstance(error, LostProcessError):
            print(f"Error in process {rank}: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_status)


if __name__ == "__main__":
    _follow(int(sys.argv[1]), Path(sys.argv[2]))
