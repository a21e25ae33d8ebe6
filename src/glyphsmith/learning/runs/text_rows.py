"""Leaving the second row of text out of a model that has no use for it, so that it reads faster."""

import math
from contextlib import suppress

import numpy as np

from glyphsmith.core.errors import ImageError
from glyphsmith.core.messages import log
from glyphsmith.data.splitting import Split
from glyphsmith.learning.tasks.recognise.batches import Crops
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.reading.decoding import batches_of_equal_shape

# Fewer crops do not show that the next one will have one row too.
_FEWEST_CROPS = 100
# About 2,000 plates or 400 lines, which take some seconds.
_MOST_COLUMNS = 250_000


def rows_needed(model: ModelFile, split: Split) -> int:
    """One, if the model reads nothing in the other rows of the run's crops."""
    rows, crops = model.spec.text_rows, Crops([*split.measured, *split.valid], model.spec.preprocessing)
    if rows == 1 or len(crops) < _FEWEST_CROPS:
        return rows
    chosen = []
    for index in range(0, len(crops), math.ceil(crops.widths.sum() / _MOST_COLUMNS)):
        # A file that has gone since the run began must not cost it its model.
        with suppress(ImageError):
            chosen.append(crops.load(index))
    for _, batch in batches_of_equal_shape(chosen):
        _, *lower = np.split(model.graph.log_probs(batch), rows, axis=1)
        if np.argmax(lower, axis=-1).any():
            return rows
    log.info("The crops have one row of text, so the model reads only one. For two, set `text_rows` to 2.")
    return 1
