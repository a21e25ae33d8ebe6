"""Describing a model file."""

import os
from typing import Any

from glyphsmith.modelfile.opening import ModelFile


def info(model: str | os.PathLike[str]) -> dict[str, Any]:
    """The metadata of a model file or of a run folder's model, with the file's path and size.

    >>> info("run")["alphabet"]
    ['0', '1', '2', ...]
    """
    return facts_of(ModelFile(model))


def facts_of(model: ModelFile) -> dict[str, Any]:
    fields = model.spec.model_dump(mode="json", exclude={"language": {"grams"}})
    return {"file": str(model.path), "bytes": len(model.content), **fields}
