"""Describing a model file."""

import os
from typing import Any

from glyphsmith.reading.runtime import open_model


def info(model: str | os.PathLike[str]) -> dict[str, Any]:
    """The metadata of a model file or of a run folder's model, with the file's path and size.

    >>> info("run")["alphabet"]
    ['0', '1', '2', ...]
    """
    file, _, spec = open_model(model)
    return {
        "file": str(file),
        "bytes": file.stat().st_size,
        **spec.model_dump(mode="json", exclude={"language": {"grams"}}),
    }
