from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import (
    MET_UNUSABLE_INPUT,
    Allow,
    Assignments,
    Data,
    Format,
    LanguageModel,
    Lexicon,
    Model,
    Pattern,
    Whole,
    call,
    print_columns,
    print_whole_scores,
    with_interval,
)
from glyphsmith.core.messages import printable

if TYPE_CHECKING:
    from glyphsmith.jobs.evaluate import Evaluation


def command(
    model: Model,
    data: Data,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
    ignore_case: Annotated[bool, typer.Option("--ignore-case", help="Fold case before comparing.")] = False,
    alnum: Annotated[bool, typer.Option("--alnum", help="Compare letters and digits only.")] = False,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every label and reading to a .jsonl or .csv file.")
    ] = None,
    results: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write such a .jsonl file for each data set here.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report like a run's, as HTML.")] = None,
    whole: Whole = None,
    allow: Allow = None,
    pattern: Pattern = None,
    lexicon: Lexicon = None,
    language_model: LanguageModel = True,
    data_format: Format = None,
    assignments: Assignments = None,
) -> None:
    """Score a model on labelled crops or whole images."""
    result = call(glyphsmith.evaluate, locals())
    if as_json:
        print(result.model_dump_json())
    else:
        print_evaluation(result)
        for level in result.acceptance:
            print(level.describe("texts" if result.whole else "crops"))
        for step in result.next_steps if result.whole else ():
            print(printable(step))
    raise typer.Exit(MET_UNUSABLE_INPUT if result.problems else 0)


def print_evaluation(result: "Evaluation") -> None:
    if result.whole:
        print_whole_scores(result.whole)
        print()
    rows = [
        [
            row.data,
            f"{row.samples:,}",
            with_interval(row.accuracy, row.accuracy_interval),
            with_interval(row.cer, row.cer_interval, 2),
            with_interval(row.wer, row.wer_interval),
            f"{1000 * row.seconds_per_image:.2f}",
        ]
        for row in ([*result.sets, result.pooled] if len(result.sets) > 1 else result.sets)
    ]
    print_columns([["data", "samples", "exact", "CER", "WER", "ms/image"], *rows])
    print(f"Scoring: {result.protocol}. In brackets, the 95% confidence interval.")
    if result.problems:
        print(f"Unusable samples, scored as wrong: {len(result.problems):,}.")
