"""Keeping an untrained reading in one script. A Latin `o` and a Cyrillic one look alike, but do not compare equal."""

import unicodedata

import torch
from torch import Tensor

from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.nets.network import Network

_SCRIPTS = ("LATIN", "CYRILLIC", "GREEK")
# Each group is one shape, as a letter of two or three of those scripts.
_LOOK_ALIKES = (  # noqa: SIM905
    "AАΑ BВΒ CС EЕΕ HНΗ IІΙ JЈ KКΚ MМΜ NΝ OОΟ PРΡ SЅ TТΤ XХΧ YУΥ ZΖ ËЁ ÏЇΪ ÓΌ ГΓ ПΠ ФΦ "
    "aа cс eе iі jј oоο pр sѕ vν xх yу ëё ïї óό кκ"
).split()
# In letters that only one script has. Latin leads from the start, and a look-alike counts for little.
_LATIN_LEAD, _VOTE_OF_LOOK_ALIKE = 0.5, 0.1
# What another script's letter keeps, so that a pattern or a lexicon can still ask for it.
_FOREIGN_SHARE = 0.001
# Far smaller probabilities would be subnormal numbers, with which a CPU is slow.
_LEAST_LOG_PROBABILITY = -50


def _script_of(symbol: str) -> str | None:
    return unicodedata.name(symbol).split()[0] if symbol.isalpha() else None


def _share_of(symbol: str, group: str, script: str) -> float:
    """Latin letters occur in texts of every script, unless that has the same shape."""
    written = script if script in map(_script_of, group) else "LATIN"
    return 1 if _script_of(symbol) in (written, None) else _FOREIGN_SHARE


class OneScriptNetwork(Network):
    """Has the plain network's weights, so a run that starts from its file is free to mix scripts as its labels do."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        symbols = ("", *spec.alphabet)
        groups = [next((group for group in _LOOK_ALIKES if symbol in set(group)), symbol) for symbol in symbols]
        self._members = torch.tensor([[own == group for group in _LOOK_ALIKES] for own in groups]).float()
        self._is_unique = 1 - self._members.sum(dim=1)
        is_of = torch.tensor([[_script_of(symbol) == script for script in _SCRIPTS] for symbol in symbols])
        self._votes = is_of * self._is_unique.clamp(min=_VOTE_OF_LOOK_ALIKE)[:, None]
        self._shares = torch.tensor(
            [[_share_of(*pair, script) for pair in zip(symbols, groups, strict=True)] for script in _SCRIPTS]
        )

    def forward(self, crops: Tensor) -> Tensor:  # type: ignore[override]
        probabilities = super().forward(crops).clamp(min=_LEAST_LOG_PROBABILITY).exp()
        script = (probabilities.sum(dim=1) @ self._votes + torch.tensor([_LATIN_LEAD, 0, 0])).argmax(dim=1)
        of_shapes = probabilities * self._is_unique + probabilities @ self._members @ self._members.T
        kept = of_shapes * self._shares[script][:, None, :]
        return (kept / kept.sum(dim=2, keepdim=True)).log()
