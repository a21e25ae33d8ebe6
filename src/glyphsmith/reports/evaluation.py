"""Scoring a model file on labelled data."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from glyphsmith.data.checking import name_problems
from glyphsmith.data.naming import set_names
from glyphsmith.data.sample import Problem
from glyphsmith.data.source import read_source
from glyphsmith.errors import RefusedError
from glyphsmith.files import PathLike, as_paths, write_whole
from glyphsmith.messages import list_names, log
from glyphsmith.reading.constraints import Lexicon, constraint_from
from glyphsmith.reading.model import Model
from glyphsmith.reading.spec import ModelSpec
from glyphsmith.reports.acceptance import acceptance
from glyphsmith.reports.mistakes import lacked_symbols
from glyphsmith.reports.page import refuse_to_replace, render_report
from glyphsmith.reports.predictions import Prediction, predict, write_predictions
from glyphsmith.reports.summary import Acceptance, Record
from glyphsmith.settings.config import load_data_settings
from glyphsmith.text.metrics import Protocol, Scores, score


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
    acceptance: list[Acceptance]


def evaluate(
    model: PathLike,
    data: PathLike | Iterable[PathLike],
    *,
    ignore_case: bool = False,
    alnum: bool = False,
    predictions: PathLike | None = None,
    results: PathLike | None = None,
    report: PathLike | None = None,
    allow: str | None = None,
    pattern: str | None = None,
    lexicon: Lexicon | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Score a model on one or more data sets, each alone and all pooled.

    >>> evaluate("run", "crops/test").pooled.accuracy
    0.98

    Scoring is strict unless `ignore_case` or `alnum` (letters and digits only) is set. `predictions`
    names a .jsonl or .csv file for every label with its reading, and `results` a folder for one such .jsonl
    for each set. `report` names an HTML file. `allow`, `pattern` and `lexicon` are as for `Reader`,
    and `settings` say how to read the data.
    """
    paths = as_paths(data)
    if not paths:
        raise RefusedError("No data was given. Name at least one folder, file or glob.")
    if predictions is not None and Path(predictions).suffix.lower() not in (".jsonl", ".csv"):
        raise RefusedError(f"Cannot tell the format of {predictions}. End its name in .jsonl or .csv.")
    if report is not None:
        refuse_to_replace(Path(report))
    opened = Model(model, constraint_from(allow, pattern, lexicon))
    protocol = Protocol(ignore_case, alnum, whole=opened.spec.output == "class")
    sets: list[SetScores] = []
    everything: list[Prediction] = []
    problems: list[Problem] = []
    total_seconds = 0.0
    sources = [read_source(path, load_data_settings(settings)).rows for path in paths]
    for path, name, rows in zip(paths, set_names(paths), sources, strict=True):
        started = time.perf_counter()
        predicted, unusable = predict(opened, str(path), rows, protocol)
        seconds = time.perf_counter() - started
        sets.append(_score(str(path), predicted, seconds, protocol))
        everything += predicted
        problems += unusable
        total_seconds += seconds
        if results is not None:
            write_predictions(Path(results, f"{name}.jsonl"), predicted)
    _name_impossible(opened.spec, everything, protocol)
    name_problems(problems, rest_are_in="--json or --predictions")
    if predictions is not None:
        write_predictions(Path(predictions), everything)
    if report is not None:
        pairs = list(zip((row for rows in sources for row in rows), everything, strict=True))
        write_whole(Path(report), render_report(opened, pairs, protocol, problems))
    pooled = _score("pooled", everything, total_seconds, protocol)
    return Evaluation(
        model=str(model),
        protocol=protocol.name,
        sets=sets,
        pooled=pooled,
        problems=problems,
        acceptance=acceptance(everything),
    )


def _score(data: str, predicted: Sequence[Prediction], seconds: float, protocol: Protocol) -> SetScores:
    unusable = sum(row.text is None for row in predicted)
    return SetScores(
        **asdict(score(((row.label, row.text) for row in predicted), protocol)),
        data=data,
        unusable=unusable,
        seconds_per_image=seconds / max(1, len(predicted) - unusable),
    )


def _name_impossible(spec: ModelSpec, predicted: Sequence[Prediction], protocol: Protocol) -> None:
    """They are scored like any other. This says why they cannot be right."""
    wrong = [row for row in predicted if not row.right and row.text is not None]
    lacked = lacked_symbols(wrong, spec, protocol)
    lack = "of a class" if protocol.whole else "with a character"
    causes = {f"{lack} that the model lacks": [row for row in wrong if row.label in lacked]}
    if spec.max_length:
        causes[f"longer than its {spec.max_length} characters"] = [
            row for row in wrong if len(row.label) > spec.max_length
        ]
    for cause, rows in causes.items():
        if rows:
            log.warning("Labels %s, scored as wrong: %s.", cause, list_names([row.file for row in rows], most=5))
