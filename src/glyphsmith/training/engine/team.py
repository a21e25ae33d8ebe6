"""The processes that train one model together: how they meet, what they exchange, and how they end if one is lost.

They exchange tensors, bytes and JSON, never pickles.
"""

import json
import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
from pydantic import TypeAdapter
from torch import Tensor, distributed

from glyphsmith.core.machine import usable_cores
from glyphsmith.core.messages import GlyphsmithError

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")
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


@dataclass(frozen=True)
class Team:
    """`group` is a gloo group, so that agreeing never waits for a GPU. Alone, every method returns at once."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1
    group: Any = None

    @property
    def is_leader(self) -> bool:
        """The one that writes."""
        return self.rank == 0

    def gradient_group(self, device_kind: str) -> Any:
        """Windows has no NCCL. gloo can sum GPUs' gradients too, though more slowly."""
        has_nccl = device_kind == "cuda" and distributed.is_nccl_available()
        return distributed.new_group(backend="nccl") if has_nccl else self.group

    def sum(self, values: Sequence[float]) -> list[float]:
        if self.size == 1:
            return list(values)
        totals = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(totals, group=self.group)
        return totals.tolist()

    def gather(self, value: _Value, kind: Any = Any) -> list[_Value]:
        """Every process's value, in order of rank. `kind` is their type, by which pydantic carries them as JSON."""
        if self.size == 1:
            return [value]
        adapter = TypeAdapter(kind)
        received = self._exchange(json.dumps(adapter.dump_python(value), default=str).encode())
        return [adapter.validate_python(json.loads(content)) for content in received]

    def map(
        self, work: Callable[[Sequence[_Item]], Iterable[_Value]], items: Sequence[_Item], kind: Any
    ) -> list[_Value]:
        """Each process works on its own share of the items, and all get a value of this `kind` for every item."""
        shares = self.gather(list(work(items[self.rank :: self.size])), list[kind])
        return [shares[place % self.size][place // self.size] for place in range(len(items))]

    def from_leader(self, content: bytes) -> bytes:
        return content if self.size == 1 else self._exchange(content if self.is_leader else b"")[0]

    def _exchange(self, content: bytes) -> list[bytes]:
        lengths = self.sum([len(content) if rank == self.rank else 0 for rank in range(self.size)])
        buffers = [bytearray(content if rank == self.rank else int(length)) for rank, length in enumerate(lengths)]
        for rank, buffer in enumerate(buffers):
            if buffer:
                distributed.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), rank, group=self.group)
        return list(map(bytes, buffers))

    def copy_from(self, rank: int, tensors: Iterable[Tensor]) -> None:
        if self.size == 1:
            return
        for tensor in tensors:
            shared = tensor.cpu()
            distributed.broadcast(shared, rank, group=self.group)
            tensor.copy_(shared)


ALONE = Team()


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
