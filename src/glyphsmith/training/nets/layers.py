"""The layers that several encoders share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, stride: tuple[int, int] = (1, 1), kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
    )


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = convolution(channels, channels)

    def forward(self, maps: Tensor) -> Tensor:
        changed: Tensor = self.branch(maps)
        return maps + changed


def stroke_stack(channels: Sequence[int], residuals: Sequence[int]) -> nn.Sequential:
    """From grey pixels to maps of an eighth of the height and a quarter of the width."""
    fine, middle, coarse = channels
    return nn.Sequential(
        convolution(1, fine, (2, 2)),
        convolution(fine, middle, (2, 2)),
        *(Residual(middle) for _ in range(residuals[0])),
        convolution(middle, coarse, (2, 1)),
        *(Residual(coarse) for _ in range(residuals[1])),
    )


def scaled(channels: int, scale: float) -> int:
    """In multiples of 2, since the published sizes are."""
    return 2 * max(2, round(channels * scale / 2))


@torch.no_grad()
def map_shape(layers: nn.Module, colours: int, height: int, width: int) -> tuple[int, int, int]:
    """The channels, rows and columns that convolutions make of an input of this size."""
    try:
        _, channels, rows, columns = layers.eval()(torch.zeros(1, colours, height, width)).shape
    except RuntimeError:
        rows = columns = 0
    layers.train()
    # Batch norm needs two values, even from a batch of one.
    if rows * columns < 2:
        raise ValueError(f"an input of {width}x{height} is too small for it")
    return channels, rows, columns


def column_centres(rows: int, columns: int) -> Tensor:
    """For each cell of a grid, row by row, from 0 to 1."""
    return ((torch.arange(columns) + 0.5) / columns).repeat(rows)


def planes(crops: Tensor) -> Tensor:
    """uint8 (batch, height, width, channels) to floats (batch, channels, height, width), from 0 to 255."""
    return crops.permute(0, 3, 1, 2).float()


def standardise(crops: Tensor) -> Tensor:
    """uint8 (batch, height, width, channels) to (batch, channels, height, width), each crop with unit contrast."""
    pixels = planes(crops)
    centred = pixels - pixels.mean((2, 3), keepdim=True)
    # The added variance keeps a blank crop's faint noise from being blown up into strokes.
    return centred * torch.rsqrt((centred * centred).mean((2, 3), keepdim=True) + 4)


def cross_entropy(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """For each target, of which -100 is none. The smoothing acts on the gradient alone."""
    plain = functional.cross_entropy(logits.float(), targets, reduction="none")
    if not smoothing:
        return plain
    smoothed = functional.cross_entropy(logits.float(), targets, reduction="none", label_smoothing=smoothing)
    return plain.detach() + (smoothed - smoothed.detach())
