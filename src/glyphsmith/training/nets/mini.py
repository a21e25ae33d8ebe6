"""The project's own encoders, of a few convolutions and one bidirectional LSTM: `mini`, and the simpler `compact`.

`mini` is the encoder of the embedded bases. It takes crops of any height, with one row of text or two.
Each column chooses which of its heights to look at, so text need not fill the crop. It chooses twice.
The frames of the first look are followed by those of the second, so CTC reads an upper row and then
a lower one. With one row of text, the second half is all blanks.

Its size was measured. A second LSTM, or more convolutions, cost 15 to 30% in reading speed and fine-tuned no better.
One frame for every 8 columns, in place of 4, read a third faster but fine-tuned clearly worse.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from glyphsmith.core.model_names import PPOCR
from glyphsmith.training.nets.heads import CtcHead
from glyphsmith.training.nets.parts import Encoder, Options, Residual, Traits, convolution, standardise

_ROW_HEIGHT = 8


def _stroke_stack(channels: Sequence[int], residuals: Sequence[int]) -> nn.Sequential:
    """From grey pixels to maps of an eighth of the height and a quarter of the width."""
    fine, middle, coarse = channels
    return nn.Sequential(
        convolution(1, fine, (2, 2)),
        convolution(fine, middle, (2, 2)),
        *(Residual(middle) for _ in range(residuals[0])),
        convolution(middle, coarse, (2, 1)),
        *(Residual(coarse) for _ in range(residuals[1])),
    )


class MiniEncoder(Encoder):
    traits = Traits(
        CtcHead,
        "grey",
        heights=(32, 48, 64),
        batch_columns=2048,
        learning_rate=1e-3,
        frame_width=4,
        height_step=8,
        clearest_grey=True,
        text_rows=2,
    )
    stronger_base = PPOCR

    def __init__(
        self,
        *,
        channels: Sequence[int] = (16, 64, 96),
        residuals: Sequence[int] = (1, 2),
        feature_size: int = 192,
        lstm_layers: int = 1,
        dropout: float = 0.1,
        channel_dropout: float = 0,
    ) -> None:
        super().__init__()
        self.feature_size = feature_size
        self.convolutions = _stroke_stack(channels, residuals)
        self.widen = convolution(channels[-1], feature_size, kernel=1)
        self.looks = nn.Conv2d(feature_size, 2, 1)
        self.context = nn.ModuleList(
            nn.LSTM(feature_size, feature_size // 2, batch_first=True, bidirectional=True) for _ in range(lstm_layers)
        )
        self.lower_context = nn.Linear(feature_size, feature_size)
        self.dropout = nn.Dropout(dropout)
        # In the maps, a dropped pixel's neighbours would stand in for it.
        self.channel_dropout = nn.Dropout2d(channel_dropout)

    def stages(self) -> list[nn.Module]:
        return [*self.convolutions, self.widen]

    def forward(self, crops: Tensor) -> Tensor:
        maps = standardise(crops)
        for stage in self.convolutions:
            maps = self.channel_dropout(stage(maps)) if isinstance(stage, Residual) else stage(maps)
        maps = self.widen(maps)
        # Both (batch, heights, columns, ...), with the last axis for the two looks or for the features.
        weights = self.looks(maps).float().permute(0, 2, 3, 1).softmax(dim=1)
        maps = maps.float().permute(0, 2, 3, 1)
        upper, *others = (_over_heights(maps * weights[..., look : look + 1]) for look in range(self.text_rows))
        upper = self.dropout(upper)
        for layer in self.context:
            upper = upper + _recur(layer, upper)
        return self.dropout(torch.cat([upper, *(lower + self.lower_context(upper) for lower in others)], dim=1))


def _over_heights(maps: Tensor) -> Tensor:
    """The sum, as of flat rows. ONNX Runtime would otherwise move the features first, and take ten times as long."""
    batch, _, columns, features = maps.shape
    return maps.flatten(2).sum(dim=1).view(batch, columns, features)


def _recur(layer: nn.Module, frames: Tensor) -> Tensor:
    """In float32, but for a CPU that trains in bfloat16, where the LSTM would take a third of each step."""
    if frames.is_cpu and torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16:
        # torch asks whether the CPU has kernels for the input's type, and does so before autocast changes it.
        return layer(frames.bfloat16())[0]
    with torch.autocast(frames.device.type, enabled=False):
        return layer(frames)[0]


class CompactEncoder(Encoder):
    traits = Traits(
        CtcHead, "grey", heights=(32, 48), batch_columns=2048, learning_rate=3e-3, frame_width=4, height_step=8
    )
    stronger_base = PPOCR

    @classmethod
    def options_for(cls, values: Options) -> dict[str, Any]:
        rows = {"rows": values["height"] // _ROW_HEIGHT} if "height" in values else {}
        return super().options_for({**values, **rows})

    def __init__(self, *, rows: int, channels: Sequence[int] = (32, 64, 96), feature_size: int = 160) -> None:
        super().__init__()
        self.feature_size = feature_size
        self.convolutions = _stroke_stack(channels, residuals=(1, 2))
        self.columns = nn.Sequential(
            nn.Conv2d(channels[-1], feature_size, (rows, 1), bias=False), nn.BatchNorm2d(feature_size), nn.ReLU(True)
        )
        self.dropout = nn.Dropout(0.1)
        self.context = nn.LSTM(feature_size, feature_size // 2, batch_first=True, bidirectional=True)

    def stages(self) -> list[nn.Module]:
        return [*self.convolutions, self.columns]

    def forward(self, crops: Tensor) -> Tensor:
        frames = self.columns(self.convolutions(standardise(crops)))[:, :, 0].transpose(1, 2)
        frames = self.dropout(frames.float())
        with torch.autocast(crops.device.type, enabled=False):
            context, _ = self.context(frames)
        # The path around the LSTM lets single characters be learned first, which shortens CTC's early plateau.
        return self.dropout(frames + context)
