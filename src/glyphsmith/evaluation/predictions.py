"""Each labelled sample with what a model reads in it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from glyphsmith.core.errors import ImageError
from glyphsmith.core.results import Reading
from glyphsmith.data.sample import Problem, Sample
from glyphsmith.data.splitting import Split
from glyphsmith.data.whole_images import WholeImage
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import ModelSpec, Shapes
from glyphsmith.reading.reader import Reader
from glyphsmith.reading.shapes import measure_shapes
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
    return measure_shapes([(item.width, item.height, spec.count_symbols(item.sample.label)) for item in split.measured])


def read_samples(
    model: ModelFile, samples: Sequence[Sample | WholeImage], characters: bool = False
) -> Iterator[Reading]:
    """A reading for each crop, or for each whole image, in order, streaming the images."""
    whole = bool(samples) and isinstance(samples[0], WholeImage)
    return Reader(model, whole=whole).read_many(map(_content, samples), characters=characters)


def _content(sample: Sample | WholeImage) -> bytes | Pixels | ImageError:
    try:
        # A file's bytes do not say which of its pages is meant.
        return sample.load() if isinstance(sample, WholeImage) and sample.page_number else sample.image.read()
    except ImageError as error:
        return error


def predict(
    model: ModelFile, data: str, rows: Sequence[Sample | Problem], protocol: Protocol
) -> tuple[list[Prediction], list[Problem]]:
    readings = read_samples(model, [row for row in rows if isinstance(row, Sample)])
    predicted, problems = [], []
    for row in rows:
        if isinstance(row, Problem):
            problems.append(row)
            predicted.append(Prediction(data, row.file, row.label, None, None, False, str(row)))
        elif (reading := next(readings)).error:
            problems.append(row.problem(reading.error))
            predicted.append(Prediction(data, row.name, row.label, None, None, False, reading.error))
        else:
            right = compare(row.label, reading.text, protocol).right
            predicted.append(
                Prediction(data, row.name, row.label, reading.text, reading.confidence, right, None, reading.hint)
            )
    return predicted, problems
