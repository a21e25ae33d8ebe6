"""Attention OCR. Its encoder is Inception-v3, cut at an endpoint, over each of several views.

Its decoder is an LSTM that looks at the features after each update.
"""

from collections import OrderedDict
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.nets.heads import RecurrentHead
from glyphsmith.training.nets.parts import Encoder, Traits, column_centres, map_shape, planes, scaled, standardise

_CELL_LIMIT = 10.0


class _AdditiveAttention(nn.Module):
    def __init__(self, feature_size: int, query_size: int) -> None:
        super().__init__()
        self.keys = nn.Linear(feature_size, feature_size, bias=False)
        self.query = nn.Linear(query_size, feature_size)
        self.score = nn.Linear(feature_size, 1, bias=False)

    def forward(self, keys: Tensor, query: Tensor) -> Tensor:
        return self.score(torch.tanh(keys + self.query(query)[:, None]))[:, :, 0].softmax(dim=1)


class AttentionLstmHead(RecurrentHead):
    """The state is the cell, its output, the last context, and the number of steps taken."""

    def __init__(
        self,
        feature_size: int,
        spec: ModelSpec,
        *,
        hidden_size: int = 256,
        attention: bool = True,
        autoregression: bool = True,
        label_smoothing: float = 0.1,
        spotting: bool = False,
    ) -> None:
        super().__init__(feature_size, spec, label_smoothing, spotting)
        self._sizes = [hidden_size, hidden_size, feature_size, 1]
        self.state_size = sum(self._sizes)
        self._autoregression, self._steps = autoregression, spec.max_length + 1
        # As published, the cell's input is as wide as the alphabet. A few digits would make that a bottleneck.
        input_size = max(len(self.symbols), hidden_size // 2)
        self.from_symbol = nn.Linear(len(self.symbols), input_size, bias=False)
        self.from_context = nn.Linear(feature_size, input_size)
        self.gates = nn.Linear(input_size + hidden_size, 4 * hidden_size)
        self.attention = _AdditiveAttention(feature_size, 2 * hidden_size) if attention else None
        self.mix = nn.Linear(hidden_size + feature_size, hidden_size)
        self.classifier = nn.Linear(hidden_size, len(self.symbols))
        for layer in (self.gates, self.classifier):
            nn.init.orthogonal_(layer.weight)
            nn.init.zeros_(layer.bias)

    def spotted(self, features: Tensor) -> Tensor:
        return super().spotted(functional.linear(features, self.mix.weight[:, self._sizes[0] :], self.mix.bias))

    def _keys(self, features: Tensor) -> Tensor:
        return self.attention.keys(features) if self.attention else features[:, :, :0]

    def _advance(
        self, keys: Tensor, features: Tensor, state: Tensor, previous: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        cell, hidden, context, taken = torch.split(state, self._sizes, dim=1)
        inputs = self.from_symbol(self._one_hot(previous * int(self._autoregression))) + self.from_context(context)
        admit, new, forget, emit = torch.split(self.gates(torch.cat([inputs, hidden], dim=1)), self._sizes[0], dim=1)
        cell = ((forget + 1).sigmoid() * cell + admit.sigmoid() * new.tanh()).clamp(-_CELL_LIMIT, _CELL_LIMIT)
        hidden = emit.sigmoid() * cell.tanh()
        if self.attention:
            weights = self.attention(keys, torch.cat([cell, hidden], dim=1))
        else:
            weights = self._window(features, taken)
        context = (weights[:, None] @ features)[:, 0]
        logits = self.classifier(self.mix(torch.cat([hidden, context], dim=1)))
        return logits, torch.cat([cell, hidden, context, taken + 1], dim=1), weights

    def _window(self, features: Tensor, taken: Tensor) -> Tensor:
        """Without attention, each step takes the mean of its own stretch of positions. Together they cover all."""
        positions = features.shape[1]
        starts = torch.arange(positions, device=features.device).float() * self._steps
        ends = torch.minimum(starts + self._steps, (taken + 1) * positions)
        return (ends - torch.maximum(starts, taken * positions)).clamp(min=0) / positions


class _Conv(NamedTuple):
    channels: int
    rows: int = 1
    columns: int = 1
    stride: int = 1
    is_padded: bool = True


# A convolution, a kind of pooling, or branches side by side whose channels are joined.
_Layer = _Conv | str | list[list["_Layer"]]
_MAX, _MEAN = "max", "mean"


def _square(channels: int, size: int = 3) -> _Conv:
    return _Conv(channels, size, size)


def _unpadded(channels: int, stride: int = 2) -> _Conv:
    return _Conv(channels, 3, 3, stride, is_padded=False)


def _mixed_5(pooled: int) -> _Layer:
    return [[_Conv(64)], [_Conv(48), _square(64, 5)], [_Conv(64), _square(96), _square(96)], [_MEAN, _Conv(pooled)]]


def _mixed_6(inner: int) -> _Layer:
    across, down = _Conv(inner, 1, 7), _Conv(inner, 7, 1)
    short: list[_Layer] = [_Conv(inner), across, _Conv(192, 7, 1)]
    return [[_Conv(192)], short, [_Conv(inner), down, across, down, _Conv(192, 1, 7)], [_MEAN, _Conv(192)]]


_CROSS: _Layer = [[_Conv(384, 1, 3)], [_Conv(384, 3, 1)]]
_MIXED_7: _Layer = [[_Conv(320)], [_Conv(384), _CROSS], [_Conv(448), _square(384), _CROSS], [_MEAN, _Conv(192)]]
_ENDPOINTS: dict[str, _Layer] = {
    "Conv2d_1a_3x3": _unpadded(32),
    "Conv2d_2a_3x3": _unpadded(32, stride=1),
    "Conv2d_2b_3x3": _square(64),
    "MaxPool_3a_3x3": _MAX,
    "Conv2d_3b_1x1": _Conv(80),
    "Conv2d_4a_3x3": _unpadded(192, stride=1),
    "MaxPool_5a_3x3": _MAX,
    "Mixed_5b": _mixed_5(32),
    "Mixed_5c": _mixed_5(64),
    "Mixed_5d": _mixed_5(64),
    "Mixed_6a": [[_unpadded(384)], [_Conv(64), _square(96), _unpadded(96)], [_MAX]],
    "Mixed_6b": _mixed_6(128),
    "Mixed_6c": _mixed_6(160),
    "Mixed_6d": _mixed_6(160),
    "Mixed_6e": _mixed_6(192),
    "Mixed_7a": [
        [_Conv(192), _unpadded(320)],
        [_Conv(192), _Conv(192, 1, 7), _Conv(192, 7, 1), _unpadded(192)],
        [_MAX],
    ],
    "Mixed_7b": _MIXED_7,
    "Mixed_7c": _MIXED_7,
}


class _Branches(nn.ModuleList):
    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self], dim=1)


