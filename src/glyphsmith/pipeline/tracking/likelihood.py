"""Settling a close vote by all that a CTC network saw in the frames, and not only by each frame's first choice."""

from collections.abc import Sequence

import numpy as np

from glyphsmith.document.page import Region
from glyphsmith.media.loading import Pixels, cut_box
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.decoding import batches_of_equal_shape
from glyphsmith.pipeline.decoding.alignment import probabilities_of
from glyphsmith.pipeline.detection.whole import crop_for
from glyphsmith.text.alphabet import Alphabet
from glyphsmith.text.direction import to_visual

# One frame that shows something else must not rule a text out.
_LEAST_PROBABILITY = 1e-30


class Likelihood:
    def __init__(self, model: ModelFile, whole: bool) -> None:
        self._model, self._whole, self._alphabet = model, whole, Alphabet(model.spec.alphabet)

    def crop_of(self, picture: Pixels, region: Region) -> Pixels:
        """The network's input."""
        shape = self._model.spec.preprocessing
        if self._whole:
            return crop_for(picture, Rectangle.of(region.points), self._model.detector, shape)
        (left, top), _, (right, bottom), _ = ((round(x), round(y)) for x, y in region.points)
        return shape.apply(cut_box(picture, (left, top, right - left, bottom - top)))

    def likeliest(self, texts: Sequence[str], crops: Sequence[Pixels], weights: Sequence[float]) -> str:
        visual = [to_visual(text, self._model.spec.direction) for text in texts]
        # Composing a letter with its accent can give a character that the network has no class for.
        if self._alphabet.missing("".join(visual)):
            return texts[0]
        sequences, scores = [tuple(self._alphabet.encode(text)) for text in visual], np.zeros(len(texts))
        for positions, batch in batches_of_equal_shape(crops):
            for position, log_probs in zip(positions, self._model.graph().log_probs(batch), strict=True):
                probabilities = np.array(probabilities_of(log_probs[None], sequences))
                scores += weights[position] * np.log(probabilities + _LEAST_PROBABILITY)
        return texts[int(scores.argmax())]
