"""Making a model the run's model.onnx, and keeping true what the folder says about it, for `train` and `export`."""

import shlex
from collections.abc import Callable

from glyphsmith.evaluation.results import Summary
from glyphsmith.evaluation.scoring import Scoring
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.output.tables import predictions_text
from glyphsmith.report.html_pages import described, render_page, render_report
from glyphsmith.training.runs.run_data import RunData
from glyphsmith.training.runs.run_folder import RunFolder
from glyphsmith.training.runs.summarising import score_run, scored_fields

UNSCORED = "The file model.onnx has been replaced, and the new one has not been scored on the run's validation crops."
_STALE_SUMMARY = f"{UNSCORED} The figures in summary.json are those of the model before."


def publish(
    folder: RunFolder,
    model: ModelFile,
    data: RunData | None = None,
    summarise: Callable[[Scoring], Summary] | None = None,
    content: bytes | None = None,
) -> Summary | None:
    """Write the model, or the `content` that was made of it. With `data`, score the written file and report on it."""
    # The old scores go first, so that nothing is ever left to describe the old model as if it were the new.
    _withdraw_scores(folder, model)
    folder.outputs.write(folder.model, content or model.to_bytes())
    if not (data and summarise):
        return None
    scoring = score_run(ModelFile(folder.model), data)
    summary = summarise(scoring)
    for scored in scoring.sets:
        file = folder.results(scored.name)
        folder.outputs.write(file, predictions_text(file, scored.predictions))
    folder.outputs.write(folder.report, render_report(scoring, summary.next_steps, summary, data.split))
    # This comes last, so a run that has it has everything.
    _write_summary(folder, summary)
    return summary


def _withdraw_scores(folder: RunFolder, model: ModelFile) -> None:
    folder.outputs.remove(folder.path.glob(folder.results("*").name))
    if folder.outputs.owns(folder.report):
        values = {"model": str(folder.model), "quoted_model": shlex.quote(str(folder.model)), "problems": []}
        page = render_page("unscored.html", why=UNSCORED, constraint=described(model.spec.constraint), **values)
        folder.outputs.write(folder.report, page)
    if folder.outputs.owns(folder.summary) and (summary := folder.stored_summary()):
        warnings = [_STALE_SUMMARY, *_lasting_warnings(summary)]
        _write_summary(folder, summary.model_copy(update={"warnings": warnings, "acceptance": []}))


def rescored(summary: Summary, data: RunData, scoring: Scoring) -> Summary:
    """For a new file with the same run's weights."""
    sets = [result.model_copy(update={"after": scoring.scores(result.name)}) for result in summary.sets]
    changes = scored_fields(scoring, data, summary.epochs) | {"sets": sets, "warnings": _lasting_warnings(summary)}
    if summary.is_undertrained:
        changes["next_steps"] = summary.next_steps
    return summary.model_copy(update=changes)


def _lasting_warnings(summary: Summary) -> list[str]:
    return [warning for warning in summary.warnings if warning != _STALE_SUMMARY]


def _write_summary(folder: RunFolder, summary: Summary) -> None:
    folder.outputs.write(folder.summary, summary.model_dump_json(indent=2) + "\n")
