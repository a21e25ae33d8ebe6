"""`glyphsmith.check`: what data holds, and what is wrong with it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from glyphsmith.core.console import showing_messages, tracked
from glyphsmith.core.messages import ImageError, RefusedError, log
from glyphsmith.core.settings.config import load_data_settings
from glyphsmith.core.settings.schema import DataSettings, Settings
from glyphsmith.data.dataset import Dataset, load_datasets
from glyphsmith.data.sources import Data, Source, as_sources
from glyphsmith.document.page import Row
from glyphsmith.evaluation.advice import causes_in, causes_in_labels
from glyphsmith.evaluation.survey import Survey, survey, survey_boxes
from glyphsmith.formats.context import NoTextsError
from glyphsmith.formats.splits import all_parts_of


def check(
    data: Data, *, whole: bool = False, settings: Mapping[str, Any] | None = None, progress: bool = True
) -> Survey:
    """Read every label and open every image of one or more data sets.

    >>> check("crops").problems
    []

    `data` is a path, a glob or a pandas or polars data frame, or a list of those; or else (image, text) pairs.
    With `whole`, or if its boxes have no texts, the data is taken as whole images and not as crops.
    """
    if not (sources := all_parts_of(as_sources(data))):
        raise RefusedError("No data was given. Name at least one folder, file or glob.")
    data_settings = load_data_settings(settings)
    with showing_messages(progress):
        if not whole:
            try:
                return _check_crops(sources, data_settings)
            except NoTextsError:
                log.info("The boxes have no texts to cut crops for, so the data is checked as with --whole.")
        datasets = list(map(_decoded, load_datasets(sources, data_settings, whole=True)))
        labels = [label for dataset in datasets for label in dataset.labels()]
        return survey(datasets, [cause.advice for cause in causes_in_labels(labels, Settings())])


def _check_crops(sources: Sequence[Source], settings: DataSettings) -> Survey:
    datasets = load_datasets(sources, settings)
    crops = [crop for dataset in datasets if dataset.format != "classes" for crop in dataset.pages]
    result = survey(datasets, [cause.advice for cause in causes_in(crops, Settings())])
    if with_boxes := [source for source, dataset in zip(sources, datasets, strict=True) if dataset.has_boxes]:
        try:
            boxes = survey_boxes(load_datasets(with_boxes, settings, whole=True, quiet=True))
            return result.model_copy(update={"boxes": boxes})
        except RefusedError as error:
            # Data that gives crops is not refused for what only whole images would need.
            log.warning("With --whole, the data would be refused. %s", error)
    return result


def _decoded(dataset: Dataset) -> Dataset:
    """A whole image that is cut off still has its header."""
    rows: list[Row] = list(dataset.problems)
    for page in tracked(dataset.pages, len(dataset.pages), "images"):
        try:
            page.load()
            rows.append(page)
        except ImageError as error:
            rows.append(page.problem(str(error), label=""))
    return replace(dataset, rows=rows)
