"""The CRNN's encoder: one of three convolutional networks, then one of five recurrent parts."""

import math

import torch
from torch import Tensor, nn

from glyphsmith.training.nets.heads import CtcHead
from glyphsmith.training.nets.parts import (
    Encoder,
    Options,
    Traits,
    convolution,
    map_shape,
    planes,
    scaled,
    shortcut,
    standardise,
)

# Enough to reach across the frames of the widest input.
_DOUBLINGS = 13


def _running_cells(keep: Tensor, new: Tensor) -> Tensor:
    """cell[t] = keep[t] * cell[t - 1] + new[t], for all frames at once.

    Each round doubles how far back a frame has looked. A fixed number of rounds exports for any width,
    which a loop over the frames would not.
    """
    for distance in (1 << power for power in range(_DOUBLINGS)):
        if not torch.onnx.is_in_onnx_export() and distance >= new.shape[1]:
            break
        nothing = torch.zeros_like(new[:, :distance])
        new = new + keep * torch.cat([nothing, new[:, :-distance]], dim=1)
        keep = keep * torch.cat([nothing, keep[:, :-distance]], dim=1)
    return new


class Sru(nn.Module):
    def __init__(self, inputs: int, size: int, has_highway: bool) -> None:
        super().__init__()
        self._size = size
        self.projection = nn.Linear(inputs, (4 if has_highway else 3) * size, bias=False)
        self.keep_bias, self.reset_bias = nn.Parameter(torch.zeros(size)), nn.Parameter(torch.zeros(size))

    def forward(self, frames: Tensor) -> Tensor:
        new, keep, reset, *highway = torch.split(self.projection(frames), self._size, dim=2)
        keep, reset = (keep + self.keep_bias).sigmoid(), (reset + self.reset_bias).sigmoid()
        hidden = reset * _running_cells(keep, (1 - keep) * new).tanh()
        return hidden + (1 - reset) * highway[0] if highway else hidden


class _TwoWaySru(nn.Module):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.forwards, self.backwards = Sru(inputs, size, has_highway=True), Sru(inputs, size, has_highway=True)

    def forward(self, frames: Tensor) -> Tensor:
        return torch.cat([self.forwards(frames), self.backwards(frames.flip(1)).flip(1)], dim=2)


class _Outputs(nn.Module):
    """One of torch's recurrent layers, without its last state."""

    def __init__(self, layer: nn.RNNBase) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, frames: Tensor) -> Tensor:
        return self.layer(frames)[0]


def _layer(kind: str, inputs: int, hidden: int) -> nn.Module:
    match kind:
        case "blstm":
            return _Outputs(nn.LSTM(inputs, hidden, batch_first=True, bidirectional=True))
        case "lstm":
            return nn.Sequential(_Outputs(nn.LSTM(inputs, 2 * hidden, batch_first=True)), nn.Dropout(0.2))
        case "gru":
            return _Outputs(nn.GRU(inputs, 2 * hidden, batch_first=True))
        case "sru":
            return Sru(inputs, 2 * hidden, has_highway=False)
        case "bsru":
            return _TwoWaySru(inputs, hidden)
    raise ValueError(f"there is no rnn {kind}")


def _recurrent_part(kind: str, inputs: int, hidden: int, narrows: bool) -> nn.Sequential:
    """Two layers, or one GRU, which give twice the hidden size. With `narrows`, a linear layer between halves that."""
    if kind == "gru":
        return nn.Sequential(_layer(kind, inputs, hidden))
    between = nn.Linear(2 * hidden, hidden) if narrows else nn.Identity()
    return nn.Sequential(_layer(kind, inputs, hidden), between, _layer(kind, hidden if narrows else 2 * hidden, hidden))


def _cnn5(colours: int, scale: float) -> nn.Sequential:
    units, inputs = [], colours
    for kernel, channels, stride in ((7, 32, 1), (5, 64, 2), (3, 128, 2), (3, 128, 2), (3, 64, 2)):
        outputs = scaled(channels, scale)
        convolved = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs, 1e-3)
        # Sizes round up. At stride 1 the pool adds a row and a column, which are cut off again.
        pool = [nn.MaxPool2d(2, ceil_mode=True)] if stride == 2 else [nn.MaxPool2d(2, 1, 1), _WithoutFirst()]
        units.append(nn.Sequential(*convolved, nn.LeakyReLU(inplace=True), *pool))
        inputs = outputs
    return nn.Sequential(*units)


