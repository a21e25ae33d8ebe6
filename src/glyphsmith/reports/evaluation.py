"""Scoring a model file on labelled data."""

import json
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from glyphsmith.data.checking import name_problems
from glyphsmith.data.sample import Problem, Sample
from glyphsmith.data.source import read_source
from glyphsmith.errors import ImageError, RefusedError
from glyphsmith.files import PathLike, as_paths, write_whole
from glyphsmith.reading.decoding import Reading
from glyphsmith.reading.reader import Reader
from glyphsmith.reports.spreadsheet import csv_line
from glyphsmith.reports.summary import Record
from glyphsmith.settings.config import load_data_settings
from glyphsmith.text.metrics import Protocol, Scores, compare, score


@dataclass(frozen=True)
class SetScores(Scores):
    """`unusable` rows are among the `samples`, and count as wrong. The time includes loading each image."""

    data: str
    unusable: int
    seconds_per_image: float


class Evaluation(Record):
    model: str
    protocol: str
    sets: list[SetScores]
    pooled: SetScores
    problems: list[Problem]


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


def evaluate(
    model: PathLike,
    data: PathLike | Iterable[PathLike],
    *,
    ignore_case: bool = False,
    alnum: bool = False,
    predictions: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Score a model on one or more data sets, each alone and all pooled.

    >>> evaluate("run", "crops/test").pooled.accuracy
    0.98

    Scoring is strict unless `ignore_case` or `alnum` (letters and digits only) is set. `predictions`
    names a .jsonl or .csv file for every label with its reading. `settings` say how to read the data.
    """
    paths = as_paths(data)
    if not paths:
        raise RefusedError("No data was given. Name at least one folder, file or glob.")
    if predictions is not None and Path(predictions).suffix.lower() not in (".jsonl", ".csv"):
        raise RefusedError(f"Cannot tell the format of {predictions}. End its name in .jsonl or .csv.")
    reader, protocol = Reader(model), Protocol(ignore_case, alnum)
    sets: list[SetScores] = []
    everything: list[Prediction] = []
    problems: list[Problem] = []
    total_seconds = 0.0
    for path, rows in [(path, read_source(path, load_data_settings(settings)).rows) for path in paths]:
        started = time.perf_counter()
        predicted, unusable = _predict(reader, str(path), rows, protocol)
        seconds = time.perf_counter() - started
        sets.append(_score(str(path), predicted, seconds, protocol))
        everything += predicted
        problems += unusable
        total_seconds += seconds
    name_problems(problems, rest_are_in="--json or --predictions")
    if predictions is not None:
        _write_predictions(Path(predictions), everything)
    pooled = _score("pooled", everything, total_seconds, protocol)
    return Evaluation(model=str(model), protocol=protocol.name, sets=sets, pooled=pooled, problems=problems)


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


def _predict(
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


def _score(data: str, predicted: Sequence[Prediction], seconds: float, protocol: Protocol) -> SetScores:
    unusable = sum(row.text is None for row in predicted)
    return SetScores(
        **asdict(score(((row.label, row.text) for row in predicted), protocol)),
        data=data,
        unusable=unusable,
        seconds_per_image=seconds / max(1, len(predicted) - unusable),
    )


def _write_predictions(path: Path, predicted: Sequence[Prediction]) -> None:
    if path.suffix.lower() == ".csv":
        # The byte order mark is how a spreadsheet learns that the file is UTF-8.
        header = "\ufeff" + csv_line(field.name for field in fields(Prediction))
        write_whole(path, header + "".join(csv_line(vars(row).values()) for row in predicted))
    else:
        write_whole(path, "".join(json.dumps(vars(row), ensure_ascii=False) + "\n" for row in predicted))
