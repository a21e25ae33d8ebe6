"""The commands that train a model and score it."""

import json
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli import shared
from glyphsmith.cli.shared import DATA_HELP, MET_UNUSABLE_INPUT, call, print_columns
from glyphsmith.core.messages import log, printable

_READINGS_SHOWN = 8
_FOREIGN = "SATRN's YAML file, captcha_trainer's two, or attention-ocr, aon or classifier followed by its flags."


def train(
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder for the model, its report and its settings.")],
    data: Annotated[list[Path] | None, typer.Argument(metavar="DATA", help=DATA_HELP)] = None,
    whole: Annotated[bool, typer.Option("--whole", help="The data is whole images: train a detector too.")] = False,
    valid: Annotated[
        list[Path] | None, typer.Option(metavar="DATA", help="Validate on this, not on a part of DATA. Repeatable.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Learn from these images without labels too. Repeatable.")
    ] = None,
    time: shared.Time = None,
    steps: shared.Steps = None,
    seed: shared.Seed = None,
    base: shared.Base = None,
    check: shared.Check = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another network: attention-ocr, satrn, aon, crnn or classifier.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings in YAML, such as a config.yaml.")
    ] = None,
    data_format: shared.Format = None,
    assignments: shared.Assignments = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a run that is already in RUN.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in RUN, or start it.")] = False,
    devices: Annotated[
        int | None, typer.Option(metavar="N", help="Processes that train together here, one for each GPU.")
    ] = None,
) -> None:
    """Train on labelled crops or whole images, and write RUN/model.onnx."""
    from glyphsmith.training.runs.request import is_leader

    summary = call(glyphsmith.train, locals())
    if not is_leader():
        return
    if summary.whole:
        _print_whole_scores(summary.whole)
    else:
        _print_scores(summary)
    if summary.found_boxes:
        print(summary.found_boxes.describe())
    if summary.unlabelled:
        print(summary.unlabelled.describe())
    for line in (*(level.describe() for level in summary.acceptance), *summary.next_steps):
        print(printable(line))
    copies = [["Copy:", str(summary.exported_as)]] if summary.exported_as else []
    print_columns([["Model:", str(summary.model)], *copies, ["Report:", str(out / "report.html")]])


def evaluate(
    model: shared.Model,
    data: shared.Data,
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
    whole: shared.Whole = None,
    allow: shared.Allow = None,
    pattern: shared.Pattern = None,
    lexicon: shared.Lexicon = None,
    check: shared.Check = None,
    language_model: shared.LanguageModel = True,
    data_format: shared.Format = None,
    assignments: shared.Assignments = None,
) -> None:
    """Score a model on labelled crops or whole images."""
    result = call(glyphsmith.evaluate, locals())
    if as_json:
        print(result.model_dump_json())
    else:
        _print_evaluation(result)
        _print_thresholds(result.thresholds)
        for level in result.acceptance:
            print(level.describe())
        for step in result.next_steps if result.whole else ():
            print(printable(step))
    raise typer.Exit(MET_UNUSABLE_INPUT if result.problems else 0)


def demo(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the images and the run go.")] = Path("demo"),
    time: shared.Time = None,
    steps: shared.Steps = None,
    whole: Annotated[bool, typer.Option("--whole", help="Render whole scenes, and train a detector too.")] = False,
) -> None:
    """Render some images, train on them, and show what the model reads."""
    from glyphsmith.jobs.demo import PREDICTIONS_FILE

    result = call(glyphsmith.demo, locals())
    lines = (out / PREDICTIONS_FILE).read_text(encoding="utf-8").splitlines()[:_READINGS_SHOWN]
    rows = [[row["file"], row["label"], row["text"], f"{row['confidence'] or 0:.3f}"] for row in map(json.loads, lines)]
    print_columns([["unseen image" if whole else "unseen crop", "label", "read", "confidence"], *rows])
    print()
    _print_evaluation(result)
    print()
    print_columns([["Model:", result.model], ["Report:", str(out / "run" / "report.html")]])


