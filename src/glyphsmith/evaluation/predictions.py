"""Each labelled sample with what a model reads in it, and files of these."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from glyphsmith.core.errors import ImageError
from glyphsmith.core.results import PLAIN, Reading, Wishes
from glyphsmith.data.sample import Problem, Sample
from glyphsmith.data.splitting import Split
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.output.spreadsheet import csv_line
from glyphsmith.reading.model import Model
from glyphsmith.reading.shapes import Shapes
from glyphsmith.reading.streaming import read_stream
from glyphsmith.text.metrics import Protocol, compare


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


_COLUMNS = [field.name for field in fields(Prediction) if field.name != "hint"]


def shapes_of(split: Split, spec: ModelSpec) -> Shapes:
    is_text = spec.output != "class"
    return Shapes.of([(item.width, item.height, len(item.sample.label) if is_text else 1) for item in split.measured])


def read_samples(model: Model, samples: Iterable[Sample], wishes: Wishes = PLAIN) -> Iterator[Reading]:
    """A reading for each sample, in order, streaming the images."""
    return read_stream(model, map(_content, samples), None, wishes)


def _content(sample: Sample) -> bytes | ImageError:
    try:
        return sample.image.read()
    except ImageError as error:
        return error


def predict(
    model: Model, data: str, rows: Sequence[Sample | Problem], protocol: Protocol
) -> tuple[list[Prediction], list[Problem]]:
    readings = read_samples(model, (row for row in rows if isinstance(row, Sample)))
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


def predictions_text(path: Path, predicted: Sequence[Prediction]) -> str:
    """In the format that `path` calls for."""
    rows = ({key: getattr(row, key) for key in _COLUMNS} for row in predicted)
    if path.suffix.lower() == ".csv":
        # The byte order mark is how a spreadsheet learns that the file is UTF-8.
        return "\ufeff" + csv_line(_COLUMNS) + "".join(csv_line(row.values()) for row in rows)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