def _chain(layers: list[_Layer], channels: int, scale: float) -> tuple[list[nn.Module], int]:
    """The modules, and the channels that they end with."""
    modules: list[nn.Module] = []
    for layer in layers:
        if isinstance(layer, _Conv):
            inputs, channels = channels, scaled(layer.channels, scale)
            padding = (layer.rows // 2, layer.columns // 2) if layer.is_padded else (0, 0)
            kernel = nn.Conv2d(inputs, channels, (layer.rows, layer.columns), layer.stride, padding, bias=False)
            modules.append(nn.Sequential(kernel, nn.BatchNorm2d(channels, eps=1e-3), nn.ReLU(True)))
        elif isinstance(layer, list):
            branches = [_chain(branch, channels, scale) for branch in layer]
            modules.append(_Branches(nn.Sequential(*branch) for branch, _ in branches))
            channels = sum(outputs for _, outputs in branches)
        else:
            modules.append(nn.MaxPool2d(3, 2) if layer == _MAX else nn.AvgPool2d(3, 1, 1, count_include_pad=False))
    return modules, channels


class ViewsEncoder(Encoder):
    """Positions run view by view, and row by row within each."""

    traits = Traits(AttentionLstmHead, "rgb", heights=(64,), batch_columns=4096, learning_rate=5e-4)
    places: Tensor

    def __init__(
        self,
        *,
        colours: int,
        height: int,
        width: int,
        views: int = 1,
        endpoint: str = "Mixed_5d",
        coordinates: bool = False,
        channel_scale: float = 1,
        even_contrast: bool = False,
    ) -> None:
        super().__init__()
        self._even_contrast = even_contrast
        names = list(_ENDPOINTS)[: list(_ENDPOINTS).index(endpoint) + 1]
        modules, _ = _chain([_ENDPOINTS[name] for name in names], colours, channel_scale)
        self.backbone = nn.Sequential(OrderedDict(zip(names, modules, strict=True)))
        self._view_shape = colours, height, width // views
        self._channels, rows, columns = map_shape(self.backbone, *self._view_shape)
        self._grid, self.across = (views, rows, columns), column_centres(views * rows, columns)
        # One-hot rows, then one-hot columns. They are the same for every view.
        places = torch.cat([torch.eye(rows).repeat_interleave(columns, 0), torch.eye(columns).repeat(rows, 1)], dim=1)
        self.register_buffer("places", places.repeat(views, 1), persistent=False)
        self._coordinates = coordinates
        self.feature_size = self._channels + coordinates * (rows + columns)

    def stages(self) -> list[nn.Module]:
        return list(self.backbone)

    def forward(self, crops: Tensor) -> Tensor:
        colours, height, width = self._view_shape
        views = crops.reshape(-1, height, self._grid[0], width, colours).transpose(1, 2)
        views = views.reshape(-1, height, width, colours)
        maps = self.backbone(standardise(views) if self._even_contrast else (planes(views) / 255 - 0.5) * 2.5)
        features = maps.permute(0, 2, 3, 1).reshape(-1, len(self.places), self._channels)
        if not self._coordinates:
            return features
        return torch.cat([features, self.places.expand(features.shape[0], -1, -1)], dim=2)

    def as_map(self, attention: Tensor) -> Tensor:
        views, rows, columns = self._grid
        return attention.reshape(-1, views, rows, columns).transpose(1, 2).reshape(-1, rows, views * columns)
