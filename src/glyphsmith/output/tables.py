"""Readings as CSV and JSON lines."""

import json
from collections.abc import Sequence
from pathlib import Path

from glyphsmith.evaluation.predictions import Prediction
from glyphsmith.output.spreadsheet import csv_line

_COLUMNS = ["data", "file", "label", "text", "confidence", "right", "error"]


def predictions_text(path: Path, predicted: Sequence[Prediction]) -> str:
    """In the format that `path` calls for."""
    rows = ({key: getattr(row, key) for key in _COLUMNS} for row in predicted)
    if path.suffix.lower() == ".csv":
        # The byte order mark is how a spreadsheet learns that the file is UTF-8.
        return "\ufeff" + csv_line(_COLUMNS) + "".join(csv_line(row.values()) for row in rows)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
