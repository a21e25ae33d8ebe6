"""Each labelled sample with what a model reads in it, and files of these."""

import json
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from glyphsmith.data.sample import Problem, Sample
from glyphsmith.errors import ImageError
from glyphsmith.files import write_whole
from glyphsmith.reading.reader import Reader
from glyphsmith.reading.result import Reading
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


def read_samples(reader: Reader, samples: Iterable[Sample]) -> Iterator[Reading]:
    """A reading for each sample, in order, streaming the images."""
    failures: deque[str | None] = deque()

    def contents() -> Iterator[bytes]:
        for sample in samples:
            try:
                content, failure = sample.image.read(), None
            except ImageError as error:
                content, failure = b"", str(error)
            failures.append(failure)
            yield content

    for reading in reader.read_many(contents()):
        failure = failures.popleft()
        yield Reading("", 0.0, failure) if failure else reading


def predict(
    reader: Reader, data: str, rows: Sequence[Sample | Problem], protocol: Protocol
) -> tuple[list[Prediction], list[Problem]]:
    readings = read_samples(reader, (row for row in rows if isinstance(row, Sample)))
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
