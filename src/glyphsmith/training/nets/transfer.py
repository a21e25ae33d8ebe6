"""Starting a network from a base. Output rows carry over by character or class name, never by position."""

import unicodedata
from dataclasses import dataclass

import torch
from torch import Tensor

from glyphsmith.core.messages import RefusedError
from glyphsmith.training.nets.network import Network
from glyphsmith.training.nets.trainable import Weights

# A new character starts this far (in logits) below the row that it copies, so it changes no reading until trained.
_HEAD_START = 2.0
# The weights that have a row, or a column, for each symbol.
_ROWS, _COLUMNS = ("head.classifier.weight", "head.classifier.bias"), "head.from_symbol.weight"
_MOST_NAMED = 5


@dataclass(frozen=True)
class Transfer:
    """The symbols that were kept, added and dropped, if the output layer was taken; and the weights that were not."""

    kept: list[str]
    added: list[str]
    dropped: list[str]
    taken: int
    left_new: list[str]
    unused: list[str]


@torch.no_grad()
def transfer(base: Network, network: Network, part: str = "whole") -> Transfer:
    """`part` is `whole`, `backbone`, or `matching` for whatever has the same name and shape."""
    fresh, offered = network.recogniser_weights(), _by_symbol(base, network)
    wanted = _backbone(network) if part == "backbone" else list(fresh)
    fitting = {name: offered[name] for name in wanted if name in offered and offered[name].shape == fresh[name].shape}
    unused = [name for name in base.recogniser_weights() if name not in fitting]
    misfits = [name for name in wanted if name not in fitting] or (unused if part == "whole" else [])
    if not fitting or (misfits and part != "matching"):
        raise RefusedError(
            f"The base ({base.spec.architecture.name}) does not fit this network ({network.spec.architecture.name}): "
            f"{len(misfits):,} of its weights differ in name or shape, such as {', '.join(misfits[:_MOST_NAMED])}. "
            "Leave --recipe, `height` and the network's settings unset to keep the base's own"
            + (", or take what fits with --set warm_start=matching." if fitting else ".")
        )
    network.load_weights(network.weights() | fitting)
    old, new = (model.spec.alphabet if _ROWS[0] in fitting else () for model in (base, network))
    known, needed = set(old), set(new)
    return Transfer(
        kept=[symbol for symbol in new if symbol in known],
        added=[symbol for symbol in new if symbol not in known],
        dropped=[symbol for symbol in old if symbol not in needed],
        taken=len(fitting),
        left_new=[name for name in fresh if name not in fitting],
        unused=unused,
    )


def _backbone(network: Network) -> list[str]:
    stages = network.encoder.stages()
    prefixes = tuple(f"{name}." for name, module in network.named_modules() if module in stages)
    return [name for name in network.weights() if name.startswith(prefixes)]


def _by_symbol(base: Network, network: Network) -> Weights:
    """The base's weights, with those that depend on its alphabet rearranged for the network's."""
    weights, fresh = base.weights(), network.weights()
    tables = {name: weights.pop(name) for name in (*_ROWS, _COLUMNS) if name in weights}
    if type(base.head) is not type(network.head):
        return weights
    rows = {symbol: row for row, symbol in enumerate(base.head.symbols)}
    for name, table in tables.items():
        source, target = (table.T, fresh[name].T) if name == _COLUMNS else (table, fresh[name])
        if source.shape[1:] == target.shape[1:]:
            mean = source.mean(dim=0)
            pairs = zip(network.head.symbols, target, strict=True)
            filled = torch.stack([_row(symbol, rows, source, mean, row) for symbol, row in pairs])
            weights[name] = filled.T if name == _COLUMNS else filled
    return weights


def _row(symbol: str | None, rows: dict[str | None, int], source: Tensor, mean: Tensor, fresh: Tensor) -> Tensor:
    is_bias = source.ndim == 1
    if symbol in rows:
        return source[rows[symbol]]
    if symbol and len(symbol) == 1 and (plain := unicodedata.normalize("NFKD", symbol)[0]) in rows:
        return source[rows[plain]] - _HEAD_START * is_bias
    # The mean of all rows can never beat the best of them. The small random part tells new symbols apart.
    return mean if is_bias else mean + 0.1 * fresh
