"""Each labelled sample with what a model reads in it, and files of these."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from glyphsmith.data.sample import Problem, Sample
from glyphsmith.errors import ImageError
from glyphsmith.files import write_whole
from glyphsmith.reading.model import Model
from glyphsmith.reading.result import PLAIN, Reading, Wishes
from glyphsmith.reading.streaming import read_stream
from glyphsmith.reports.spreadsheet import csv_line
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
            predicted.append(Prediction(data, row.name, row.label, reading.text, reading.confidence, right, None))
    return predicted, problems


def write_predictions(path: Path, predicted: Sequence[Prediction]) -> None:
    if path.suffix.lower() == ".csv":
        # The byte order mark is how a spreadsheet learns that the file is UTF-8.
        header = "\ufeff" + csv_line(field.name for field in fields(Prediction))
        write_whole(path, header + "".join(csv_line(vars(row).values()) for row in predicted))
    else:
        write_whole(path, "".join(json.dumps(vars(row), ensure_ascii=False) + "\n" for row in predicted))
