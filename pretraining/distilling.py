"""Learning from a larger recogniser's frames, which tell more than a label does: where each character lies, and what
else it looks like.
"""

import zlib
from collections import OrderedDict

import torch
from torch import Tensor

from glyphsmith.training.nets.network import Network
from glyphsmith.training.nets.winograd import QuickConvolution

# A frame's other symbols have next to no probability.
_SYMBOLS = 6


class Teacher:
    """It has the student's alphabet and frames. On a CPU, it remembers what it said of the latest batches."""

    def __init__(self, network: Network, remembered: int) -> None:
        self._network, self._remembered = network.eval().to(memory_format=torch.channels_last), remembered  # type: ignore[call-overload]
        self._said = OrderedDict[int, tuple[Tensor, Tensor]]()
        for layer in network.modules():
            if isinstance(layer, QuickConvolution):
                layer.train()

    def loss(self, crops: Tensor, log_probs: Tensor) -> Tensor:
        """Of the student's `log_probs`, summed over all the frames."""
        if not crops.is_cpu:
            shares, symbols = self._likeliest(crops)
        elif (key := zlib.crc32(crops.numpy().data)) in self._said:
            shares, symbols = self._said[key]
        else:
            shares, symbols = self._said[key] = self._likeliest(crops)
            if len(self._said) > self._remembered:
                self._said.popitem(last=False)
        return -(shares * log_probs.gather(2, symbols.long())).sum()

    @torch.no_grad()
    def _likeliest(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        best = self._network.to(crops.device)(crops).topk(_SYMBOLS, dim=2)
        return best.values.softmax(dim=2), best.indices.short()
