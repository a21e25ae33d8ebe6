"""Running a standalone graph, and checking that it reads as `Reader` does."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glyphsmith.core.messages import RefusedError, count, log
from glyphsmith.document.page import Page, Region
from glyphsmith.document.reasons import SURE
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import STANDALONE_INPUT, STANDALONE_OUTPUTS, open_session
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.text.alphabet import normalise
from glyphsmith.text.metrics import compare, score

# Rounding tips a doubtful character now and then, which among a few validation images would be a large share.
_TIPPED_WORDS = 1


class StandaloneReader:
    """It uses the graph as a program in any language would."""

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


@dataclass(frozen=True)
class GraphCheck:
    """`model` is the `stored` one without what the user has agreed to leave out. `max_loss` is in percent."""

    model: ModelFile
    stored: ModelFile
    whole: bool
    pages: Sequence[Page]
    max_loss: float

    def run(self, content: bytes, path: Path) -> None:
        """Logs its findings, and refuses a graph whose words, in their order, are not those of `read`."""
        if not self.pages:
            log.warning("The graph was not checked, since there are no labelled images for it. Give some with --data.")
            return
        graph, readings = StandaloneReader(content, path, self.model.threads), self._read_by(self.model)
        texts = [normalise("\n".join(region.text for region in graph.read(own.load()))) for own in self.pages]
        self._refuse_if_unlike(readings, texts, path)
        same = sum(text == reading.text for text, reading in zip(texts, readings, strict=True))
        log.info("The graph reads %s of %s as Glyphsmith does.", f"{same:,}", count(len(texts), "validation image"))
        if self.stored.spec != self.model.spec:
            log.info("What was left out of it %s", self._change(self._read_by(self.stored), texts))

    def _read_by(self, model: ModelFile) -> list[Page]:
        return list(Pipeline.of(model, self.whole).run(self.pages))

    def _refuse_if_unlike(self, readings: list[Page], texts: list[str], path: Path) -> None:
        rows = [(compare(reading.text, text), reading) for reading, text in zip(readings, texts, strict=True)]
        words, other = max(1, sum(row.words for row, _ in rows)), sum(row.word_errors for row, _ in rows)
        tipped = min(_TIPPED_WORDS, sum(row.word_errors for row, reading in rows if reading.confidence < SURE))
        if (loss := 100 * (other - tipped) / words) <= self.max_loss:
            return
        lacks = {"takes every line for straight": self.whole, "has no beam search": self.model.spec.beam_width > 1}
        cause = " and ".join(["It rounds differently", *(lack for lack, applies in lacks.items() if applies)])
        raise RefusedError(
            f"The standalone graph disagrees with `read` on {other:,} of {count(words, 'word')}, so {path} was not "
            f"written. That {self._change(readings, texts)} {cause}. "
            f"Use the model through `glyphsmith serve`, or accept the difference with --max-loss {loss + 0.1:.1f}."
        )

    def _change(self, before: list[Page], after: list[str]) -> str:
        labels, protocol = [page.text for page in self.pages], self.model.spec.protocol()
        old, new = (score(zip(labels, side, strict=True), protocol) for side in ([own.text for own in before], after))
        return (
            f"takes the CER from {old.cer:.2%} to {new.cer:.2%}, "
            f"and exact match from {old.accuracy:.1%} to {new.accuracy:.1%}."
        )
