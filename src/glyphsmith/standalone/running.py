"""Reading with a standalone graph, as a program in any language would."""

from pathlib import Path

import numpy as np

from glyphsmith.document.page import Region
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import STANDALONE_INPUT, STANDALONE_OUTPUTS, open_session


class StandaloneReader:
    def __init__(self, content: bytes, path: Path, threads: int = 1) -> None:
        """`path` is only for error messages."""
        self._session = open_session(content, path, threads)

    def read(self, image: Pixels) -> list[Region]:
        """Of grey or RGB."""
        rgb = np.ascontiguousarray(np.broadcast_to(image, (*image.shape[:2], 3)))
        outputs = (output.tolist() for output in self._session.run(STANDALONE_OUTPUTS, {STANDALONE_INPUT: rgb}))
        return [
            Region("".join(chr(code) for code in codes if code), confidence, tuple(map(tuple, points)))
            for codes, confidence, points in zip(*outputs, strict=True)
        ]
