"""SATRN's attention, and its Transformer decoder, whose state caches the keys and values of the symbols so far."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.nets.steps import StepsHead

NORM_EPSILON = 1e-6


def sinusoids(places: int, size: int) -> Tensor:
    """(places, size): all the sines, then all the cosines."""
    frequencies = 10_000 ** -torch.linspace(0, 1, size // 2)
    angles = torch.arange(places)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def initialise(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.xavier_uniform_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


class Attention(nn.Module):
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
        self.norms = nn.ModuleList(nn.LayerNorm(size, NORM_EPSILON) for _ in range(3))
        self.to_text = Attention(size, heads, dropout)
        self.to_image = Attention(size, heads, dropout)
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
        self.norm = nn.LayerNorm(feature_size, NORM_EPSILON)
        initialise(self)
        # Its rows are the symbols' embeddings too.
        self.classifier = nn.Linear(feature_size, len(self.symbols), bias=False)
        nn.init.normal_(self.classifier.weight, std=feature_size**-0.5)
        self.register_buffer("places", sinusoids(spec.max_length + 1, feature_size), persistent=False)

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
