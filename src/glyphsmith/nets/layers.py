"""The layers that the project's own encoders share."""

import torch
from torch import Tensor, nn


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


def standardise(crops: Tensor) -> Tensor:
    """uint8 (batch, height, width, channels) to (batch, channels, height, width), each crop with unit contrast."""
    pixels = crops.permute(0, 3, 1, 2).float()
    centred = pixels - pixels.mean((2, 3), keepdim=True)
    # The added variance keeps a blank crop's faint noise from being blown up into strokes.
    return centred * torch.rsqrt((centred * centred).mean((2, 3), keepdim=True) + 4)
