"""SATRN's encoder: a shallow stem, then self-attention over the whole two-dimensional grid."""

import torch
from torch import Tensor, nn

from glyphsmith.training.nets.layers import column_centres, convolution, map_shape, planes, standardise
from glyphsmith.training.nets.parts import Encoder, Traits
from glyphsmith.training.nets.transformer import NORM_EPSILON, Attention, TransformerHead, initialise, sinusoids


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
        self.register_buffer("rows", sinusoids(rows, size)[:, None], persistent=False)
        self.register_buffer("columns", sinusoids(columns, size)[None], persistent=False)

    def forward(self, grid: Tensor) -> Tensor:
        down, across = torch.split(self.gates(grid.mean(dim=(1, 2), keepdim=True)), self._size, dim=3)
        return self.dropout(grid + down * self.rows + across * self.columns)


class _LocalityAwareLayer(nn.Module):
    def __init__(self, size: int, filter_size: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(size, NORM_EPSILON)
        self.attention = Attention(size, heads, dropout)
        self.local_norm = nn.LayerNorm(size, NORM_EPSILON)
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
        attended: Tensor = self.attention(cells, self.attention.key_value(cells))[0]
        grid = grid + attended.reshape_as(grid)
        local: Tensor = self.local(self.local_norm(grid).permute(0, 3, 1, 2))
        return grid + local.permute(0, 2, 3, 1)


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
        self.layers = nn.Sequential(
            *(_LocalityAwareLayer(hidden_size, filter_size, attention_heads, dropout) for _ in range(encoder_layers))
        )
        self.places = _AdaptivePlaces(hidden_size, *self._grid, dropout)
        self.norm = nn.LayerNorm(hidden_size, NORM_EPSILON)
        initialise(self)

    def stages(self) -> list[nn.Module]:
        return [self.stem, self.places, *self.layers, self.norm]

    def forward(self, crops: Tensor) -> Tensor:
        pixels = standardise(crops) if self._even_contrast else planes(crops) / 255 - 0.5
        grid = self.places(self.stem(pixels).permute(0, 2, 3, 1))
        return self.norm(self.layers(grid)).flatten(1, 2)

    def across(self) -> Tensor:
        return column_centres(*self._grid)

    def as_map(self, attention: Tensor) -> Tensor:
        return attention.reshape(-1, *self._grid)
