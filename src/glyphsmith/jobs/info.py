"""Describing a model file."""

import os
from typing import Any

from glyphsmith.core.messages import log
from glyphsmith.modelfile.opening import ModelFile


def info(model: str | os.PathLike[str]) -> dict[str, Any]:
    """The metadata of a model file or of a run folder's model, with the file's path and size.

    >>> info("run")["alphabet"]
    ['0', '1', '2', ...]
    """
    from glyphsmith.evaluation.calibrating import gives_away_labels

    opened = ModelFile(model)
    if gives_away_labels(opened.spec):
        log.warning(
            "%s holds whole labels in its language model. Run `glyphsmith export` on its run before you share it.",
            opened.path,
        )
    return facts_of(opened)


def facts_of(model: ModelFile) -> dict[str, Any]:
    fields = model.spec.model_dump(mode="json", exclude={"language": {"grams"}})
    fields["locator"] = fields.pop("detector")
    return {"file": str(model.path), "bytes": len(model.content), **fields}