def migrate(
    arguments: Annotated[list[str], typer.Argument(metavar="ARGUMENT", help=_FOREIGN)],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the config here, and do not print it.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")] = False,
) -> None:
    """Turn a TensorFlow trainer's settings into a config."""
    result = glyphsmith.migrate(arguments, out, overwrite=overwrite)
    for note in result.notes:
        log.warning("%s", note)
    print(result.config.rstrip("\n") if out is None else printable(str(out)))


def _print_scores(summary: "glyphsmith.Summary") -> None:
    rows = [[f"Validation ({summary.after.samples:,})", "exact (95% interval)", "CER (95% interval)"]]
    of_sets = [(f"  {result.name}", result.after) for result in summary.sets]
    for name, scores in [("before", summary.before), ("after", summary.after), *of_sets]:
        exact = _with_interval(scores.accuracy, scores.accuracy_interval)
        rows.append([name, exact, _with_interval(scores.cer, scores.cer_interval, 2)])
    print_columns(rows)


def _print_evaluation(result: "glyphsmith.Evaluation") -> None:
    if result.whole:
        _print_whole_scores(result.whole)
        print()
    rows = [
        [
            row.data,
            f"{row.samples:,}",
            _with_interval(row.accuracy, row.accuracy_interval),
            _with_interval(row.cer, row.cer_interval, 2),
            _with_interval(row.wer, row.wer_interval),
            f"{1000 * row.seconds_per_image:.2f}",
        ]
        for row in ([*result.sets, result.pooled] if len(result.sets) > 1 else result.sets)
    ]
    print_columns([["data", "samples", "exact", "CER", "WER", "ms/image"], *rows])
    print(f"Scoring: {result.protocol}. In brackets, the 95% confidence interval.")
    if result.problems:
        print(f"Unusable samples, scored as wrong: {len(result.problems):,}.")


def _print_thresholds(thresholds: "list[glyphsmith.ThresholdRow]") -> None:
    for unit, rows in groupby(thresholds, lambda row: row.unit):
        cells = [
            [
                f"{row.threshold:g} or more" if row.threshold else "any",
                f"{row.accepted:,} ({row.accepted / row.total:.1%})",
                f"{row.wrong:,} ({row.wrong / max(1, row.accepted):.1%})",
            ]
            for row in rows
        ]
        print()
        print_columns([["confidence", f"accepted {unit}", "wrong among them"], *cells])


def _print_whole_scores(scores: "glyphsmith.WholeScores") -> None:
    if pages := scores.pages:
        cer, wer = _with_interval(pages.cer, pages.cer_interval, 2), _with_interval(pages.wer, pages.wer_interval)
        print(f"Page CER {cer}, WER {wer}.")
        if pages.cer_on_true_lines is not None:
            print(
                f"Of the CER, {pages.reading:.2%} comes from recognition, {pages.finding:.2%} from detection and "
                f"{pages.order:.2%} from the order. On the labelled lines it is {pages.cer_on_true_lines:.2%}."
            )
        print()
    rows = [[f"{scores.images:,} images", "precision", "recall", "F1"]]
    for name, rates in (("end to end", scores.end_to_end), ("detection alone", scores.finding)):
        if rates:
            precision = _with_interval(rates.precision, rates.precision_interval)
            rows.append([name, precision, _with_interval(rates.recall, rates.recall_interval), f"{rates.f1:.1%}"])
    if scores.on_true_boxes is not None:
        rows.append(
            ["reading the labelled boxes", "", _with_interval(scores.on_true_boxes, scores.on_true_boxes_interval), ""]
        )
    print_columns(rows)


def _with_interval(value: float, interval: tuple[float, float] | None, decimals: int = 1) -> str:
    if interval is None:
        return f"{value:.{decimals}%}"
    return f"{value:.{decimals}%} ({100 * interval[0]:.{decimals}f}-{100 * interval[1]:.{decimals}f})"
