"""SATRN. Its encoder is a shallow stem, then self-attention over the whole grid. Its decoder is a Transformer."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.nets.heads import StepsHead
from glyphsmith.training.nets.parts import Encoder, Traits, column_centres, convolution, map_shape, planes, standardise

_NORM_EPSILON = 1e-6


def _sinusoids(places: int, size: int) -> Tensor:
    """(places, size): all the sines, then all the cosines."""
    frequencies = 10_000 ** -torch.linspace(0, 1, size // 2)
    angles = torch.arange(places)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def _initialise(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.xavier_uniform_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


class _Attention(nn.Module):
    """Queries and keys are a quarter as wide as the values, which torch's own module cannot express."""

    def __init__(self, size: int, heads: int, dropout: float) -> None:
        super().__init__()
        if size % (4 * heads):
            raise ValueError(f"its hidden_size must be a multiple of 4 times its {heads} attention_heads")
        self._heads, self._size, self._key_size = heads, size, size // 4
        self.query = nn.Linear(size, self._key_size)
        self.key_value = nn.Linear(size, self._key_size + size)
        self.output = nn.Linear(size, size)
        self.dropout = nn.Dropout(dropout)

    def _by_head(self, rows: Tensor, size: int) -> Tensor:
        return rows.reshape(rows.shape[0], rows.shape[1], self._heads, size // self._heads).transpose(1, 2)

    def forward(self, asking: Tensor, key_values: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The result, and the weights (batch, heads, queries, keys). `key_values` come from `key_value`."""
        keys, values = torch.split(key_values, [self._key_size, self._size], dim=2)
        queries = self._by_head(self.query(asking), self._key_size) * (self._size / self._heads) ** -0.5
        scores = queries @ self._by_head(keys, self._key_size).transpose(2, 3)
        weights = (scores if mask is None else scores + mask).softmax(dim=3)
        attended = (self.dropout(weights) @ self._by_head(values, self._size)).transpose(1, 2).flatten(2)
        return self.dropout(self.output(attended)), weights


class _DecoderLayer(nn.Module):
    def __init__(self, size: int, filter_size: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(size, _NORM_EPSILON) for _ in range(3))
        self.to_text = _Attention(size, heads, dropout)
        self.to_image = _Attention(size, heads, dropout)
        self.mlp = nn.Sequential(
            nn.Linear(size, filter_size),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(filter_size, size),
            nn.ReLU(),
            nn.Dropout(dropout),
        )

    def forward(self, text: Tensor, image: Tensor, cache: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """The new text, the cache with this text added, and the attention to the image."""
        normed = self.norms[0](text)
        cache = torch.cat([cache, self.to_text.key_value(normed)], dim=1)
        text = text + self.to_text(normed, cache, mask)[0]
        seen, weights = self.to_image(self.norms[1](text), image)
        text = text + seen
        return text + self.mlp(self.norms[2](text)), cache, weights


class TransformerHead(StepsHead):
    """Its state caches the keys and values of the symbols so far."""

    places: Tensor

    def __init__(
        self,
        feature_size: int,
        spec: ModelSpec,
        *,
        filter_size: int = 2048,
        decoder_layers: int = 6,
        attention_heads: int = 8,
        dropout: float = 0.1,
        label_smoothing: float = 0,
        spotting: bool = False,
    ) -> None:
        super().__init__(feature_size, spec, label_smoothing, spotting)
        self._layers = [
            _DecoderLayer(feature_size, filter_size, attention_heads, dropout) for _ in range(decoder_layers)
        ]
        self.layers = nn.ModuleList(self._layers)
        self._cached_size = feature_size + feature_size // 4
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(feature_size, _NORM_EPSILON)
        _initialise(self)
        # Its rows are the symbols' embeddings too.
        self.classifier = nn.Linear(feature_size, len(self.symbols), bias=False)
        nn.init.normal_(self.classifier.weight, std=feature_size**-0.5)
        self.register_buffer("places", _sinusoids(spec.max_length + 1, feature_size), persistent=False)

    def begin(self, features: Tensor) -> tuple[Tensor, Tensor]:
        memory = torch.cat([layer.to_image.key_value(features) for layer in self._layers], dim=2)
        return memory, memory[:, :0]

    def step(self, memory: Tensor, state: Tensor, previous: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, state, weights = self._run(memory, state, previous[:, None], self.places[state.shape[1]], None)
        return logits[:, 0], state, weights[:, :, 0].mean(dim=1)

    def forced(self, features: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        steps = previous.shape[1]
        future = torch.full((steps, steps), -math.inf, device=features.device).triu(1)
        logits, _, weights = self._run(*self.begin(features), previous, self.places[:steps], future)
        return logits, weights.mean(dim=1)

    def _run(
        self, memory: Tensor, state: Tensor, previous: Tensor, places: Tensor, mask: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        # The start of a text embeds to zero.
        embedded = functional.embedding(previous, self.classifier.weight) * (previous != 0)[:, :, None]
        text, caches = self.dropout(embedded * math.sqrt(self._feature_size) + places), []
        for number, layer in enumerate(self._layers):
            part = slice(number * self._cached_size, (number + 1) * self._cached_size)
            text, cache, weights = layer(text, memory[:, :, part], state[:, :, part], mask)
            caches.append(cache)
        return self.classifier(self.norm(text)), torch.cat(caches, dim=2), weights


class _AdaptivePlaces(nn.Module):
    """Adds each cell's row and column, as strongly as the image's mean features call for."""

    rows: Tensor
    columns: Tensor

    def __init__(self, size: int, rows: int, columns: int, dropout: float) -> None:
        super().__init__()
        self._size = size
        self.gates = nn.Sequential(
            nn.Linear(size, size // 2), nn.ReLU(), nn.Dropout(dropout), nn.Linear(size // 2, 2 * size), nn.Sigmoid()
        )
        self.dropout = nn.Dropout(dropout)
        self.register_buffer("rows", _sinusoids(rows, size)[:, None], persistent=False)
        self.register_buffer("columns", _sinusoids(columns, size)[None], persistent=False)

    def forward(self, grid: Tensor) -> Tensor:
        down, across = torch.split(self.gates(grid.mean(dim=(1, 2), keepdim=True)), self._size, dim=3)
        return self.dropout(grid + down * self.rows + across * self.columns)


class _LocalityAwareLayer(nn.Module):
    def __init__(self, size: int, filter_size: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(size, _NORM_EPSILON)
        self.attention = _Attention(size, heads, dropout)
        self.local_norm = nn.LayerNorm(size, _NORM_EPSILON)
        self.local = nn.Sequential(
            convolution(size, filter_size, kernel=1),
            nn.Conv2d(filter_size, filter_size, 3, padding=1, groups=filter_size, bias=False),
            nn.BatchNorm2d(filter_size),
            nn.ReLU(True),
            convolution(filter_size, size, kernel=1),
        )

    def forward(self, grid: Tensor) -> Tensor:
        """(batch, rows, columns, size)."""
        cells = self.attention_norm(grid).flatten(1, 2)
        grid = grid + self.attention(cells, self.attention.key_value(cells))[0].reshape_as(grid)
        return grid + self.local(self.local_norm(grid).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class SatrnEncoder(Encoder):
    traits = Traits(TransformerHead, "grey", heights=(32, 48), batch_columns=2048, learning_rate=3e-4, most_at_once=32)

    def __init__(
        self,
        *,
        colours: int,
        height: int,
        width: int,
        hidden_size: int = 512,
        filter_size: int = 2048,
        encoder_layers: int = 12,
        attention_heads: int = 8,
        dropout: float = 0.1,
        even_contrast: bool = False,
    ) -> None:
        super().__init__()
        self._even_contrast = even_contrast
        self.feature_size = hidden_size
        self.stem = nn.Sequential(
            convolution(colours, hidden_size // 2),
            nn.MaxPool2d(2),
            convolution(hidden_size // 2, hidden_size),
            nn.MaxPool2d(2),
        )
        self._grid = map_shape(self.stem, colours, height, width)[1:]
        self.across = column_centres(*self._grid)
        self.layers = nn.Sequential(
            *(_LocalityAwareLayer(hidden_size, filter_size, attention_heads, dropout) for _ in range(encoder_layers))
        )
        self.places = _AdaptivePlaces(hidden_size, *self._grid, dropout)
        self.norm = nn.LayerNorm(hidden_size, _NORM_EPSILON)
        _initialise(self)

    def stages(self) -> list[nn.Module]:
        return [self.stem, self.places, *self.layers, self.norm]

    def forward(self, crops: Tensor) -> Tensor:
        pixels = standardise(crops) if self._even_contrast else planes(crops) / 255 - 0.5
        grid = self.places(self.stem(pixels).permute(0, 2, 3, 1))
        return self.norm(self.layers(grid)).flatten(1, 2)

    def as_map(self, attention: Tensor) -> Tensor:
        return attention.reshape(-1, *self._grid)
