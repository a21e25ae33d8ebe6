"""Starting a wider and deeper recogniser from a smaller one, so that it reads as that does from its first step."""

from itertools import groupby

import torch
from torch import Tensor, nn

from glyphsmith.training.nets.mini import MiniEncoder
from glyphsmith.training.nets.network import Network
from glyphsmith.training.nets.parts import Residual

# The first half of the features is the forward LSTM's, and the second the backward one's.
_HALVES, _GATES, _CANDIDATE_GATE = 2, 4, 2
# A new block adds next to nothing. At 0, its ReLU would pass no gradient.
_FIRST_GAIN = 0.03


@torch.no_grad()
def grow(small: Network, large: Network) -> None:
    """Both have one alphabet. The new units start at random, and no old one listens to them yet."""
    old, new = small.encoder, large.encoder
    assert isinstance(old, MiniEncoder)
    assert isinstance(new, MiniEncoder)
    for old_blocks, new_blocks in zip(_runs_of(old), _runs_of(new), strict=True):
        for old_block, new_block in zip(old_blocks, new_blocks, strict=False):
            _copy(old_block, new_block)
        for block in new_blocks[len(old_blocks) :]:
            block.get_parameter("branch.1.weight").fill_(_FIRST_GAIN)
    _copy(old.widen, new.widen, outputs=_HALVES)
    _copy(old.looks, new.looks, inputs=_HALVES)
    _copy(old.lower_context, new.lower_context, _HALVES, _HALVES)
    _copy(small.head, large.head, inputs=_HALVES)
    for number, layer in enumerate(new.context):
        for name, weight in layer.named_parameters():
            if number < len(old.context):
                _place(old.context[number].get_parameter(name), weight, _GATES, _HALVES if "_ih" in name else 1)
            else:
                weight.chunk(_GATES)[_CANDIDATE_GATE].zero_()


def _runs_of(encoder: MiniEncoder) -> list[list[nn.Module]]:
    return [list(run) for _, run in groupby(encoder.convolutions, lambda block: isinstance(block, Residual))]


def _copy(old: nn.Module, new: nn.Module, outputs: int = 1, inputs: int = 1) -> None:
    weights = new.state_dict()
    for name, weight in old.state_dict().items():
        if weight.ndim:
            _place(weight, weights[name], outputs, inputs)


def _place(old: Tensor, new: Tensor, outputs: int, inputs: int) -> None:
    """The outputs and the inputs come in so many groups, and the old ones lead each group."""
    old, new = torch.unflatten(old, 0, (outputs, -1)), torch.unflatten(new, 0, (outputs, -1))[:, : len(old) // outputs]
    if old.ndim > 2:
        old = torch.unflatten(old, 2, (inputs, -1))
        new = torch.unflatten(new.zero_(), 2, (inputs, -1))[:, :, :, : old.shape[3]]
    new.copy_(old)
