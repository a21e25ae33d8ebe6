"""labels.jsonl. A change touches only the regions of one record."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import name_from
from glyphsmith.core.messages import log
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.checking import name_problems
from glyphsmith.data.image_paths import ImageFile, existing, path_rule_for
from glyphsmith.data.sample import Context
from glyphsmith.data.whole_images import read_whole_set
from glyphsmith.data.writing import whole_label_rows
from glyphsmith.formats.parsers.json_labels import WHOLE_LABELS_FILE
from glyphsmith.web.labelling.label_file import Contents, LabelFile, lines_with_ends, other_label_files, without_end
from glyphsmith.web.labelling.labels import Label, Region, flaw_of, normalised_region
from glyphsmith.web.labelling.pages import page_name, record_of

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

    def _parse(self, text: str) -> _Records:
        lines = lines_with_ends(text if text.strip() else self._taken_over)
        records = dict(records_in(lines, self.path))
        rule = path_rule_for(self.path, [record["file"] for record in records.values()], Context(DataSettings()))
        if rule.last_parts:
            raise RefusedError(
                f"The images are not where {self.path} says. Correct its names, "
                "or label the folder that `glyphsmith convert --whole` writes."
            )
        contents, regions = _Records(lines, home=rule.folder or "."), dict[str, list[Region]]()
        for place, record in records.items():
            path = rule(record["file"]).path
            path = existing(path) or path
            name = page_name(self._name_of(path), Path(path), record.get("page"))
            regions.setdefault(name, []).extend(map(normalised_region, record["regions"]))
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
    return next(filter(None, map(flaw_of, record["regions"])), None)


def _with_regions(row: str, regions: list[Region]) -> str:
    """The rest of the row stays as it was typed."""
    wanted, text = json.loads(row) | {"regions": regions}, json.dumps(regions, ensure_ascii=False)
    for key in _REGIONS_KEY.finditer(row):
        # The word may also stand in a text, or in an inner object.
        with suppress(ValueError):
            changed = row[: key.end()] + text + row[json.JSONDecoder().raw_decode(row, key.end())[1] :]
            if json.loads(changed) == wanted:
                return changed
    return json.dumps(wanted, ensure_ascii=False)


def _in_other_formats(folder: Path) -> str:
    """As the text of a labels.jsonl, which would otherwise hide them from `train`."""
    if not other_label_files(folder, whole=True):
        return ""
    try:
        found = read_whole_set(folder, DataSettings())
    except RefusedError as error:
        raise RefusedError(f"{error} Then label the folder that `glyphsmith convert --whole` writes.") from None
    name_problems(found.problems, rest_are_in="`check --whole --json`")
    log.warning(
        "%s has labels as %s. They are copied to %s with your first label, and `train --whole` then reads only that.",
        folder,
        found.format,
        WHOLE_LABELS_FILE,
    )
    files = (image for image in found.images if isinstance(image.image, ImageFile))
    return whole_label_rows((name_from(folder / WHOLE_LABELS_FILE, Path(image.name)), image) for image in files)
