"""Scoring a model file on labelled data."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.messages import list_names, log
from glyphsmith.core.outputs import OutputFiles, is_page, is_predictions
from glyphsmith.core.records import Record
from glyphsmith.core.settings.config import load_data_settings
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.checking import name_problems
from glyphsmith.data.naming import set_names
from glyphsmith.data.sample import Problem, Row, Sample, files_of
from glyphsmith.data.source import read_source
from glyphsmith.evaluation.acceptance import acceptance
from glyphsmith.evaluation.causes import Cause, causes_in
from glyphsmith.evaluation.mistakes import lacked_symbols
from glyphsmith.evaluation.predictions import Prediction, predict, score_predictions
from glyphsmith.evaluation.summary import Acceptance
from glyphsmith.modelfile.opening import MINI_FILE, ModelFile
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.output.tables import predictions_text
from glyphsmith.reading.decoding.constraints import Lexicon, constraint_from
from glyphsmith.report import advice
from glyphsmith.report.page import render_report
from glyphsmith.text.metrics import Protocol, Scores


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
    next_steps: list[str]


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
    if lexicon is not None and not isinstance(lexicon, str | os.PathLike):
        lexicon = list(lexicon)
    constraint = constraint_from(allow, pattern, lexicon)
    opened, data_settings = ModelFile(model).constrained(constraint), load_data_settings(settings)
    inputs = [
        *paths,
        opened.path,
        *(file for file in (lexicon, data_settings.charset) if isinstance(file, str | os.PathLike)),
    ]
    result_files = [Path(results, f"{name}.jsonl") for name in set_names(paths)] if results is not None else []
    outputs = OutputFiles("eval")
    for file in result_files + as_paths(predictions or ()):
        outputs.claim(file, is_predictions, inputs)
    if report is not None:
        outputs.claim(Path(report), is_page, inputs)
    protocol = opened.spec.protocol(ignore_case, alnum)
    sets: list[SetScores] = []
    everything: list[Prediction] = []
    problems: list[Problem] = []
    total_seconds = 0.0
    sources = [read_source(path, data_settings).rows for path in paths]
    all_rows = [row for rows in sources for row in rows]
    outputs.refuse_inputs(files_of(all_rows))
    for number, (path, rows) in enumerate(zip(paths, sources, strict=True)):
        started = time.perf_counter()
        predicted, unusable = predict(opened, str(path), rows, protocol)
        seconds = time.perf_counter() - started
        sets.append(_score(str(path), predicted, seconds, protocol))
        everything += predicted
        problems += unusable
        total_seconds += seconds
        if result_files:
            outputs.write(result_files[number], predictions_text(result_files[number], predicted))
    _name_impossible(opened.spec, everything, protocol)
    if hinted := [row for row in everything if row.hint]:
        log.warning("Images with a hint: %s. The first is %s: %s", f"{len(hinted):,}", hinted[0].file, hinted[0].hint)
    name_problems(problems, rest_are_in="--json or --predictions")
    next_steps = advice.next_steps(everything, protocol, opened.spec, _root_causes(opened, all_rows, everything))
    if predictions is not None:
        outputs.write(Path(predictions), predictions_text(Path(predictions), everything))
    if report is not None:
        pairs = list(zip(all_rows, everything, strict=True))
        given = {"allow": allow, "pattern": pattern, "lexicon": lexicon}
        given = {key: value for key, value in given.items() if value is not None}
        outputs.write(Path(report), render_report(opened, pairs, protocol, problems, next_steps, given=given))
    pooled = _score("pooled", everything, total_seconds, protocol)
    return Evaluation(
        model=str(model),
        protocol=protocol.name,
        sets=sets,
        pooled=pooled,
        problems=problems,
        acceptance=acceptance(everything),
        next_steps=next_steps,
    )


def _root_causes(model: ModelFile, rows: Sequence[Row], predicted: Sequence[Prediction]) -> list[Cause]:
    spec, samples = model.spec, [row for row in rows if isinstance(row, Sample)]
    known = Settings(turn=spec.preprocessing.turn, views=spec.preprocessing.views, direction=spec.direction)
    needs_a_look = spec.reads_text and not all(row.right for row in predicted)
    is_untrained = model.content == MINI_FILE.read_bytes()
    causes = advice.root_causes(predicted, causes_in(samples, known) if needs_a_look else [], is_untrained)
    for cause in causes:
        log.warning("%s", cause.advice)
    return causes


def _score(data: str, predicted: Sequence[Prediction], seconds: float, protocol: Protocol) -> SetScores:
    unusable = sum(row.text is None for row in predicted)
    return SetScores(
        **asdict(score_predictions(predicted, protocol)),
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
