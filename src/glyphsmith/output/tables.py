"""Readings as JSON lines, and as rows of CSV that a spreadsheet shows as they are."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from glyphsmith.evaluation.predictions import Prediction

_FORMULA_STARTS = ("=", "+", "-", "@")
_COLUMNS = ["data", "file", "label", "text", "confidence", "right", "error"]


def csv_line(cells: Iterable[object]) -> str:
    """One row with its line end. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\r\n").writerow(
        f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell for cell in cells
    )
    return line.getvalue()


def predictions_text(path: Path, predicted: Sequence["Prediction"]) -> str:
    """In the format that `path` calls for."""
    rows = ({key: getattr(row, key) for key in _COLUMNS} for row in predicted)
    if path.suffix.lower() == ".csv":
        # The byte order mark is how a spreadsheet learns that the file is UTF-8.
        return "\ufeff" + csv_line(_COLUMNS) + "".join(csv_line(row.values()) for row in rows)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
