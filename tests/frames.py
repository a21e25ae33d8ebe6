"""A CTC decoder and frames for it, with no network."""

import numpy as np

from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.modelfile.spec import Architecture, ModelSpec
from glyphsmith.pipeline.decoding import CtcDecoder
from glyphsmith.pipeline.decoding.constraints import constraint_from


def decoder(alphabet, allow=None, pattern=None, lexicon=None, check=None, direction="ltr", **fields):
    spec = ModelSpec(
        architecture=Architecture(name="compact"),
        output="ctc",
        alphabet=tuple(alphabet),
        direction=direction,
        preprocessing=Preprocessing(colour="grey", height=32, stretch=1, min_width=8, max_width=999),
        constraint=constraint_from(allow, pattern, lexicon, check),
        **fields,
    )
    return CtcDecoder(spec)


def frames(alphabet, *places):
    """A frame for each place, which is a character or their probabilities, with a blank frame after each."""
    rows = []
    for place in places:
        for shares in ({place: 1} if isinstance(place, str) else place, {"": 1}):
            rows.append([shares.get(symbol, 1e-7) for symbol in ("", *alphabet)])
    return np.log(rows / np.sum(rows, axis=1, keepdims=True), dtype=np.float32)[None]
