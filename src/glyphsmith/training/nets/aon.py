"""AON. Its encoder reads in four directions, with a clue to which holds the text. Its decoder is an attending GRU."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.nets.heads import RecurrentHead
from glyphsmith.training.nets.parts import Encoder, Traits, column_centres, map_shape, planes, scaled, standardise

# The features pass a tanh, and are too small to give a sure answer as they are.
_SPOTTING_GAIN = 3
_TOWER_PADDINGS = ((1, 0), (0, 1), (1, 0), (0, 0), (0, 0))
_FIRST_CLUE = 3.0


class AttentionGruHead(RecurrentHead):
    def __init__(
        self,
        feature_size: int,
        spec: ModelSpec,
        *,
        hidden_size: int = 512,
        label_smoothing: float = 0,
        spotting: bool = False,
    ) -> None:
        super().__init__(feature_size, spec, label_smoothing, spotting)
        self.state_size = hidden_size
        # From a state of zeros, the first step could only look everywhere at once.
        self.first_state = nn.Parameter(torch.randn(hidden_size) / 2)
        self.keys = nn.Linear(feature_size, hidden_size, bias=False)
        self.mix = nn.Linear(hidden_size + feature_size, hidden_size // 2, bias=False)
        # The cell's input layer, in two parts so that only the first depends on the alphabet.
        self.from_symbol = nn.Linear(len(self.symbols), 3 * hidden_size, bias=False)
        self.from_context = nn.Linear(hidden_size // 2, 3 * hidden_size)
        self.gates = nn.Linear(hidden_size, 2 * hidden_size, bias=False)
        self.candidate = nn.Linear(hidden_size, hidden_size, bias=False)
        self.classifier = nn.Linear(hidden_size, len(self.symbols))

    def spotted(self, features: Tensor) -> Tensor:
        # An odd `hidden_size` is one more than the features.
        return super().spotted(functional.pad(_SPOTTING_GAIN * features, (0, self.state_size - self._feature_size)))

    def _first_state(self, features: Tensor) -> Tensor:
        return super()._first_state(features) + self.first_state

    def _keys(self, features: Tensor) -> Tensor:
        return self.keys(features)

    def _advance(
        self, keys: Tensor, features: Tensor, state: Tensor, previous: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        weights = (keys * state[:, None]).sum(dim=2).softmax(dim=1)
        context = self.mix(torch.cat([state, (weights[:, None] @ features)[:, 0]], dim=1))
        inputs = self.from_symbol(self._one_hot(previous)) + self.from_context(context)
        gate_inputs, new_inputs = torch.split(inputs, [2 * self.state_size, self.state_size], dim=1)
        reset, keep = torch.split((gate_inputs + self.gates(state) + 1).sigmoid(), self.state_size, dim=1)
        state = keep * state + (1 - keep) * (new_inputs + self.candidate(reset * state)).tanh()
        return self.classifier(state), state, weights


def _unit(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.BatchNorm2d(outputs))


def _tower(inputs: int, channels: int, rows: int, pool_columns: bool) -> nn.Sequential:
    """Halves the rows five times, or until one is left, and keeps about all the columns."""
    stages = []
    for number, (above, beside) in enumerate(_TOWER_PADDINGS):
        tall, above = (2, above) if rows > 1 else (1, 0)
        broad, beside = (2, beside) if pool_columns else (1, 0)
        pool = nn.MaxPool2d((tall, broad), (tall, 1), (above, beside))
        stages.append(nn.Sequential(_unit(channels if number else inputs, channels), pool))
        rows = (rows + 2 * above) // tall
    return nn.Sequential(*stages)


class _Clues(nn.Module):
    def __init__(self, inputs: int, channels: int, side: int, places: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            _unit(inputs, channels), nn.MaxPool2d(2, padding=1), _unit(channels, channels), nn.MaxPool2d(2, padding=1)
        )
        _, rows, columns = map_shape(self.convolutions, inputs, side, side)
        self.to_places = nn.Linear(rows * columns, places)
        self.to_directions = nn.Linear(channels, 4)
        # An even mix of four directions blurs every character, and nothing is learned. So it starts from left to right.
        self.to_directions.bias.data[0] = _FIRST_CLUE

    def forward(self, maps: Tensor) -> Tensor:
        """(batch, places, 4), summing to 1 at each place."""
        places = self.to_places(self.convolutions(maps).flatten(2)).relu()
        # No ReLU comes before the softmax: a direction that it once zeroed would get no gradient again.
        return self.to_directions(places.transpose(1, 2)).softmax(dim=2)


class AonEncoder(Encoder):
    traits = Traits(AttentionGruHead, "rgb", heights=(100,), batch_columns=2048, learning_rate=5e-4)

    def __init__(
        self,
        *,
        colours: int,
        height: int,
        width: int,
        hidden_size: int = 512,
        single_seq: bool = False,
        pool_columns: bool = True,
        channel_scale: float = 1,
        even_contrast: bool = False,
    ) -> None:
        super().__init__()
        self._even_contrast = even_contrast
        if height != width:
            raise ValueError("it turns its input, so height and width must be equal")
        fine, middle, coarse, wide = (scaled(channels, channel_scale) for channels in (64, 128, 256, 512))
        self.base = nn.Sequential(
            _unit(colours, fine),
            nn.MaxPool2d(2),
            _unit(fine, middle),
            nn.MaxPool2d(2, padding=1),
            _unit(middle, coarse),
            _unit(coarse, coarse),
        )
        side = map_shape(self.base, colours, height, width)[1]
        self.tower = _tower(coarse, wide, side, pool_columns)
        places = map_shape(self.tower, coarse, side, side)[2]
        self.feature_size, self.across = hidden_size // 2 * 2, column_centres(1, places)
        self.lstms = nn.ModuleList(
            nn.LSTM(wide, hidden_size // 2, batch_first=True, bidirectional=True) for _ in range(1 if single_seq else 2)
        )
        self.clues = None if single_seq else _Clues(coarse, wide, side, places)

    def stages(self) -> list[nn.Module]:
        return [self.base, *self.tower]

    def forward(self, crops: Tensor) -> Tensor:
        maps = self.base(standardise(crops) if self._even_contrast else planes(crops) / 128 - 1)
        if self.clues is None:
            return self._in_context(0, self._columns(maps))
        # In one batch, so that batch norm has the same statistics for both ways, as it will when reading.
        both = self._columns(torch.cat([maps, maps.flip(3).transpose(2, 3)]))
        across = self._in_context(0, both[: maps.shape[0]])
        down = self._in_context(1, both[maps.shape[0] :])
        directions = torch.stack([across, across.flip(1), down, down.flip(1)], dim=3)
        return torch.tanh((directions * self.clues(maps)[:, :, None]).sum(dim=3))

    def _columns(self, maps: Tensor) -> Tensor:
        return self.tower(maps).mean(dim=2).transpose(1, 2)

    def _in_context(self, way: int, columns: Tensor) -> Tensor:
        with torch.autocast(columns.device.type, enabled=False):
            return self.lstms[way](columns.float())[0]
