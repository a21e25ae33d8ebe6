"""Keeping a GPU fed. It learns from a crop many times faster than a core can render one.

So workers render small batches, each is used several times, those of one shape are joined into large ones,
and the GPU itself varies every crop a little, so that none comes twice alike.
"""

import pickle
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from itertools import islice
from random import Random
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from glyphsmith.data.batch_loader import Batch

# While there are fewer, batches would come again too soon.
FEWEST_REMEMBERED = 90
_VARIED_SHARE = 0.75

_Item = TypeVar("_Item")


class _Parcels(IterableDataset[Tensor]):
    def __init__(self, render: Callable[[int], Iterator[_Item]], size: int) -> None:
        self._render, self._size = render, size

    def __iter__(self) -> Iterator[Tensor]:
        worker = get_worker_info()
        assert worker
        items = self._render(worker.id)
        while parcel := list(islice(items, self._size)):
            yield torch.frombuffer(bytearray(pickle.dumps(parcel)), dtype=torch.uint8)


def from_workers(render: Callable[[int], Iterator[_Item]], workers: int, parcel: int = 1) -> Iterator[_Item]:
    """Each worker renders with its own number. They are forked at once, and so share the fonts that are loaded.

    `parcel` items travel together, as one block of shared memory. Without workers, this process renders.
    """
    if not workers:
        return render(0)
    loader = DataLoader(
        _Parcels(render, parcel),
        batch_size=None,
        num_workers=workers,
        multiprocessing_context="fork",
        prefetch_factor=4,
    )
    return (item for block in loader for item in pickle.loads(block.numpy().data))


def repeated(batches: Iterator[Batch], times: int, seed: int, remembered: int) -> Iterator[Batch]:
    """After each new batch, `times` less one of the earlier ones. With one `seed`, all processes choose alike."""
    earlier, rng = deque[Batch](maxlen=remembered), Random(seed)
    for batch in batches:
        yield batch
        if len(earlier) >= FEWEST_REMEMBERED:
            yield from (earlier[rng.randrange(len(earlier))] for _ in range(times - 1))
        earlier.append(batch)


def joined(batches: Iterator[Batch], pieces: int) -> Iterator[Batch]:
    """Each is made of so many of one shape."""
    waiting = defaultdict(list)
    for batch in batches:
        waiting[batch.crops.shape].append(batch)
        if len(waiting[batch.crops.shape]) == pieces:
            alike = waiting.pop(batch.crops.shape)
            yield Batch(np.concatenate([one.crops for one in alike]), [text for one in alike for text in one.labels])


def varied(crops: Tensor) -> Tensor:
    """(batch, height, width, 1) from 0 to 255, each slanted, bent, toned and given grain. Edges only move outwards."""
    batch, height, width, _ = crops.shape
    pixels = crops.permute(0, 3, 1, 2).float()
    left, right, top, bottom, slant, tone, grain, chance = torch.rand(8, batch, 1, 1, device=crops.device)
    across = torch.linspace(-1 + 1 / width, 1 - 1 / width, width, device=crops.device)
    down = torch.linspace(-1 + 1 / height, 1 - 1 / height, height, device=crops.device)[:, None]
    coarse = torch.randn(batch, 2, 3, 1 + 2 * width // height, device=crops.device)
    bend = 0.03 * functional.interpolate(coarse, (height, width), mode="bilinear", align_corners=True)
    # In half heights, like `down`.
    sideways = 0.1 * (right * (across + 1) + left * (across - 1)) + 0.24 * (slant - 0.5) * down + bend[:, 0]
    y = down + 0.08 * (bottom * (down + 1) + top * (down - 1)) + bend[:, 1]
    grid = torch.stack([across + sideways * height / width, y], dim=3)
    moved = functional.grid_sample(pixels, grid, padding_mode="border", align_corners=False)[:, 0]
    toned = 255 * (moved / 255) ** torch.exp(0.8 * (tone - 0.5))
    noisy = toned + 0.25 * grain**3 * toned.std(dim=(1, 2), keepdim=True) * torch.randn_like(toned)
    return torch.where(chance < _VARIED_SHARE, noisy, pixels[:, 0])[..., None]
