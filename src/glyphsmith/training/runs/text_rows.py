"""Leaving the second row of text out of a model that has no use for it, so that it reads faster."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from glyphsmith.core.errors import ImageError
from glyphsmith.core.messages import log
from glyphsmith.data.splitting import Split
from glyphsmith.formats.image_paths import ImageFile
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.decoding import batches_of_equal_shape
from glyphsmith.training.tasks.recognition.crops import Crops

# Fewer crops do not show that the next one will have one row too.
_FEWEST_CROPS = 100
# About 16,000 plates or 3,000 lines, which take some seconds.
_MOST_COLUMNS = 2_000_000
_AT_ONCE = 256


def rows_needed(model: ModelFile, split: Split) -> int:
    """One, if the model reads nothing in the other rows of any of the run's crops. A sample would miss a rare one."""
    rows, labelled = model.spec.text_rows, [*split.train_crops, *split.valid_crops]
    unlabelled = [] if split.whole else split.unlabelled.files
    if rows == 1 or len(labelled) < _FEWEST_CROPS:
        return rows
    usual_width = Crops(split.measured, model.spec.preprocessing).widths.mean()
    if usual_width * (len(labelled) + len(unlabelled)) > _MOST_COLUMNS:
        log.info("The crops are too many to check for a second row of text. If none has one, set `text_rows` to 1.")
        return rows

    def each_crop() -> Iterator[Pixels]:
        for image in [*(item.image for item in labelled), *map(ImageFile, unlabelled)]:
            # A file that has gone since the run began must not cost it its model.
            with suppress(ImageError):
                yield model.spec.preprocessing.apply(load_grey_or_rgb(image.read()))

    crops = each_crop()
    while some := list(islice(crops, _AT_ONCE)):
        for _, batch in batches_of_equal_shape(some):
            _, *lower = np.split(model.graph().log_probs(batch), rows, axis=1)
            if np.argmax(lower, axis=-1).any():
                return rows
    log.info("The crops have one row of text, so the model reads only one. For two, set `text_rows` to 2.")
    return 1
