"""ResNet-18, with the weight names that timm and torchvision use, and the ResNet-50 of captcha_trainer."""

import torch
from torch import Tensor, nn

from glyphsmith.training.nets.layers import convolution, scaled

_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _shortcut(inputs: int, outputs: int, stride: int) -> nn.Module:
    if inputs == outputs and stride == 1:
        return nn.Identity()
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))


class _BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = _shortcut(inputs, outputs, stride)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu())) + self.downsample(maps))


class _ImageNetScale(nn.Module):
    def forward(self, pixels: Tensor) -> Tensor:
        mean, deviation = (pixels.new_tensor(values)[:, None, None] for values in (_IMAGENET_MEAN, _IMAGENET_DEVIATION))
        return (pixels / 255 - mean) / deviation


def resnet18() -> nn.Sequential:
    """From pixels, grey or RGB, to 512 maps."""
    layers = nn.Sequential()
    layers.scale = _ImageNetScale()
    layers.conv1, layers.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
    layers.act1, layers.maxpool = nn.ReLU(True), nn.MaxPool2d(3, 2, 1)
    for number, (inputs, outputs) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        first = _BasicBlock(inputs, outputs, stride=outputs // inputs)
        layers.add_module(f"layer{number}", nn.Sequential(first, _BasicBlock(outputs, outputs)))
    return layers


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
        self.shortcut = _shortcut(inputs, 4 * width, stride)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.branch(maps) + self.shortcut(maps))


def resnet50(colours: int, scale: float) -> nn.Sequential:
    channels = scaled(64, scale)
    stages = [nn.Sequential(convolution(colours, channels, (2, 2), kernel=7), nn.MaxPool2d(3, 2))]
    for number, blocks in enumerate((3, 4, 6, 3)):
        width = scaled(64 << number, scale)
        first = _Bottleneck(channels, width, stride=2 if number else 1)
        channels = 4 * width
        stages.append(nn.Sequential(first, *(_Bottleneck(channels, width, 1) for _ in range(blocks - 1))))
    return nn.Sequential(*stages)
