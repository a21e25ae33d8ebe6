"""How much more likely a crop makes a label than chance does, whatever the case, spaces and punctuation of both."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from glyphsmith.modelfile.graph import Floats
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.decoding.alignment import probabilities_of
from glyphsmith.text.direction import to_visual
from glyphsmith.text.transcripts import plain

_LOOK_ALIKE = str.maketrans("oil", "011")
# A reader that has not been trained on these images may be sure of a wrong character, or of none.
_MISREAD, _OVERLOOKED = 0.015, 0.0005
_FEWEST_CHOICES = 10


def bare(text: str) -> str:
    return "".join(filter(str.isalnum, plain(text))).translate(_LOOK_ALIKE)


class Weigher:
    """`labels` show how many characters chance has to choose from."""

    def __init__(self, spec: ModelSpec, labels: Iterable[str]) -> None:
        self._direction = spec.direction
        self._symbols = np.array(["", *map(bare, spec.alphabet)])
        self._choices = max(_FEWEST_CHOICES, len({char for label in labels for char in bare(label)}))

    def as_seen(self, label: str) -> str:
        return bare(to_visual(label, self._direction))

    def evidence(self, label: str, crops: Sequence[Floats]) -> list[float]:
        """In log-odds, from each crop's frames. A character that the reader does not know can be any."""
        text = self.as_seen(label)
        classes = ["", *sorted(set(text))]
        members = (self._symbols[:, None] == np.array(classes)).astype(np.float64)
        is_character = self._symbols != ""
        members[:, ~members.any(axis=0)] = is_character[:, None] / self._choices
        members[is_character] += _MISREAD
        # Frames that are certainly blank make all crops as long.
        frames = np.zeros((len(crops), max(map(len, crops)), len(classes)))
        frames[:, :, 0] = 1
        for row, log_probs in zip(frames, crops, strict=True):
            row[: len(log_probs)] = np.exp(log_probs) @ members + _OVERLOOKED
        log_frames = np.log(frames.clip(1e-30, 1)).astype(np.float32)
        probabilities = probabilities_of(log_frames, [tuple(map(classes.index, text))] * len(crops))
        return [math.log(max(own, 1e-300)) + len(text) * math.log(self._choices) for own in probabilities]
