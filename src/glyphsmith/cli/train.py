from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import (
    DATA_HELP,
    Assignments,
    Base,
    Format,
    Seed,
    Steps,
    Time,
    call,
    print_columns,
    print_whole_scores,
    with_interval,
)
from glyphsmith.core.messages import printable

if TYPE_CHECKING:
    from glyphsmith.evaluation.results import Summary


def command(
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder for the model, its report and its settings.")],
    data: Annotated[list[Path] | None, typer.Argument(metavar="DATA", help=DATA_HELP)] = None,
    whole: Annotated[bool, typer.Option("--whole", help="The data is whole images: train a detector too.")] = False,
    valid: Annotated[
        list[Path] | None, typer.Option(metavar="DATA", help="Validate on this, not on a tenth of DATA. Repeatable.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Learn from these images without labels too. Repeatable.")
    ] = None,
    time: Time = None,
    steps: Steps = None,
    seed: Seed = None,
    base: Base = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another network: attention-ocr, satrn, aon, crnn or classifier.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings in YAML, such as a config.yaml.")
    ] = None,
    data_format: Format = None,
    assignments: Assignments = None,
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
        print_whole_scores(summary.whole)
    else:
        _print_scores(summary)
    if summary.found_boxes:
        print(summary.found_boxes.describe())
    if summary.unlabelled:
        print(summary.unlabelled.describe())
    things = "texts" if summary.whole else "crops"
    for line in (*(level.describe(things) for level in summary.acceptance), *summary.next_steps):
        print(printable(line))
    copies = [["Copy:", str(summary.exported_as)]] if summary.exported_as else []
    print_columns([["Model:", str(summary.model)], *copies, ["Report:", str(out / "report.html")]])


def _print_scores(summary: "Summary") -> None:
    rows = [[f"Validation ({summary.after.samples:,})", "exact (95% interval)", "CER (95% interval)"]]
    of_sets = [(f"  {result.name}", result.after) for result in summary.sets]
    for name, scores in [("before", summary.before), ("after", summary.after), *of_sets]:
        exact = with_interval(scores.accuracy, scores.accuracy_interval)
        rows.append([name, exact, with_interval(scores.cer, scores.cer_interval, 2)])
    print_columns(rows)
