"""Each labelled sample with what a model reads in it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from glyphsmith.core.errors import ImageError
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page, Problem
from glyphsmith.document.reading import Reading
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import ModelSpec, Shapes
from glyphsmith.pipeline.reader import Reader
from glyphsmith.pipeline.shapes import measure_shapes
from glyphsmith.text.metrics import Protocol, Scores, compare, score


@dataclass(frozen=True)
class Prediction:
    """A row of the predictions file. `text` is None, and `error` is set, for a row that could not be read."""

    data: str
    file: str
    label: str
    text: str | None
    confidence: float | None
    right: bool
    error: str | None
    # Not in the file.
    hint: str | None = None


def score_predictions(predicted: Iterable[Prediction], protocol: Protocol) -> Scores:
    return score(((row.label, row.text) for row in predicted), protocol)


def shapes_of(split: Split, spec: ModelSpec) -> Shapes:
    return measure_shapes([(item.width, item.height, spec.count_symbols(item.text)) for item in split.measured])


def read_samples(
    model: ModelFile, samples: Sequence[Page], characters: bool = False, whole: bool = False
) -> Iterator[Reading]:
    """A reading for each crop, or for each whole image, in order, streaming the images."""
    return Reader(model, whole=whole).read_many(map(_content, samples), characters=characters)


def _content(sample: Page) -> bytes | Pixels | ImageError:
    try:
        # A file's bytes do not say which of its pages is meant.
        return sample.load() if sample.number else sample.image.read()
    except ImageError as error:
        return error


def predict(
    model: ModelFile, data: str, rows: Sequence[Page | Problem], protocol: Protocol
) -> tuple[list[Prediction], list[Problem]]:
    readings = read_samples(model, [row for row in rows if isinstance(row, Page)])
    predicted, problems = [], []
    for row in rows:
        if isinstance(row, Problem):
            problems.append(row)
            predicted.append(Prediction(data, row.file, row.label, None, None, False, str(row)))
        elif (reading := next(readings)).error:
            problems.append(row.problem(reading.error))
            predicted.append(Prediction(data, row.name, row.text, None, None, False, reading.error))
        else:
            right = compare(row.text, reading.text, protocol).right
            predicted.append(
                Prediction(data, row.name, row.text, reading.text, reading.confidence, right, None, reading.hint)
            )
    return predicted, problems
