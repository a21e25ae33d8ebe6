"""`glyphsmith.check`: what data holds, and what is wrong with it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.messages import log
from glyphsmith.core.settings.config import load_data_settings
from glyphsmith.core.settings.schema import DataSettings, Settings
from glyphsmith.data.checking import check_sets
from glyphsmith.data.described_splits import all_parts_of
from glyphsmith.data.sample import NoTextsError
from glyphsmith.data.whole_images import check_whole_sets, read_whole_set, without_damaged
from glyphsmith.evaluation.causes import causes_in, causes_in_labels
from glyphsmith.evaluation.survey import BoxSurvey, Survey, survey, survey_boxes, survey_whole


def check(
    data: PathLike | Iterable[PathLike], *, whole: bool = False, settings: Mapping[str, Any] | None = None
) -> Survey:
    """Read every label and open every image of one or more data sets.

    >>> check("crops").problems
    []

    With `whole`, or if its boxes have no texts, the data is taken as whole images and not as crops.
    """
    if not (paths := all_parts_of(as_paths(data))):
        raise RefusedError("No data was given. Name at least one folder, file or glob.")
    data_settings = load_data_settings(settings)
    try:
        sets = [] if whole else check_sets(paths, data_settings)
    except NoTextsError:
        log.info("The boxes have no texts to cut crops for, so the data is checked as with --whole.")
        sets = []
    if not sets:
        return _survey_images(paths, data_settings)
    texts = [item for checked in sets if checked.format != "classes" for item in checked.samples]
    result = survey(sets, [cause.advice for cause in causes_in(texts, Settings())])
    if with_boxes := [checked.path for checked in sets if checked.has_boxes]:
        return result.model_copy(update={"boxes": _boxes(with_boxes, data_settings)})
    return result


def _survey_images(paths: Sequence[Path], settings: DataSettings) -> Survey:
    sets = [without_damaged(found) for found in check_whole_sets(paths, settings)]
    texts = [text for found in sets for image in found.images for text in image.texts]
    return survey_whole(sets, [cause.advice for cause in causes_in_labels(texts, Settings())])


def _boxes(paths: Sequence[Path], settings: DataSettings) -> BoxSurvey | None:
    """Data that gives crops is not refused for what only whole images would need."""
    try:
        return survey_boxes([read_whole_set(path, settings, quiet=True) for path in paths])
    except RefusedError as error:
        log.warning("With --whole, the data would be refused. %s", error)
        return None
