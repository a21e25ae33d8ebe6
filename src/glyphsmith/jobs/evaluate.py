"""Scoring a model file on labelled data."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.messages import list_names, log
from glyphsmith.core.outputs import OutputFiles, is_page, is_predictions
from glyphsmith.core.records import Record
from glyphsmith.core.settings.config import load_data_settings
from glyphsmith.core.settings.schema import DataSettings, Settings
from glyphsmith.data.checking import name_problems
from glyphsmith.data.described_splits import TEST, VALID, parts_of
from glyphsmith.data.naming import set_names
from glyphsmith.data.sample import Row, files_of
from glyphsmith.data.source import read_source
from glyphsmith.data.whole_images import check_whole_sets
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation.acceptance import acceptance
from glyphsmith.evaluation.causes import Cause, causes_in
from glyphsmith.evaluation.mistakes import lacked_symbols
from glyphsmith.evaluation.predictions import Prediction, predict, score_predictions
from glyphsmith.evaluation.summary import Acceptance, WholeScores
from glyphsmith.evaluation.whole import WholeResults, read_true_boxes, read_whole_images
from glyphsmith.modelfile.opening import EMBEDDED, ModelFile
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.output.tables import predictions_text
from glyphsmith.pipeline.decoding.constraints import Lexicon, constraint_from
from glyphsmith.pipeline.reader import reads_whole
from glyphsmith.report import advice
from glyphsmith.report.page import render_report
from glyphsmith.report.whole import render_whole_report, whole_next_steps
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
    whole: WholeScores | None = None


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
    whole: bool | None = None,
    language_model: bool = True,
) -> Evaluation:
    """Score a model on one or more data sets, each alone and all pooled.

    >>> evaluate("run", "crops/test").pooled.accuracy
    0.98

    Scoring is strict unless `ignore_case` or `alnum` (letters and digits only) is set. `predictions`
    names a .jsonl or .csv file for every label with its reading, and `results` a folder for one such .jsonl
    for each set. `report` names an HTML file. `allow`, `pattern`, `lexicon`, `whole` and `language_model` are
    as for `Reader`, and `settings` say how to read the data. Whole images get their scores in `whole`.
    """
    paths = parts_of(as_paths(data), TEST, VALID)
    if not paths:
        raise RefusedError("No data was given. Name at least one folder, file or glob.")
    if predictions is not None and Path(predictions).suffix.lower() not in (".jsonl", ".csv"):
        raise RefusedError(f"Cannot tell the format of {predictions}. End its name in .jsonl or .csv.")
    if lexicon is not None and not isinstance(lexicon, str | os.PathLike):
        lexicon = list(lexicon)
    constraint = constraint_from(allow, pattern, lexicon)
    opened, data_settings = ModelFile(model).constrained(constraint, language_model), load_data_settings(settings)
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
    scoring = (_WholeImages if reads_whole(opened.spec, whole) else _Crops)(opened, protocol, paths, data_settings)
    outputs.refuse_inputs(scoring.files())
    everything: list[Prediction] = []
    sets, total_seconds = [], 0.0
    for number, path in enumerate(paths):
        started = time.perf_counter()
        predicted, images = scoring.predict(number)
        seconds = time.perf_counter() - started
        sets.append(_score(str(path), predicted, seconds / max(1, images), protocol))
        everything, total_seconds = everything + predicted, total_seconds + seconds
        if result_files:
            outputs.write(result_files[number], predictions_text(result_files[number], predicted))
    _name_impossible(opened.spec, everything, protocol)
    if hinted := [row for row in everything if row.hint]:
        log.warning("Images with a hint: %s. The first is %s: %s", f"{len(hinted):,}", hinted[0].file, hinted[0].hint)
    name_problems(scoring.problems, rest_are_in="--json or --predictions")
    next_steps = scoring.next_steps(everything)
    if predictions is not None:
        outputs.write(Path(predictions), predictions_text(Path(predictions), everything))
    if report is not None:
        given = {"allow": allow, "pattern": pattern, "lexicon": lexicon}
        given = {key: value for key, value in given.items() if value is not None}
        outputs.write(Path(report), scoring.report(everything, next_steps, given))
    return Evaluation(
        model=str(model),
        protocol=protocol.name,
        sets=sets,
        pooled=_score("pooled", everything, total_seconds / max(1, scoring.images), protocol),
        problems=scoring.problems,
        acceptance=acceptance(everything),
        next_steps=next_steps,
        whole=scoring.scores if isinstance(scoring, _WholeImages) else None,
    )


class _Crops:
    """`images` counts those that have been read so far."""

    def __init__(self, model: ModelFile, protocol: Protocol, paths: list[Path], settings: DataSettings) -> None:
        self._model, self._protocol, self._paths, self.images = model, protocol, paths, 0
        self._sets = [read_source(path, settings).rows for path in paths]
        self._rows = [row for rows in self._sets for row in rows]
        self.problems: list[Problem] = []

    def files(self) -> Iterable[str]:
        return files_of(self._rows)

    def predict(self, number: int) -> tuple[list[Prediction], int]:
        predicted, problems = predict(self._model, str(self._paths[number]), self._sets[number], self._protocol)
        self.problems += problems
        self.images += len(predicted) - len(problems)
        return predicted, len(predicted) - len(problems)

    def next_steps(self, predicted: list[Prediction]) -> list[str]:
        causes = _root_causes(self._model, self._rows, predicted)
        return advice.next_steps(predicted, self._protocol, self._model.spec, causes)

    def report(self, predicted: list[Prediction], next_steps: list[str], given: dict[str, Any]) -> str:
        pairs = list(zip(self._rows, predicted, strict=True))
        return render_report(self._model, pairs, self._protocol, self.problems, next_steps, given=given)


class _WholeImages:
    def __init__(self, model: ModelFile, protocol: Protocol, paths: list[Path], settings: DataSettings) -> None:
        self._model, self._protocol, self.images = model, protocol, 0
        self._sets, self.results = check_whole_sets(paths, settings), WholeResults()
        self.problems = self.results.problems

    def files(self) -> Iterable[str]:
        return (file for data in self._sets for image in data.images for file in (image.name, image.listed_in))

    def predict(self, number: int) -> tuple[list[Prediction], int]:
        data = self._sets[number]
        results = read_whole_images(self._model, str(data.path), data.images, data.problems, self._protocol)
        self.results.add(results)
        self.images += results.images
        return results.predicted, results.images

    @cached_property
    def scores(self) -> WholeScores:
        images = [image for data in self._sets for image in data.images]
        self.results.on_true_boxes = read_true_boxes(self._model, images)
        return self.results.scores(self._protocol)

    def next_steps(self, predicted: list[Prediction]) -> list[str]:
        return whole_next_steps(self.scores, self._model.spec)

    def report(self, predicted: list[Prediction], next_steps: list[str], given: dict[str, Any]) -> str:
        return render_whole_report(self._model, self.results, self._protocol, self.problems, next_steps, given=given)


def _root_causes(model: ModelFile, rows: Sequence[Row], predicted: Sequence[Prediction]) -> list[Cause]:
    spec, samples = model.spec, [row for row in rows if isinstance(row, Page)]
    known = Settings(turn=spec.preprocessing.turn, views=spec.preprocessing.views, direction=spec.direction)
    needs_a_look = spec.reads_text and not all(row.right for row in predicted)
    is_untrained = any(model.content == file.read_bytes() for file in EMBEDDED.values())
    causes = advice.root_causes(predicted, causes_in(samples, known) if needs_a_look else [], is_untrained)
    for cause in causes:
        log.warning("%s", cause.advice)
    return causes


def _score(data: str, predicted: Sequence[Prediction], seconds_per_image: float, protocol: Protocol) -> SetScores:
    unusable = sum(row.text is None for row in predicted)
    return SetScores(
        **asdict(score_predictions(predicted, protocol)),
        data=data,
        unusable=unusable,
        seconds_per_image=seconds_per_image,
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
