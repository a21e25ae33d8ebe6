"""Making a model the run's model.onnx, and keeping true what the folder says about it, for `train` and `export`."""

import shlex
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.data.sample import Row
from glyphsmith.evaluation.acceptance import acceptance
from glyphsmith.evaluation.predictions import Prediction, predict, score_predictions
from glyphsmith.evaluation.summary import Summary
from glyphsmith.evaluation.whole import WholeResults, read_true_boxes, read_whole_images
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import Constraint, ModelSpec
from glyphsmith.output.tables import predictions_text
from glyphsmith.pipeline.decoding.constraints import guide_for
from glyphsmith.report import advice
from glyphsmith.report.page import described, render_page, render_report
from glyphsmith.report.whole import render_whole_report, whole_next_steps
from glyphsmith.text.metrics import Scores
from glyphsmith.text.shapes import shared_pattern
from glyphsmith.training.runs.run_data import RunData
from glyphsmith.training.runs.run_folder import RunFolder

UNSCORED = "The file model.onnx has been replaced, and the new one has not been scored on the run's validation crops."
_STALE_SUMMARY = f"{UNSCORED} The figures in summary.json are those of the model before."


class Scoring(ABC):
    """What a model file reads in a run's validation data."""

    def __init__(self, model: ModelFile, data: RunData, by_set: dict[str, list[Prediction]]) -> None:
        self.model, self.data, self.by_set = model, data, by_set
        self.predicted = [row for rows in by_set.values() for row in rows]

    def scores(self, set_name: str | None = None) -> Scores:
        rows = self.by_set[set_name] if set_name else self.predicted
        return score_predictions(rows, self.data.protocol)

    def summary_fields(self, epochs: float) -> dict[str, Any]:
        """Those that follow from the model file."""
        spec, labels = self.model.spec, [item.text for item in self.data.split.measured]
        pattern = _usable(shared_pattern(labels), spec) if spec.reads_text else None
        fields = {"after": self.scores(), "acceptance": acceptance(self._unseen()), "suggested_pattern": pattern}
        return fields | self._own_fields(pattern, epochs)

    def _unseen(self) -> list[Prediction]:
        """Nothing can be vouched for by images that were trained on."""
        sides = self.data.split.images or self.data.split
        trained = {item.digest for item in sides.train}
        pairs = zip(self.data.split.validation_files, [item.digest for item in sides.valid], strict=True)
        seen = {name for name, digest in pairs if digest in trained}
        return [row for row in self.predicted if row.file not in seen]

    @abstractmethod
    def _own_fields(self, pattern: str | None, epochs: float) -> dict[str, Any]: ...

    @abstractmethod
    def report(self, summary: Summary) -> str: ...

    def update(self, summary: Summary) -> Summary:
        """For a new file with the same run's weights."""
        sets = [result.model_copy(update={"after": self.scores(result.name)}) for result in summary.sets]
        changes = self.summary_fields(summary.epochs) | {"sets": sets, "warnings": _lasting_warnings(summary)}
        if summary.is_undertrained:
            changes["next_steps"] = summary.next_steps
        return summary.model_copy(update=changes)


class _CropScoring(Scoring):
    def __init__(self, model: ModelFile, data: RunData) -> None:
        self._rows: dict[str, list[Row]] = defaultdict(list)
        for item in data.split.valid:
            self._rows[data.split.set_of(item)].append(item)
        for name, problem in data.split.lost:
            self._rows[name].append(problem)
        by_set = {name: predict(model, name, rows, data.protocol)[0] for name, rows in self._rows.items()}
        super().__init__(model, data, by_set)

    def _own_fields(self, pattern: str | None, epochs: float) -> dict[str, Any]:
        spec, data = self.model.spec, self.data
        causes = advice.root_causes(self.predicted, data.causes, is_untrained=False)
        return {"next_steps": advice.next_steps(self.predicted, data.protocol, spec, causes, pattern, epochs)}

    def report(self, summary: Summary) -> str:
        pairs = list(zip((row for rows in self._rows.values() for row in rows), self.predicted, strict=True))
        return render_report(self.model, pairs, self.data.protocol, summary.problems, summary.next_steps, summary)


class _WholeScoring(Scoring):
    def __init__(self, model: ModelFile, data: RunData) -> None:
        assert data.split.images
        by_set, valid = {}, data.split.images.valid
        self._results = WholeResults(on_true_boxes=read_true_boxes(model, valid))
        for name in data.split.set_names:
            images = [image for image in valid if data.split.set_of(image) == name]
            lost = [problem for of_set, problem in data.split.lost if of_set == name]
            results = read_whole_images(model, name, images, lost, data.protocol)
            by_set[name] = results.predicted
            self._results.add(results)
        super().__init__(model, data, by_set)

    def _own_fields(self, pattern: str | None, epochs: float) -> dict[str, Any]:
        whole = self._results.scores(self.data.protocol)
        return {"whole": whole, "next_steps": whole_next_steps(whole, self.model.spec, pattern)}

    def report(self, summary: Summary) -> str:
        protocol, images = self.data.protocol, self.data.split.images
        return render_whole_report(
            self.model, self._results, protocol, summary.problems, summary.next_steps, summary, images=images
        )


def publish(folder: RunFolder, model: ModelFile, data: RunData, summarise: Callable[[Scoring], Summary]) -> Summary:
    """Write the model, score the written file, and write its readings, its report and its summary."""
    publish_unscored(folder, model.to_bytes(), model.spec.constraint)
    scoring = (_WholeScoring if data.split.images else _CropScoring)(ModelFile(folder.model), data)
    summary = summarise(scoring)
    for name, predicted in scoring.by_set.items():
        folder.outputs.write(folder.results(name), predictions_text(folder.results(name), predicted))
    folder.outputs.write(folder.report, scoring.report(summary))
    # This comes last, so a run that has it has everything.
    _write_summary(folder, summary)
    return summary


def publish_unscored(folder: RunFolder, content: bytes, constraint: Constraint | None) -> None:
    """The old scores go first, so that nothing is ever left to describe the old model as if it were the new."""
    folder.outputs.remove(folder.path.glob(folder.results("*").name))
    if folder.outputs.owns(folder.report):
        values = {"model": str(folder.model), "quoted_model": shlex.quote(str(folder.model)), "problems": []}
        page = render_page("unscored.html", why=UNSCORED, constraint=described(constraint), **values)
        folder.outputs.write(folder.report, page)
    if folder.outputs.owns(folder.summary) and (summary := folder.stored_summary()):
        warnings = [_STALE_SUMMARY, *_lasting_warnings(summary)]
        _write_summary(folder, summary.model_copy(update={"warnings": warnings, "acceptance": []}))
    folder.outputs.write(folder.model, content)


def _lasting_warnings(summary: Summary) -> list[str]:
    return [warning for warning in summary.warnings if warning != _STALE_SUMMARY]


def _write_summary(folder: RunFolder, summary: Summary) -> None:
    folder.outputs.write(folder.summary, summary.model_dump_json(indent=2) + "\n")


def _usable(pattern: str | None, spec: ModelSpec) -> str | None:
    try:
        guide_for(spec.model_copy(update={"constraint": Constraint(pattern=pattern)}))
    except RefusedError:
        return None
    return pattern
