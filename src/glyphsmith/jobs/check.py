"""`glyphsmith.check`: what data holds, and what is wrong with it."""

from collections.abc import Iterable, Mapping
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.settings.config import load_data_settings
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.checking import check_sets
from glyphsmith.evaluation.causes import causes_in
from glyphsmith.evaluation.survey import Survey, survey


def check(data: PathLike | Iterable[PathLike], *, settings: Mapping[str, Any] | None = None) -> Survey:
    """Read every label and open every image of one or more data sets.

    >>> check("crops").problems
    []
    """
    if not (paths := as_paths(data)):
        raise RefusedError("No data was given. Name at least one folder, file or glob.")
    sets = check_sets(paths, load_data_settings(settings))
    texts = [item.sample for checked in sets if checked.format != "classes" for item in checked.samples]
    return survey(sets, [cause.advice for cause in causes_in(texts, Settings())])
