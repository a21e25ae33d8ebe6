"""The CRNN's recurrent parts. Each takes (batch, frames, size) and gives twice its hidden size."""

import torch
from torch import Tensor, nn

# Enough to reach across the frames of the widest input.
_DOUBLINGS = 13


def _running_cells(keep: Tensor, new: Tensor) -> Tensor:
    """cell[t] = keep[t] * cell[t - 1] + new[t], for all frames at once.

    Each round doubles how far back a frame has looked. A fixed number of rounds exports for any width,
    which a loop over the frames would not.
    """
    for distance in (1 << power for power in range(_DOUBLINGS)):
        if not torch.onnx.is_in_onnx_export() and distance >= new.shape[1]:
            break
        nothing = torch.zeros_like(new[:, :distance])
        new = new + keep * torch.cat([nothing, new[:, :-distance]], dim=1)
        keep = keep * torch.cat([nothing, keep[:, :-distance]], dim=1)
    return new


class Sru(nn.Module):
    def __init__(self, inputs: int, size: int, has_highway: bool) -> None:
        super().__init__()
        self._size = size
        self.projection = nn.Linear(inputs, (4 if has_highway else 3) * size, bias=False)
        self.keep_bias, self.reset_bias = nn.Parameter(torch.zeros(size)), nn.Parameter(torch.zeros(size))

    def forward(self, frames: Tensor) -> Tensor:
        new, keep, reset, *highway = torch.split(self.projection(frames), self._size, dim=2)
        keep, reset = (keep + self.keep_bias).sigmoid(), (reset + self.reset_bias).sigmoid()
        hidden = reset * _running_cells(keep, (1 - keep) * new).tanh()
        return hidden + (1 - reset) * highway[0] if highway else hidden


class _TwoWaySru(nn.Module):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.forwards, self.backwards = Sru(inputs, size, has_highway=True), Sru(inputs, size, has_highway=True)

    def forward(self, frames: Tensor) -> Tensor:
        return torch.cat([self.forwards(frames), self.backwards(frames.flip(1)).flip(1)], dim=2)


class _Outputs(nn.Module):
    """One of torch's recurrent layers, without its last state."""

    def __init__(self, layer: nn.RNNBase) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, frames: Tensor) -> Tensor:
        return self.layer(frames)[0]


def _layer(kind: str, inputs: int, hidden: int) -> nn.Module:
    match kind:
        case "blstm":
            return _Outputs(nn.LSTM(inputs, hidden, batch_first=True, bidirectional=True))
        case "lstm":
            return nn.Sequential(_Outputs(nn.LSTM(inputs, 2 * hidden, batch_first=True)), nn.Dropout(0.2))
        case "gru":
            return _Outputs(nn.GRU(inputs, 2 * hidden, batch_first=True))
        case "sru":
            return Sru(inputs, 2 * hidden, has_highway=False)
        case "bsru":
            return _TwoWaySru(inputs, hidden)
    raise ValueError(f"there is no rnn {kind}")


def recurrent_part(kind: str, inputs: int, hidden: int, narrows: bool) -> nn.Sequential:
    """Two layers, or one GRU. With `narrows`, a linear layer between them halves the size."""
    if kind == "gru":
        return nn.Sequential(_layer(kind, inputs, hidden))
    between = nn.Linear(2 * hidden, hidden) if narrows else nn.Identity()
    return nn.Sequential(_layer(kind, inputs, hidden), between, _layer(kind, hidden if narrows else 2 * hidden, hidden))
