"""The project's own small encoder: a few convolutions, then one bidirectional LSTM."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.nets.layers import Residual, convolution, standardise
from glyphsmith.nets.parts import Encoder, Traits

_ROW_HEIGHT = 8


class CompactEncoder(Encoder):
    traits = Traits(
        colour="grey", frame_width=4, heights=(32, 48), batch_columns=2048, learning_rate=3e-3, frozen_stages=0
    )

    @classmethod
    def options_for(cls, height: int) -> dict[str, Any]:
        return {"rows": height // _ROW_HEIGHT, "channels": [32, 64, 96], "feature_size": 160}

    def __init__(self, rows: int, channels: Sequence[int], feature_size: int) -> None:
        super().__init__()
        self.feature_size = feature_size
        fine, middle, coarse = channels
        self.convolutions = nn.Sequential(
            convolution(1, fine, (2, 2)),
            convolution(fine, middle, (2, 2)),
            Residual(middle),
            convolution(middle, coarse, (2, 1)),
            Residual(coarse),
            Residual(coarse),
        )
        self.columns = nn.Sequential(
            nn.Conv2d(coarse, feature_size, (rows, 1), bias=False), nn.BatchNorm2d(feature_size), nn.ReLU(True)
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
