"""Keeping an untrained reading in one script. A Latin `o` and a Cyrillic one look alike, but do not compare equal.

Only a Latin word may stand in a line of another script, as names and brands do.
"""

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
# In a line of another script, a word is Latin if that has so many more votes in it. Later words count as one.
_WORD_LEAD, _MOST_WORDS = 0.8, 32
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
        self._space = symbols.index(" ")
        self._members = torch.tensor([[own == group for group in _LOOK_ALIKES] for own in groups]).float()
        self._is_unique = 1 - self._members.sum(dim=1)
        is_of = torch.tensor([[_script_of(symbol) == script for script in _SCRIPTS] for symbol in symbols])
        self._votes = is_of * self._is_unique.clamp(min=_VOTE_OF_LOOK_ALIKE)[:, None]
        self._against = torch.eye(len(_SCRIPTS))[0] - torch.eye(len(_SCRIPTS))
        self._shares = torch.tensor(
            [[_share_of(*pair, script) for pair in zip(symbols, groups, strict=True)] for script in _SCRIPTS]
        )

    def forward(self, crops: Tensor) -> Tensor:  # type: ignore[override]
        probabilities = super().forward(crops).clamp(min=_LEAST_LOG_PROBABILITY).exp()
        votes = probabilities @ self._votes
        script = (votes.sum(dim=1) + torch.tensor([_LATIN_LEAD, 0, 0])).argmax(dim=1)
        numbers = (probabilities[:, :, self._space] > 0.5).float().cumsum(dim=1).clamp(max=_MOST_WORDS - 1)
        words = (numbers[:, :, None] == torch.arange(_MOST_WORDS)).float()
        for_latin = words @ (words.transpose(1, 2) @ (votes @ self._against[script][:, :, None]))
        shares = torch.where(for_latin > _WORD_LEAD, self._shares[0], self._shares[script][:, None, :])
        of_shapes = probabilities * self._is_unique + probabilities @ self._members @ self._members.T
        kept = of_shapes * shares
        return (kept / kept.sum(dim=2, keepdim=True)).log()
