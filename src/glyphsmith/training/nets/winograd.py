"""A 3x3 convolution that trains about twice as fast in float32 on a CPU, by Winograd's method (Lavin and Gray, 2016).

Each tile of 4x4 outputs takes 36 products in place of 144. The results differ from torch's by rounding alone.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_TILE, _PATCH = 4, 6
# With fewer, the transforms take as long as the products that they save.
_FEWEST_CHANNELS, _FEWEST_TILES = 64, 48


def _both_ways(rows: list[list[float]]) -> Tensor:
    """For a flattened square, from the transform of one of its sides."""
    return torch.kron(torch.tensor(rows, dtype=torch.float32), torch.tensor(rows, dtype=torch.float32))


_OF_PATCH = _both_ways(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_OF_KERNEL = _both_ways([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24**2
_TO_TILE = _both_ways([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])


def _transformed(transform: Tensor, squares: Tensor) -> Tensor:
    """`squares` have their rows and columns first, and their channels last. Gives (places, the rest, channels)."""
    return (transform @ squares.reshape(transform.shape[1], -1)).view(len(transform), -1, squares.shape[-1])


class _Winograd(torch.autograd.Function):
    """Of maps (batch, height, width, channels), whose sides are whole tiles."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor) -> Tensor:
        batch, height, width, _ = maps.shape
        overlapping = functional.pad(maps, (0, 0, 1, 1, 1, 1)).unfold(1, _PATCH, _TILE).unfold(2, _PATCH, _TILE)
        patches = _transformed(_OF_PATCH, overlapping.permute(4, 5, 0, 1, 2, 3))
        kernels = _transformed(_OF_KERNEL, weight.permute(2, 3, 0, 1))
        ctx.save_for_backward(patches, kernels)
        tiles = _transformed(_TO_TILE, patches @ kernels.mT).view(
            _TILE, _TILE, batch, height // _TILE, width // _TILE, -1
        )
        return tiles.permute(2, 3, 0, 4, 1, 5).reshape(batch, height, width, -1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        (patches, kernels), (batch, height, width, outputs) = ctx.saved_tensors, gradients[0].shape
        rows, columns = height // _TILE, width // _TILE
        tiles = gradients[0].reshape(batch, rows, _TILE, columns, _TILE, outputs).permute(2, 4, 0, 1, 3, 5)
        products = _transformed(_TO_TILE.T, tiles)
        of_weight = _transformed(_OF_KERNEL.T, products.mT @ patches).view(3, 3, outputs, -1).permute(2, 0, 1, 3)
        of_patches = _transformed(_OF_PATCH.T, products @ kernels).view(_PATCH, _PATCH, batch, rows, columns, -1)
        # Each patch reaches two pixels into the tiles below it and to its right.
        padded = of_patches.new_zeros(batch, rows + 1, _TILE, columns + 1, _TILE, of_patches.shape[-1])
        for down, strip in enumerate(torch.split(of_patches.permute(2, 3, 0, 4, 1, 5), _TILE, dim=2)):
            for across, part in enumerate(torch.split(strip, _TILE, dim=4)):
                padded[:, down : down + rows, : part.shape[2], across : across + columns, : part.shape[4]] += part
        of_maps = padded.view(batch, height + _TILE, width + _TILE, -1)[:, 1 : height + 1, 1 : width + 1]
        return of_maps, of_weight.contiguous().permute(0, 3, 1, 2)


class QuickConvolution(nn.Conv2d):
    """Keeps the size of its maps. Reading and export take torch's own convolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        if not (self.training and self._pays_for(maps)):
            return super().forward(maps)
        height, width = maps.shape[2:]
        whole = maps.permute(0, 2, 3, 1)
        if height % _TILE or width % _TILE:
            whole = functional.pad(whole, (0, 0, 0, -width % _TILE, 0, -height % _TILE))
        result: Tensor = _Winograd.apply(whole, self.weight)  # type: ignore[no-untyped-call]
        return result.permute(0, 3, 1, 2)[:, :, :height, :width].contiguous(memory_format=torch.channels_last)

    def _pays_for(self, maps: Tensor) -> bool:
        is_plain = maps.is_cpu and maps.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        is_wide = min(self.in_channels, self.out_channels) >= _FEWEST_CHANNELS
        return is_plain and is_wide and maps[:, 0].numel() >= _FEWEST_TILES * _TILE**2
