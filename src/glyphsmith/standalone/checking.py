"""Whether a standalone graph reads as `Reader` does, and what it costs that the graph holds less."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.core.messages import count, log
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.reading.reader import Reader
from glyphsmith.reading.shapes import is_doubted
from glyphsmith.standalone.running import StandaloneReader
from glyphsmith.text.alphabet import normalise
from glyphsmith.text.metrics import score

# Rounding tips a doubtful character now and then, and more often on a page, whose lines the graph takes for straight.
_MOST_OTHER_WORDS, _FEW_WORDS = 0.25, 2
# What a graph cannot hold: fields of the spec, each with its name and its value when it is off.
_LEFT_OUT = {
    "language": ("the language model", None),
    "constraint": ("the stored allow list, pattern or lexicon", None),
    "beam_width": ("the beam search", 1),
}


@dataclass(frozen=True)
class Example:
    load: Callable[[], Pixels]
    label: str


def check_graph(content: bytes, path: Path, model: ModelFile, whole: bool, examples: Sequence[Example]) -> None:
    """Logs its findings, and raises `GlyphsmithError` if the graph is faulty."""
    graph = StandaloneReader(content, path, model.threads)
    plain = model.changed(**{field: off for field, (_, off) in _LEFT_OUT.items()})
    readings = list(Reader(plain, whole=whole).read_many(example.load() for example in examples))
    expected = [reading.text for reading in readings]
    texts = [normalise("\n".join(region.text for region in graph.read(example.load()))) for example in examples]
    _refuse_if_faulty(expected, texts, path)

    def change(before: list[str], after: list[str]) -> str:
        if not examples:
            return ""
        labels = [example.label for example in examples]
        old, new = (score(zip(labels, side, strict=True), model.spec.protocol()) for side in (before, after))
        return (
            f" That takes the CER from {old.cer:.2%} to {new.cer:.2%}, "
            f"and exact match from {old.accuracy:.1%} to {new.accuracy:.1%}."
        )

    if examples:
        same = sum(ours == theirs for ours, theirs in zip(texts, expected, strict=True))
        log.info("The graph reads %s of %s as Glyphsmith does.", f"{same:,}", count(len(examples), "validation image"))
    else:
        log.warning("The graph was not checked, since there are no labelled images for it. Give some with --data.")
    for field, (name, off) in _LEFT_OUT.items():
        if (value := getattr(model.spec, field)) != off:
            reader = Reader(plain.changed(**{field: value}), whole=whole)
            with_it = [reading.text for reading in reader.read_many(example.load() for example in examples)]
            log.warning("The graph cannot hold %s.%s", name, change(with_it, expected))
    if whole:
        log.info("It takes every line for straight, and knows no columns.%s", change(expected, texts))
    else:
        doubted = sum(is_doubted(reading.hint) for reading in readings)
        log.info(
            "It does not lower the confidence for an image that is unlike the training crops.%s",
            f" `read` does so for {doubted:,} of these." if examples else "",
        )


def _refuse_if_faulty(expected: list[str], texts: list[str], path: Path) -> None:
    wanted, given = (
        Counter((number, word) for number, text in enumerate(side) for word in text.split())
        for side in (expected, texts)
    )
    total = max(wanted.total(), given.total())
    if (other := total - (wanted & given).total()) > max(_FEW_WORDS, _MOST_OTHER_WORDS * total):
        raise GlyphsmithError(
            f"The standalone graph disagrees with `read` on {other:,} of {total:,} words, so {path} was not written. "
            "Try another version of onnxruntime, or use the model through `glyphsmith serve`."
        )