class _WithoutFirst(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps[:, :, 1:, 1:]


def _vgg(colours: int, scale: float) -> nn.Sequential:
    def plain(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
        layer = nn.Conv2d(inputs, outputs, kernel, padding=(kernel - 1) // 2)
        nn.init.kaiming_normal_(layer.weight)
        return nn.Sequential(layer, nn.ReLU(True))

    fine, middle, coarse, wide = (scaled(channels, scale) for channels in (64, 128, 256, 512))
    return nn.Sequential(
        nn.Sequential(plain(colours, fine), nn.MaxPool2d(2)),
        nn.Sequential(plain(fine, middle), nn.MaxPool2d(2)),
        nn.Sequential(plain(middle, coarse), plain(coarse, coarse), nn.MaxPool2d((2, 1))),
        nn.Sequential(convolution(coarse, wide), convolution(wide, wide), nn.MaxPool2d((2, 1))),
        plain(wide, wide, kernel=2),
    )


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        last_norm = nn.BatchNorm2d(4 * width)
        # So each block starts as its shortcut, and fifty layers learn from the first step.
        nn.init.zeros_(last_norm.weight)
        self.branch = nn.Sequential(
            convolution(inputs, width, (stride, stride), kernel=1),
            convolution(width, width),
            nn.Conv2d(width, 4 * width, 1, bias=False),
            last_norm,
        )
        self.shortcut = shortcut(inputs, 4 * width, stride)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.branch(maps) + self.shortcut(maps))


def _resnet50(colours: int, scale: float) -> nn.Sequential:
    """As in captcha_trainer."""
    channels = scaled(64, scale)
    stages = [nn.Sequential(convolution(colours, channels, (2, 2), kernel=7), nn.MaxPool2d(3, 2))]
    for number, blocks in enumerate((3, 4, 6, 3)):
        width = scaled(64 << number, scale)
        first = _Bottleneck(channels, width, stride=2 if number else 1)
        channels = 4 * width
        stages.append(nn.Sequential(first, *(_Bottleneck(channels, width, 1) for _ in range(blocks - 1))))
    return nn.Sequential(*stages)


_BACKBONES = {"cnn5": _cnn5, "resnet": _resnet50, "vgg": _vgg}


class CrnnEncoder(Encoder):
    """A frame is a column of the maps. Under the ResNet it is one cell, and frames run down each column in turn."""

    traits = Traits(CtcHead, "grey", heights=(32,), batch_columns=2048, learning_rate=1e-3)

    @classmethod
    def columns_for(cls, frames: int, options: Options) -> int:
        if options["cnn"] == "resnet":
            rows = math.ceil((options["height"] - 4) / 32)
            return 32 * (max(2, math.ceil(frames / rows)) - 1) + 5
        return 4 * (max(1, frames) + 1) if options["cnn"] == "vgg" else 16 * max(0, frames - 1) + 1

    def __init__(
        self,
        *,
        colours: int,
        height: int,
        cnn: str = "cnn5",
        rnn: str = "blstm",
        hidden_size: int = 64,
        channel_scale: float = 1,
        even_contrast: bool = False,
    ) -> None:
        super().__init__()
        self._even_contrast = even_contrast
        if cnn not in _BACKBONES:
            raise ValueError(f"its cnn is one of {', '.join(_BACKBONES)}")
        self.backbone = _BACKBONES[cnn](colours, channel_scale)
        channels, rows, _ = map_shape(self.backbone, colours, height, 64)
        self._frame_size = channels * (1 if cnn == "resnet" else rows)
        self.recurrent = _recurrent_part(rnn, self._frame_size, hidden_size, narrows=cnn == "vgg")
        self.feature_size = 2 * hidden_size

    def stages(self) -> list[nn.Module]:
        return list(self.backbone)

    def forward(self, crops: Tensor) -> Tensor:
        maps = self.backbone(standardise(crops) if self._even_contrast else planes(crops) / 255)
        frames = maps.permute(0, 3, 2, 1).reshape(maps.shape[0], -1, self._frame_size).float()
        with torch.autocast(crops.device.type, enabled=False):
            return self.recurrent(frames)
