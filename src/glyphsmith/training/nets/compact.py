"""The project's own small encoder: a few convolutions, then one bidirectional LSTM."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.core.settings.schema import PPOCR
from glyphsmith.training.nets.ctc import CtcHead
from glyphsmith.training.nets.layers import standardise, stroke_stack
from glyphsmith.training.nets.parts import Encoder, Options, Traits

_ROW_HEIGHT = 8


class CompactEncoder(Encoder):
    traits = Traits(
        CtcHead,
        "grey",
        heights=(32, 48),
        batch_columns=2048,
        learning_rate=3e-3,
        frame_width=4,
        height_step=8,
        stronger_base=PPOCR,
    )

    @classmethod
    def options_for(cls, values: Options) -> dict[str, Any]:
        rows = {"rows": values["height"] // _ROW_HEIGHT} if "height" in values else {}
        return super().options_for({**values, **rows})

    def __init__(self, *, rows: int, channels: Sequence[int] = (32, 64, 96), feature_size: int = 160) -> None:
        super().__init__()
        self.feature_size = feature_size
        self.convolutions = stroke_stack(channels, residuals=(1, 2))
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
        return functional.dropout(frames + context, self.dropout.p, self.training)
