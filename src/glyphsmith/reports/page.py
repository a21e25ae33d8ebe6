"""report.html: one file that opens offline."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from glyphsmith.data.sample import Sample
from glyphsmith.errors import ImageError
from glyphsmith.images.loading import load_image
from glyphsmith.messages import count, duration
from glyphsmith.reading.decoding import Reading
from glyphsmith.reports import charts
from glyphsmith.reports.summary import Summary
from glyphsmith.text.metrics import compare

_MOST_MISTAKES = 30
_LARGEST_PICTURE = (1200, 96)


@dataclass(frozen=True)
class _Mistake:
    name: str
    label: str
    reading: Reading
    picture: str | None


def render_report(summary: Summary, samples: Sequence[Sample], readings: Sequence[Reading]) -> str:
    """`readings` are the exported model's, of the validation `samples`."""
    wrong = [
        (sample, reading) for sample, reading in zip(samples, readings, strict=True) if sample.label != reading.text
    ]
    wrong.sort(
        key=lambda pair: (compare(pair[0].label, pair[1].text).character_errors, pair[1].confidence), reverse=True
    )
    history = summary.history
    errors = {
        "Character error rate": [(point.step, 100 * point.cer) for point in history],
        "Crops misread": [(point.step, 100 * (1 - point.accuracy)) for point in history],
    }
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
            charts.line_chart("Loss for each character", losses, summary.best_step),
        ],
        wrong=len(wrong),
        mistakes=[
            _Mistake(Path(sample.name).name, sample.label, reading, _picture(sample))
            for sample, reading in wrong[:_MOST_MISTAKES]
        ],
    )


def _picture(sample: Sample) -> str | None:
    try:
        image = Image.fromarray(load_image(sample.image.read()))
    except ImageError:
        return None
    image.thumbnail(_LARGEST_PICTURE)
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
