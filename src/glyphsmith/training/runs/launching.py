"""Taking part in a run: alone, as one of torchrun's processes, or as the leader of processes that it starts itself.

torch's `elastic_launch` does not suit the last. Given a command, its workers outlive a caller that is killed, and go
on holding the run. Given a function, they import the caller's script again, which would start the training again.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

import torch
from filelock import FileLock

from glyphsmith.core.machine import usable_cores
from glyphsmith.core.messages import GlyphsmithError, printable
from glyphsmith.evaluation.results import Summary
from glyphsmith.training.engine.devices import choose_device
from glyphsmith.training.engine.signals import InterruptedRunError
from glyphsmith.training.engine.team import ALONE, LostProcessError, Team, joined, joined_locally
from glyphsmith.training.runs.request import TrainRequest, torchrun_size

# Processes of one machine need not listen on the network.
_LOOPBACK = {"linux": "lo", "darwin": "lo0"}
_INTERFACES = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")
_REQUEST_FILE, _LEADER_LOCK = "request.json", "leader.lock"
_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_TO_EXIT = 5

Training = Callable[[TrainRequest, Team], Summary]


def launch(train: Training, request: TrainRequest) -> Summary:
    """Call `train` in every process. Its module, when run with `python -m`, must call `follow`."""
    threads = torch.get_num_threads()
    # torch does not know of a container's quota.
    torch.set_num_threads(min(threads, usable_cores()))
    try:
        with _team(request, train.__module__) as team:
            return train(request, team)
    except InterruptedRunError as error:
        interruption = error
    finally:
        torch.set_num_threads(threads)
    # Now the program's own handler gets the signal, as if the run had never held it back.
    signal.raise_signal(interruption.number)
    raise interruption


def _team(request: TrainRequest, module: str) -> AbstractContextManager[Team]:
    if request.starts_processes:
        return _leading(request, module)
    if torchrun_size() == 1:
        return nullcontext(ALONE)
    local_rank, local_size = int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return joined(int(os.environ["RANK"]), torchrun_size(), local_rank, local_size)


@contextmanager
def _leading(request: TrainRequest, module: str) -> Iterator[Team]:
    size = request.devices or 1
    choose_device(request.settings.device, None, Team(size=size, local_size=size))
    with ExitStack() as stack:
        meeting = Path(stack.enter_context(tempfile.TemporaryDirectory()), "meeting")
        for interface in _INTERFACES:
            if interface not in os.environ and sys.platform in _LOOPBACK:
                os.environ[interface] = _LOOPBACK[sys.platform]
                stack.callback(os.environ.pop, interface)
        meeting.with_name(_REQUEST_FILE).write_text(json.dumps(request.model_dump(exclude_unset=True), default=str))
        lock = FileLock(meeting.with_name(_LEADER_LOCK))
        lock.acquire()
        for rank in range(1, size):
            stack.enter_context(_following(module, rank, meeting))
        stack.callback(lock.release)
        yield stack.enter_context(joined_locally(0, size, meeting))


@contextmanager
def _following(module: str, rank: int, meeting: Path) -> Iterator[None]:
    command = [sys.executable, "-P", "-m", module, str(rank), str(meeting)]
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
    with suppress(OSError):
        FileLock(meeting.with_name(_LEADER_LOCK)).acquire(poll_interval=_SECONDS_BETWEEN_LOOKS)
    os._exit(1)


def follow(train: Training) -> None:
    """The whole life of a process that the leader has started."""
    rank, meeting = int(sys.argv[1]), Path(sys.argv[2])
    request = TrainRequest(**json.loads(meeting.with_name(_REQUEST_FILE).read_text()))
    threading.Thread(target=_end_with_leader, args=[meeting], daemon=True).start()
    try:
        with joined_locally(rank, request.devices or 1, meeting) as team:
            train(request, team)
    except GlyphsmithError as error:
        # The leader meets the same refusals and signals, and says so itself.
        if error.exit_status == 1 and not isinstance(error, LostProcessError):
            print(f"Error in process {rank}: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_status)
