"""Starting a network from a base whose alphabet differs. Output rows carry over by character, never by position."""

import unicodedata
from dataclasses import dataclass

import torch

from glyphsmith.nets.network import Network
from glyphsmith.text.alphabet import Alphabet

# A new character starts this far (in logits) below the row that it copies, so it changes no reading until trained.
_HEAD_START = 2.0


@dataclass(frozen=True)
class AlphabetChange:
    kept: list[str]
    added: list[str]
    dropped: list[str]


def _look_alike(char: str, known: Alphabet) -> int | None:
    """The id of the plain letter under an accented or variant one."""
    return known.ids.get(unicodedata.normalize("NFKD", char)[0])


@torch.no_grad()
def transfer(base: Network, network: Network) -> AlphabetChange:
    old, new = Alphabet(base.spec.alphabet), Alphabet(network.spec.alphabet)
    source, target = base.head.classifier, network.head.classifier
    weight, bias = target.weight.clone(), target.bias.clone()
    weight[0], bias[0] = source.weight[0], source.bias[0]
    # The mean of all rows can never beat the best of them. The small random part tells new characters apart.
    mean_weight, mean_bias = source.weight.mean(dim=0), source.bias.mean()
    for char, row in new.ids.items():
        if char in old.ids:
            weight[row], bias[row] = source.weight[old.ids[char]], source.bias[old.ids[char]]
        elif (similar := _look_alike(char, old)) is not None:
            weight[row], bias[row] = source.weight[similar], source.bias[similar] - _HEAD_START
        else:
            weight[row], bias[row] = mean_weight + 0.1 * weight[row], mean_bias
    network.load_weights({**base.weights(), "head.classifier.weight": weight, "head.classifier.bias": bias})
    return AlphabetChange(
        kept=[char for char in new.characters if char in old.ids],
        added=[char for char in new.characters if char not in old.ids],
        dropped=[char for char in old.characters if char not in new.ids],
    )
