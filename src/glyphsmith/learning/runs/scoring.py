"""What a run folder says about its model.onnx: the readings of the validation crops, the report and the summary."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from glyphsmith.core.errors import RefusedError
from glyphsmith.data.sample import Row
from glyphsmith.data.splitting import Split
from glyphsmith.evaluation.acceptance import acceptance
from glyphsmith.evaluation.causes import Cause
from glyphsmith.evaluation.predictions import Prediction, predict
from glyphsmith.evaluation.summary import Summary
from glyphsmith.learning.runs.run_folder import RunFolder
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import Constraint, ModelSpec
from glyphsmith.output.tables import predictions_text
from glyphsmith.reading.decoding.constraints import guide_for
from glyphsmith.report import advice
from glyphsmith.report.page import described, render_page, render_report
from glyphsmith.text.metrics import Protocol, Scores, score
from glyphsmith.text.shapes import shared_pattern


@dataclass(frozen=True)
class Scoring:
    model: ModelFile
    protocol: Protocol
    split: Split
    by_set: dict[str, list[tuple[Row, Prediction]]]

    @classmethod
    def of(cls, model: ModelFile, split: Split, protocol: Protocol) -> Self:
        rows: dict[str, list[Row]] = defaultdict(list)
        for item in split.valid:
            rows[split.set_of(item)].append(item.sample)
        for name, problem in split.lost:
            rows[name].append(problem)
        by_set = {
            name: list(zip(own, predict(model, name, own, protocol)[0], strict=True)) for name, own in rows.items()
        }
        return cls(model, protocol, split, by_set)

    def predicted(self, set_name: str | None = None) -> list[Prediction]:
        return [own for name, pairs in self.by_set.items() if set_name in (None, name) for _, own in pairs]

    def scores(self, set_name: str | None = None) -> Scores:
        return score(((row.label, row.text) for row in self.predicted(set_name)), self.protocol)

    def summary_fields(self, causes: Sequence[Cause], epochs: float) -> dict[str, Any]:
        """Those that follow from the model file."""
        predicted, spec = self.predicted(), self.model.spec
        labels = [item.sample.label for item in self.split.measured]
        pattern = None if self.protocol.whole else _usable(shared_pattern(labels), spec)
        first = advice.root_causes(predicted, causes, is_untrained=False)
        return {
            "after": self.scores(),
            "acceptance": acceptance(predicted),
            "suggested_pattern": pattern,
            "next_steps": advice.next_steps(predicted, self.protocol, spec, first, pattern, epochs),
        }

    def write(self, folder: RunFolder, summary: Summary) -> None:
        """summary.json comes last, so a run that has it has everything."""
        for name in self.by_set:
            folder.outputs.write(folder.results(name), predictions_text(folder.results(name), self.predicted(name)))
        pairs = [pair for own in self.by_set.values() for pair in own]
        report = render_report(self.model, pairs, self.protocol, summary.problems, summary.next_steps, summary)
        folder.outputs.write(folder.report, report)
        write_summary(folder, summary)


def write_summary(folder: RunFolder, summary: Summary) -> None:
    folder.outputs.write(folder.summary, summary.model_dump_json(indent=2) + "\n")


def withdraw_scores(folder: RunFolder, constraint: Constraint | None, why: str) -> None:
    """Before model.onnx is replaced, so that nothing is left to describe the old one as if it were the new."""
    folder.outputs.remove(folder.path.glob(folder.results("*").name))
    if folder.outputs.owns(folder.report):
        values = {"model": str(folder.model), "quoted_model": shlex.quote(str(folder.model)), "problems": []}
        page = render_page("unscored.html", why=why, constraint=described(constraint), **values)
        folder.outputs.write(folder.report, page)


def _usable(pattern: str | None, spec: ModelSpec) -> str | None:
    try:
        guide_for(spec.model_copy(update={"constraint": Constraint(pattern=pattern)}))
    except RefusedError:
        return None
    return pattern
