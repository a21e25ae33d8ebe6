"""Scoring a model file on labelled data."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from glyphsmith.core.console import showing_messages
from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.messages import RefusedError, list_names, log
from glyphsmith.core.outputs import OutputFiles, is_page, is_predictions
from glyphsmith.core.records import Record
from glyphsmith.core.settings.config import load_data_settings
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.checking import name_problems
from glyphsmith.data.dataset import load_datasets
from glyphsmith.data.sources import Data, as_sources, paths_among, set_names
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation.acceptance import Acceptance, ThresholdRow, acceptance, threshold_rows
from glyphsmith.evaluation.advice import Cause, causes_in, next_steps, root_causes
from glyphsmith.evaluation.predictions import lacked_symbols, score_predictions
from glyphsmith.evaluation.results import WholeScores
from glyphsmith.evaluation.scoring import ScoredSet, Scoring, score_model
from glyphsmith.formats.splits import TEST, VALID, parts_of
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.output.tables import predictions_text
from glyphsmith.pipeline.decoding.constraints import Lexicon, constraint_from
from glyphsmith.pipeline.pipeline import reads_whole
from glyphsmith.report.html_pages import render_report
from glyphsmith.text.checks import Check
from glyphsmith.text.metrics import Scores, ScoringProtocol


@dataclass(frozen=True)
class SetScores(Scores):
    """The `Scores` of one data set. `unusable` rows are among the `samples`, as wrong. The time includes loading."""

    data: str
    unusable: int
    seconds_per_image: float


class Evaluation(Record):
    """What `evaluate` returns, with the fields of `eval --json`.

    >>> evaluate("run", "photos/test").whole.end_to_end.f1
    0.95

    `sets` has the scores of each data set, and `pooled` those of all together. Whole images have more in `whole`.
    `acceptance` gives the confidence from which readings are 99% and 95% right, and `thresholds` what some others
    accept and let through. `problems` are the unusable rows.
    """

    model: str
    protocol: str
    sets: list[SetScores]
    pooled: SetScores
    problems: list[Problem]
    acceptance: list[Acceptance]
    thresholds: list[ThresholdRow]
    next_steps: list[str]
    whole: WholeScores | None = None


def evaluate(
    model: PathLike,
    data: Data,
    *,
    ignore_case: bool = False,
    alnum: bool = False,
    predictions: PathLike | None = None,
    results: PathLike | None = None,
    report: PathLike | None = None,
    allow: str | None = None,
    pattern: str | None = None,
    lexicon: Lexicon | None = None,
    check: str | Check | None = None,
    settings: Mapping[str, Any] | None = None,
    whole: bool | None = None,
    language_model: bool = True,
    progress: bool = True,
) -> Evaluation:
    """Score a model on one or more data sets, each alone and all pooled.

    >>> evaluate("run", "crops/test").pooled.accuracy
    0.98

    `model` is a model file, its run folder, `mini` or `tiny`, and `data` is as for `train`. Scoring is strict unless
    `ignore_case` or `alnum` (letters and digits only) is set. `predictions` names a .jsonl or .csv file for every
    label with its reading, and `results` a folder for one such .jsonl for each set. `report` names an HTML file.
    `allow`, `pattern`, `lexicon`, `check`, `whole` and `language_model` are as for `Reader`, and `settings` say how
    to read the data. With `progress`, a long evaluation shows a bar.
    """
    sources = parts_of(as_sources(data), TEST, VALID)
    if not sources:
        raise RefusedError("No data was given. Name at least one folder, file or glob.")
    if predictions is not None and Path(predictions).suffix.lower() not in (".jsonl", ".csv"):
        raise RefusedError(f"Cannot tell the format of {predictions}. End its name in .jsonl or .csv.")
    if lexicon is not None and not isinstance(lexicon, str | os.PathLike):
        lexicon = list(lexicon)
    constraint = constraint_from(allow, pattern, lexicon, check)
    opened, data_settings = ModelFile(model).constrained(constraint, language_model), load_data_settings(settings)
    named = [file for file in (lexicon, data_settings.charset) if isinstance(file, str | os.PathLike)]
    inputs = [*paths_among(sources), opened.path, *named]
    result_files = [Path(results, f"{name}.jsonl") for name in set_names(sources)] if results is not None else []
    outputs = OutputFiles("eval")
    for file in result_files + as_paths(predictions or ()):
        outputs.claim(file, is_predictions, inputs)
    if report is not None:
        outputs.claim(Path(report), is_page, inputs)
    whole, protocol = reads_whole(opened.spec, whole), opened.spec.protocol(ignore_case, alnum)
    datasets = load_datasets(sources, data_settings, whole=whole, opened="none")
    outputs.refuse_inputs(file for dataset in datasets for file in dataset.files())

    with showing_messages(progress):
        scoring = score_model(opened, [(dataset.name, dataset.rows) for dataset in datasets], protocol, whole)
        _warn_of_mistakes(scoring)
        steps = next_steps(scoring, _root_causes(scoring, [page for dataset in datasets for page in dataset.pages]))

    for file, scored in zip(result_files, scoring.sets, strict=False):
        outputs.write(file, predictions_text(file, scored.predictions))
    if predictions is not None:
        outputs.write(Path(predictions), predictions_text(Path(predictions), scoring.predictions))
    if report is not None:
        given = {"allow": allow, "pattern": pattern, "lexicon": lexicon, "check": check}
        outputs.write(Path(report), render_report(scoring, steps, given=given))
    coverages = scoring.coverages()
    return Evaluation(
        model=str(model),
        protocol=protocol.name,
        sets=[_pooled(scored.name, [scored], protocol) for scored in scoring.sets],
        pooled=_pooled("pooled", scoring.sets, protocol),
        problems=scoring.problems,
        acceptance=acceptance(coverages[0]),
        thresholds=[row for coverage in coverages if coverage.cuts for row in threshold_rows(coverage)],
        next_steps=steps,
        whole=scoring.whole,
    )


def _pooled(name: str, sets: Sequence[ScoredSet], protocol: ScoringProtocol) -> SetScores:
    predictions = [row for own in sets for row in own.predictions]
    return SetScores(
        **asdict(score_predictions(predictions, protocol)),
        data=name,
        unusable=sum(row.text is None for row in predictions),
        seconds_per_image=sum(own.seconds for own in sets) / max(1, sum(own.images for own in sets)),
    )


def _warn_of_mistakes(scoring: Scoring) -> None:
    """Labels that cannot be right are scored like any other. This says why."""
    spec, wrong = scoring.model.spec, scoring.wrong
    lacked = lacked_symbols(wrong, spec, scoring.protocol)
    lack = "with a character" if spec.reads_text else "of a class"
    causes = {f"{lack} that the model lacks": [row.file for row in wrong if row.label in lacked]}
    if most := spec.max_length:
        causes[f"longer than its {most} characters"] = [row.file for row in wrong if len(row.label) > most]
    for cause, files in causes.items():
        if files:
            log.warning("Labels %s, scored as wrong: %s.", cause, list_names(files, most=5))
    if hinted := [row for row in scoring.predictions if row.hint]:
        log.warning("Images with a hint: %s. The first is %s: %s", f"{len(hinted):,}", hinted[0].file, hinted[0].hint)
    if reasons := Counter(reason for row in scoring.predictions for reason in row.reasons if reason != "ambiguous"):
        log.info("Reasons for doubt: %s.", ", ".join(f"{reason} {times:,}" for reason, times in reasons.most_common()))
    name_problems(scoring.problems, rest_are_in="--json or --predictions")


def _root_causes(scoring: Scoring, pages: Sequence[Page]) -> list[Cause]:
    spec = scoring.model.spec
    known = Settings(turn=spec.preprocessing.turn, views=spec.preprocessing.views, direction=spec.direction)
    causes = root_causes(scoring, lambda: causes_in(pages, known) if spec.reads_text else [])
    for cause in causes:
        log.warning("%s", cause.advice)
    return causes
