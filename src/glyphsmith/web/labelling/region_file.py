"""labels.jsonl. A change touches only the regions of one record."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, FiniteFloat, StrictBool, ValidationError

from glyphsmith.core.files import name_from
from glyphsmith.core.messages import RefusedError, log
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.checking import name_problems
from glyphsmith.data.dataset import load_datasets
from glyphsmith.document.page import Region
from glyphsmith.formats import WHOLE_LABELS_FILE
from glyphsmith.formats.columns import find_box_columns
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import ImageFile, existing, path_rule_for
from glyphsmith.formats.writers.labels import whole_label_rows
from glyphsmith.media.outlines import Point, clockwise, quad_of
from glyphsmith.text.transcripts import MOST_CHARACTERS
from glyphsmith.web.labelling.label_file import Contents, LabelFile, lines_with_ends, other_label_files, without_end
from glyphsmith.web.labelling.labels import (
    Label,
    RegionJson,
    check_text,
    json_regions,
    normalised,
    page_name,
    record_of,
    regions_of,
)

_REGIONS_KEY = re.compile(r'"regions"\s*:\s*')


@dataclass(kw_only=True)
class _Records(Contents):
    # The folder that the records' names count from.
    home: str


class RegionFile(LabelFile):
    """Labels that the folder has in another format are taken over, and written with the first change."""

    is_whole = True
    _contents: _Records

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, WHOLE_LABELS_FILE)
        self._taken_over = "" if self._read().strip() else _in_other_formats(folder)

    def label_of(self, regions: Sequence[Region]) -> Label:
        return [{"text": region.text, "points": list(map(list, region.points))} for region in regions]

    def check(self, label: Label, size_of_image: Callable[[], Point] | None) -> None:
        if isinstance(label, str):
            raise RefusedError(f"A label in {self.path.name} is a list of regions.")
        if flaw := next(filter(None, map(_flaw_of_region, label)), None):
            raise RefusedError(f"These regions cannot be saved, since {flaw}. Reload the page.")
        if label and size_of_image:
            _check_usable(regions_of(label), size_of_image())

    def new_file_of(self, labels: Mapping[str, Label]) -> str:
        records = (record_of(self.folder.absolute() / name) | {"regions": own} for name, own in labels.items())
        return "".join(json.dumps(record) + "\n" for record in records)

    def _parse(self, text: str) -> _Records:
        lines = lines_with_ends(text if text.strip() else self._taken_over)
        records = dict(records_in(lines, self.path))
        rule = path_rule_for(self.path, [record["file"] for record in records.values()], Context(DataSettings()))
        if rule.last_parts:
            raise RefusedError(
                f"The images are not where {self.path} says. Correct its names, "
                "or label the folder that `glyphsmith convert --whole` writes."
            )
        contents, regions = _Records(lines, home=rule.folder or "."), dict[str, list[RegionJson]]()
        for place, record in records.items():
            path = rule(record["file"]).path
            path = existing(path) or path
            name = page_name(self._name_of(path), Path(path), record.get("page"))
            regions.setdefault(name, []).extend(json_regions(normalised(record["regions"])))
            contents.places.setdefault(name, []).append(place)
        contents.labels.update(regions)
        return contents

    def _save(self, name: str, label: Label | None, earlier_row: str | None) -> None:
        assert not isinstance(label, str)
        contents = self._contents
        places = contents.places.get(name, [len(contents.lines)])
        rows: dict[int, str | None] = dict.fromkeys(places)
        if label is not None:
            listed = Path(os.path.relpath(self.folder / name, contents.home)).as_posix()
            row = earlier_row or json.dumps(record_of(listed) | {"regions": []}, ensure_ascii=False)
            if name in contents.places:
                row = without_end(contents.lines[places[0]])
            rows[places[0]] = _with_regions(row, label)
        lines = contents.changed(rows)
        self._write(lines)
        self._taken_over = ""
        contents.take(lines, name, label, places[:1])


def records_in(lines: list[str], file: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each with its place. A file that `train` might read otherwise than the page is refused."""
    for place, line in enumerate(lines):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if flaw := _flaw_of_record(record):
            raise RefusedError(
                f"{file}, line {place + 1}: {flaw}. Correct the line, "
                "or label the folder that `glyphsmith convert --whole` writes."
            )
        yield place, record


def _flaw_of_record(record: object) -> str | None:
    if not isinstance(record, dict):
        return "this is not one JSON object"
    if not (isinstance(record.get("file"), str) and isinstance(record.get("regions"), list)):
        return "the record lacks `file` or `regions`"
    return next(filter(None, map(_flaw_of_region, record["regions"])), None)


class _KnownKeys(BaseModel):
    text: str | None = None
    points: list[tuple[FiniteFloat, FiniteFloat]] | None = None
    ignore: StrictBool = False


def _flaw_of_region(region: object) -> str | None:
    """Why the page could not show it."""
    if not isinstance(region, dict):
        return "a region is not an object"
    try:
        known = _KnownKeys.model_validate(region)
    except ValidationError as error:
        return f"a region's `{error.errors()[0]['loc'][0]}` is not as Glyphsmith writes it"
    if known.points and len(known.points) < 3:
        return "a region has fewer than three points"
    if region.keys() - _KnownKeys.model_fields.keys() and find_box_columns([key for key in region if key != "points"]):
        return "a region has its box under another key than `points`"
    return None


def _with_regions(row: str, regions: list[RegionJson]) -> str:
    """The rest of the row stays as it was typed."""
    wanted, text = json.loads(row) | {"regions": regions}, json.dumps(regions, ensure_ascii=False)
    for key in _REGIONS_KEY.finditer(row):
        # The word may also stand in a text, or in an inner object.
        with suppress(ValueError):
            changed = row[: key.end()] + text + row[json.JSONDecoder().raw_decode(row, key.end())[1] :]
            if json.loads(changed) == wanted:
                return changed
    return json.dumps(wanted, ensure_ascii=False)


def _check_usable(regions: Sequence[Region], size: Point) -> None:
    for place, region in enumerate(regions, 1):
        if not (points := region.points):
            # A transcript may have line breaks.
            for line in region.text.split("\n"):
                check_text(line, MOST_CHARACTERS)
            continue
        check_text(region.text)
        try:
            quad_of(points, (points[0], clockwise(points)[1]) if len(points) == 4 else None, size)
        except ValueError as error:
            raise RefusedError(f"Box {place} cannot be used: {error}. Move it, or delete it.") from None


def _in_other_formats(folder: Path) -> str:
    """As the text of a labels.jsonl, which would otherwise hide them from `train`."""
    if not other_label_files(folder, whole=True):
        return ""
    try:
        (found,) = load_datasets([folder], DataSettings(), whole=True)
    except RefusedError as error:
        raise RefusedError(f"{error} Then label the folder that `glyphsmith convert --whole` writes.") from None
    name_problems(found.problems, rest_are_in="`check --whole --json`")
    log.warning(
        "%s has labels as %s. They are copied to %s with your first label, and `train --whole` then reads only that.",
        folder,
        found.format,
        WHOLE_LABELS_FILE,
    )
    files = (page for page in found.pages if isinstance(page.image, ImageFile))
    return whole_label_rows((name_from(folder / WHOLE_LABELS_FILE, Path(page.name)), page) for page in files)
