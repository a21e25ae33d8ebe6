"""Joining a team of processes, and leaving it at once when one of them is lost."""

import os
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.core.machine import usable_cores
from glyphsmith.training.engine.team import Team

_LOST = (
    "Another process of this run has ended or cannot be reached; its own output says why. "
    "Go on from the last checkpoint with --resume."
)
_BEAT_SECONDS = 1.0
# A machine that loses power closes no connection, and is missed only by its silence.
_SILENCE = timedelta(seconds=60)
# For the main thread to notice by itself and unwind. A GPU's collective never notices.
_GRACE_SECONDS = 10.0
_WORKING, _DONE, _FAILED = range(3)


class LostProcessError(GlyphsmithError):
    pass


class _Heartbeat(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._group = distributed.new_group(backend="gloo", timeout=_SILENCE)
        self._status = _WORKING
        self._leaving, self.has_lost = threading.Event(), threading.Event()

    def run(self) -> None:
        status = torch.tensor(_WORKING)
        try:
            while status == _WORKING:
                self._leaving.wait(_BEAT_SECONDS)
                status = torch.tensor(self._status)
                distributed.all_reduce(status, distributed.ReduceOp.MAX, self._group)
        except RuntimeError:
            status = torch.tensor(_FAILED)
        if status == _FAILED and self._status == _WORKING:
            self.has_lost.set()
            if not self._leaving.wait(_GRACE_SECONDS):
                print(f"Error: {_LOST}", file=sys.stderr, flush=True)
                os._exit(1)

    def leave(self, status: int) -> None:
        self._status = status
        self._leaving.set()
        self.join(3 * _BEAT_SECONDS)


def _fresh_store(rank: int, size: int) -> Any:
    """An unused part of torchrun's store, which outlives a restart and still holds the dead processes' addresses.

    Restart counts differ between machines, so the leader draws a prefix. Each process asks for it under
    a new random name, and so cannot be given an old answer.
    """
    store = next(distributed.rendezvous("env://", rank, size))[0]  # type: ignore[attr-defined]
    prefix = uuid.uuid4().hex
    if rank:
        store.set(f"glyphsmith/asks/{rank}", prefix)
        prefix = store.get(f"glyphsmith/answers/{prefix}").decode()
        store.set(f"{prefix}/has/{rank}", "yes")
    waiting, deadline = [] if rank else list(range(1, size)), time.monotonic() + store.timeout.total_seconds()
    while waiting := [other for other in waiting if not store.check([f"{prefix}/has/{other}"])]:
        if time.monotonic() > deadline:
            raise RuntimeError(f"process {waiting[0]} did not answer")
        for other in waiting:
            store.set(f"glyphsmith/answers/{store.get(f'glyphsmith/asks/{other}').decode()}", prefix)
        time.sleep(0.05)
    return distributed.PrefixStore(prefix, store)  # type: ignore[attr-defined]


@contextmanager
def joined(rank: int, size: int, local_rank: int, local_size: int, store: Any = None) -> Iterator[Team]:
    """Without a `store`, the processes meet as torchrun's environment variables say."""
    starts_group = not distributed.is_initialized()
    if starts_group:
        try:
            distributed.init_process_group("gloo", store=store or _fresh_store(rank, size), rank=rank, world_size=size)
        except (RuntimeError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise GlyphsmithError(
                f"This process cannot join the others ({cause}). Check that all machines can reach each other, "
                "and name the network interface in GLOO_SOCKET_IFNAME."
            ) from error
    group = distributed.new_group(backend="gloo")
    heartbeat, status = _Heartbeat(), _FAILED
    heartbeat.start()
    try:
        yield Team(rank, size, local_rank, local_size, group)
        status = _DONE
    except RuntimeError as error:
        if heartbeat.has_lost.wait(3 * _BEAT_SECONDS):
            raise LostProcessError(_LOST) from error
        raise
    finally:
        heartbeat.leave(status)
        if starts_group:
            distributed.destroy_process_group()


def joined_locally(rank: int, size: int, meeting: Path) -> AbstractContextManager[Team]:
    """For processes that share one machine's cores. They meet through a new file."""
    torch.set_num_threads(max(1, min(torch.get_num_threads(), usable_cores() // size)))
    return joined(rank, size, rank, size, distributed.FileStore(str(meeting), size))  # type: ignore[attr-defined]
