"""The processes that train one model together. They exchange tensors, bytes and JSON, never pickles."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor, distributed

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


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
        sent, lengths = _as_tensor(json.dumps(adapter.dump_python(value), default=str).encode()), [0] * self.size
        lengths[self.rank] = len(sent)
        lengths = [int(length) for length in self.sum(lengths)]
        padded = [torch.zeros(max(lengths), dtype=torch.uint8) for _ in lengths]
        distributed.all_gather(padded, torch.cat([sent, padded[0][len(sent) :]]), group=self.group)
        received = (part[:length].numpy().tobytes() for part, length in zip(padded, lengths, strict=True))
        return [adapter.validate_python(json.loads(content)) for content in received]

    def map(
        self, work: Callable[[Sequence[_Item]], Iterable[_Value]], items: Sequence[_Item], kind: Any
    ) -> list[_Value]:
        """Each process works on its own share of the items, and all get a value of this `kind` for every item."""
        shares = self.gather(list(work(items[self.rank :: self.size])), list[kind])
        return [shares[place % self.size][place // self.size] for place in range(len(items))]

    def from_leader(self, content: bytes) -> bytes:
        if self.size == 1:
            return content
        length = int(self.sum([len(content) if self.is_leader else 0])[0])
        shared = _as_tensor(content) if self.is_leader else torch.zeros(length, dtype=torch.uint8)
        if length:
            distributed.broadcast(shared, 0, group=self.group)
        return shared.numpy().tobytes()

    def copy_from_leader(self, tensors: Iterable[Tensor]) -> None:
        if self.size == 1:
            return
        for tensor in tensors:
            shared = tensor.cpu()
            distributed.broadcast(shared, 0, group=self.group)
            tensor.copy_(shared)


ALONE = Team()


def _as_tensor(content: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(content, np.uint8).copy())
