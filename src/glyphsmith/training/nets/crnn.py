"""The CRNN's encoder: one of three convolutional networks, then a recurrent part."""

import math

import torch
from torch import Tensor, nn

from glyphsmith.training.nets.ctc import CtcHead
from glyphsmith.training.nets.layers import convolution, map_shape, planes, scaled, standardise
from glyphsmith.training.nets.parts import Encoder, Options, Traits
from glyphsmith.training.nets.recurrent import recurrent_part
from glyphsmith.training.nets.resnet import resnet50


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


_BACKBONES = {"cnn5": _cnn5, "resnet": resnet50, "vgg": _vgg}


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
        self.recurrent = recurrent_part(rnn, self._frame_size, hidden_size, narrows=cnn == "vgg")
        self.feature_size = 2 * hidden_size

    def stages(self) -> list[nn.Module]:
        return list(self.backbone)

    def forward(self, crops: Tensor) -> Tensor:
        maps = self.backbone(standardise(crops) if self._even_contrast else planes(crops) / 255)
        frames = maps.permute(0, 3, 2, 1).reshape(maps.shape[0], -1, self._frame_size).float()
        with torch.autocast(crops.device.type, enabled=False):
            return self.recurrent(frames)
