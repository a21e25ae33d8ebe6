"""The classifier: four plain convolutions and two hidden layers, or ResNet-18, and one class for a whole image."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from glyphsmith.core.model_names import RESNET18
from glyphsmith.training.nets.heads import ClassHead
from glyphsmith.training.nets.parts import Encoder, Traits, map_shape, planes, scaled, shortcut

_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class _Standardise(nn.Module):
    """Over all of an image's pixels and channels together, which keeps its hues."""

    def forward(self, pixels: Tensor) -> Tensor:
        centred = pixels - pixels.mean((1, 2, 3), keepdim=True)
        return centred * torch.rsqrt((centred * centred).mean((1, 2, 3), keepdim=True) + 1)


def _plain(colours: int, scale: float, batch_norm: bool) -> nn.Sequential:
    sizes = [colours, *(scaled(channels, scale) for channels in (60, 90, 120, 150))]
    stages = (
        nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=not batch_norm),
            nn.BatchNorm2d(outputs) if batch_norm else nn.Identity(),
            nn.ReLU(True),
            nn.MaxPool2d(3, 2, 1),
        )
        for inputs, outputs in pairwise(sizes)
    )
    return nn.Sequential(_Standardise(), *stages)


class _BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = shortcut(inputs, outputs, stride)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu())) + self.downsample(maps))


class _ImageNetScale(nn.Module):
    def forward(self, pixels: Tensor) -> Tensor:
        mean, deviation = (pixels.new_tensor(values)[:, None, None] for values in (_IMAGENET_MEAN, _IMAGENET_DEVIATION))
        return (pixels / 255 - mean) / deviation


def resnet18() -> nn.Sequential:
    """From pixels, grey or RGB, to 512 maps. Its weights have the names that timm and torchvision use."""
    layers = nn.Sequential()
    layers.scale = _ImageNetScale()
    layers.conv1, layers.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
    layers.act1, layers.maxpool = nn.ReLU(True), nn.MaxPool2d(3, 2, 1)
    for number, (inputs, outputs) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        first = _BasicBlock(inputs, outputs, stride=outputs // inputs)
        layers.add_module(f"layer{number}", nn.Sequential(first, _BasicBlock(outputs, outputs)))
    return layers


class ClassifierEncoder(Encoder):
    traits = Traits(ClassHead, "rgb", heights=(48,), batch_columns=1024, learning_rate=1e-3)

    def __init__(
        self,
        *,
        colours: int,
        height: int,
        width: int,
        cnn: str = "plain",
        channel_scale: float = 1,
        batch_norm: bool = False,
        hidden_size: int = 200,
        dropout: float = 0,
    ) -> None:
        super().__init__()
        if cnn not in ("plain", RESNET18):
            raise ValueError(f"its cnn is plain or {RESNET18}")
        self.backbone = resnet18() if cnn == RESNET18 else _plain(colours, channel_scale, batch_norm)
        channels, rows, columns = map_shape(self.backbone, colours, height, width)
        if cnn == RESNET18:
            self.feature_size = channels
            self.hidden = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(dropout))
            return
        self.feature_size, self.stronger_base = hidden_size, RESNET18
        self.hidden = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(channels * rows * columns, hidden_size),
            nn.ReLU(True),
            nn.Linear(hidden_size, hidden_size),
            nn.ReLU(True),
        )

    def stages(self) -> list[nn.Module]:
        return [stage for stage in self.backbone if list(stage.parameters())]

    def decayed(self) -> list[Tensor]:
        return [weight for weight in self.hidden.parameters() if weight.ndim > 1] or super().decayed()

    def forward(self, crops: Tensor) -> Tensor:
        return self.hidden(self.backbone(planes(crops)))[:, None]
