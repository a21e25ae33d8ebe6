"""report.html: one file that opens offline."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from glyphsmith.data.sample import Row, Sample
from glyphsmith.messages import count, duration
from glyphsmith.reading.reader import InspectingReader
from glyphsmith.reports import charts
from glyphsmith.reports.pictures import attention_maps, picture_of
from glyphsmith.reports.predictions import Prediction
from glyphsmith.reports.summary import Summary
from glyphsmith.text.metrics import compare

_MOST_MISTAKES = 30
_MAPPED_CROPS = 3


@dataclass(frozen=True)
class _Mistake:
    name: str
    prediction: Prediction
    picture: str | None


def render_report(summary: Summary, reader: InspectingReader, predicted: Sequence[tuple[Row, Prediction]]) -> str:
    """`predicted` are the validation rows, with the exported model's readings."""
    read = [(row, own) for row, own in predicted if isinstance(row, Sample) and own.text is not None]
    wrong = [(sample, own) for sample, own in read if not own.right]
    wrong.sort(
        key=lambda pair: (compare(pair[1].label, pair[1].text).character_errors, pair[1].confidence), reverse=True
    )
    mapped = [*wrong[:1], *(pair for pair in read[:100] if pair[1].right), *wrong[1:]][:_MAPPED_CROPS]
    history = summary.history
    errors = {
        "Character error rate": [(point.step, 100 * point.cer) for point in history],
        "Crops misread": [(point.step, 100 * (1 - point.accuracy)) for point in history],
    }
    if are_classes := reader.spec.output == "class":
        del errors["Character error rate"]
    losses = {
        "Validation": [(point.step, point.valid_loss) for point in history],
        "Training, with augmentation": [(point.step, point.train_loss) for point in history],
    }
    environment = Environment(loader=PackageLoader("glyphsmith.reports"), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(percent="{:.1%}".format, count=count, duration=duration)
    return environment.get_template("report.html").render(
        summary=summary,
        frame=charts,
        charts=[
            charts.line_chart("Validation errors", errors, summary.best_step, unit="%"),
            charts.line_chart("Loss" if are_classes else "Loss for each character", losses, summary.best_step),
        ],
        wrong=len(wrong),
        mistakes=[_Mistake(Path(own.file).name, own, picture_of(sample)) for sample, own in wrong[:_MOST_MISTAKES]],
        attention=[(own, maps) for sample, own in mapped if (maps := attention_maps(reader, sample))],
        are_classes=are_classes,
    )
