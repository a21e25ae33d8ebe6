"""The suspects that a review walks through."""

import json
import os
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import lines_of, read_text
from glyphsmith.evaluation.summary import Suspect
from glyphsmith.jobs.audit import audit


def suspects_in(folder: Path, saved: Path | None) -> dict[str, str]:
    """Suggested texts by path in the folder, the most suspect first: from a saved `audit --json`, or a new audit."""
    try:
        rows = (
            [Suspect(**json.loads(line)) for line in lines_of(read_text(saved)) if line]
            if saved
            else audit(folder).suspects
        )
    except (ValueError, TypeError):
        raise RefusedError(
            f"{saved} is not what `glyphsmith audit --json` prints. Save that to a file, and give it."
        ) from None
    names = [Path(os.path.relpath(row.file, folder)).as_posix() for row in rows]
    if rows and not any((folder / name).is_file() and not name.startswith("..") for name in names):
        raise RefusedError(f"{saved} names no image in {folder}. Start from the folder where the audit was run.")
    return {name: row.text for name, row in zip(names, rows, strict=True) if row.text != row.label}
