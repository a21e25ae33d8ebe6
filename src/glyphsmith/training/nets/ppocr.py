"""The encoder of PaddlePaddle's PP-OCRv6 small recogniser.

Modules are declared in the order in which the published graph uses their weights,
because `published.py` pairs the two by order and shape.
"""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.training.nets.heads import CtcHead
from glyphsmith.training.nets.parts import Encoder, Traits

# For each block: its output channels, and whether it has squeeze-and-excitation.
_BLOCKS = (
    *((96, excite) for excite in (True, False, False)),
    *((192, excite) for excite in (False, True, False, True, False, True, False)),
    *((384, excite) for excite in (False, True, False)),
)
_NECK_SIZE = 120
_HEADS = 8


def _pad_right_and_below(maps: Tensor) -> Tensor:
    return functional.pad(maps, (0, 1, 0, 1))


class _Stem(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, 48, 3, 2, 1)
        self.narrow = nn.Conv2d(48, 24, 2)
        self.widen = nn.Conv2d(24, 48, 2)
        self.merge = nn.Conv2d(96, 48, 3, 2, 1)
        self.last = nn.Conv2d(48, 96, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        # After a ReLU, padding with zeros is neutral for the max pool too.
        maps = _pad_right_and_below(self.first(pixels).relu())
        branch = self.widen(_pad_right_and_below(self.narrow(maps).relu())).relu()
        merged = self.merge(torch.cat([functional.max_pool2d(maps, 2, 1), branch], dim=1)).relu()
        return functional.relu(self.last(merged))


class _Excitation(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(channels, channels // 4, 1)
        self.expand = nn.Conv2d(channels // 4, channels, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return maps * functional.hardsigmoid(self.expand(self.squeeze(maps.mean((2, 3), keepdim=True)).relu()))


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, excite: bool) -> None:
        super().__init__()
        self._is_residual = inputs == outputs
        self.depthwise = nn.Conv2d(inputs, inputs, 3, (1 if self._is_residual else 2, 1), 1, groups=inputs)
        self.excitation = _Excitation(inputs) if excite else nn.Identity()
        self.expand = nn.Conv2d(inputs, 2 * inputs, 1)
        self.project = nn.Conv2d(2 * inputs, outputs, 1)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.excitation(self.depthwise(maps))
        mixed = self.project(functional.gelu(self.expand(maps)))
        return maps + mixed if self._is_residual else mixed


class _NeckConvolution(nn.Module):
    def __init__(self, inputs: int, kernel_width: int = 1, groups: int = 1) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(
            inputs, _NECK_SIZE, (1, kernel_width), padding=(0, kernel_width // 2), groups=groups, bias=False
        )
        self.norm = nn.BatchNorm2d(_NECK_SIZE)

    def train(self, mode: bool = True) -> Self:
        """The published statistics stay: small batches would only add noise to them."""
        return super().train(False)

    def forward(self, maps: Tensor) -> Tensor:
        return functional.silu(self.norm(self.convolution(maps)))


class _AttentionLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(_NECK_SIZE)
        self.query_key_value = nn.Linear(_NECK_SIZE, 3 * _NECK_SIZE)
        self.attention_output = nn.Linear(_NECK_SIZE, _NECK_SIZE)
        self.mlp_norm = nn.LayerNorm(_NECK_SIZE)
        self.mlp = nn.Sequential(
            nn.Linear(_NECK_SIZE, 2 * _NECK_SIZE), nn.SiLU(), nn.Linear(2 * _NECK_SIZE, _NECK_SIZE)
        )

    def forward(self, frames: Tensor) -> Tensor:
        head_size = _NECK_SIZE // _HEADS
        projected = self.query_key_value(self.attention_norm(frames))
        query, key, value = projected.reshape(frames.shape[0], -1, 3, _HEADS, head_size).permute(2, 0, 3, 1, 4).unbind()
        weights = (query * head_size**-0.5 @ key.transpose(2, 3)).softmax(dim=3)
        attended = frames + self.attention_output((weights @ value).transpose(1, 2).flatten(2))
        return attended + self.mlp(self.mlp_norm(attended))


class PpocrEncoder(Encoder):
    traits = Traits(
        CtcHead,
        "rgb",
        heights=(48,),
        batch_columns=1280,
        learning_rate=1.5e-4,
        frame_width=8,
        height_step=8,
        character_aspect=0.42,
    )
    feature_size = _NECK_SIZE

    def __init__(self) -> None:
        super().__init__()
        self.stem = _Stem()
        inputs = [96, *(outputs for outputs, _ in _BLOCKS)]
        self.blocks = nn.Sequential(*(_Block(size, *block) for size, block in zip(inputs, _BLOCKS, strict=False)))
        self.skip = _NeckConvolution(inputs[-1])
        self.reduce = _NeckConvolution(inputs[-1])
        self.local = _NeckConvolution(_NECK_SIZE, kernel_width=7, groups=_NECK_SIZE)
        self.attention = nn.Sequential(_AttentionLayer(), _AttentionLayer())
        self.norm = nn.LayerNorm(_NECK_SIZE, eps=1e-6)

    def stages(self) -> list[nn.Module]:
        return [self.stem, *self.blocks]

    def forward(self, crops: Tensor) -> Tensor:
        blue_first = crops.float()[:, :, :, [2, 1, 0]].permute(0, 3, 1, 2)
        maps = self.blocks(self.stem(blue_first / 127.5 - 1))
        # A mean over the rows, where the published graph pools exactly three, lets other heights work.
        columns = functional.avg_pool2d(maps.mean(2, keepdim=True), (1, 2))
        main = self.reduce(columns)
        main = main + self.local(main)
        features = self.norm(self.attention(main[:, :, 0].transpose(1, 2).float()))
        return features + self.skip(columns)[:, :, 0].transpose(1, 2)
