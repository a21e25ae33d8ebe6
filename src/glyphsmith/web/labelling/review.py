"""What a review walks through: an audit's suspects, or the boxes that a run found. Each comes with a suggestion."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from glyphsmith.core.files import lines_of, read_text
from glyphsmith.core.messages import RefusedError
from glyphsmith.evaluation.results import Suspect, WholeSuspect
from glyphsmith.jobs.audit import audit
from glyphsmith.training.runs.run_folder import RunFolder
from glyphsmith.web.labelling.label_file import LabelFile, lines_with_ends
from glyphsmith.web.labelling.labels import Label, RegionJson, file_and_page, is_model_labelled, page_name
from glyphsmith.web.labelling.region_file import records_in


def suspects_in(file: LabelFile, saved: Path | None) -> dict[str, Label]:
    """By path in the folder, the most suspect first: from a saved `audit --json`, or a new audit."""
    folder, whole = file.folder, file.is_whole
    rows = _saved_suspects(saved, whole) if saved else audit(folder, whole=whole).suspects
    names = [_name_in(folder, row.file, getattr(row, "page", None)) for row in rows]
    if rows and not _has_any(folder, names):
        raise RefusedError(f"{saved} names no image in {folder}. Start from the folder where the audit was run.")
    by_name: dict[str, list[Suspect]] = defaultdict(list)
    for name, row in zip(names, rows, strict=True):
        if row.text != row.label:
            by_name[name].append(row)
    if not whole:
        return {name: own[0].text for name, own in by_name.items()}
    labels = file.labels()
    return {
        name: _corrected(label, own) for name, own in by_name.items() if isinstance(label := labels.get(name), list)
    }


def found_boxes_in(file: LabelFile, run: Path) -> dict[str, Label]:
    """Images with a text that the run could not find come first."""
    listed = RunFolder(run).found_boxes
    if not listed.is_file():
        raise RefusedError(f"There is no {listed}. Give a finished run that was trained on texts without boxes.")
    records = (record for _, record in records_in(lines_with_ends(read_text(listed)), listed))
    found = {
        _name_in(file.folder.resolve(), listed.parent.resolve() / record["file"], record.get("page")): record["regions"]
        for record in records
    }
    if not _has_any(file.folder, found):
        raise RefusedError(f"{listed} names no image in {file.folder}. Give the folder that the run was trained on.")
    lacking = {name: regions for name, regions in found.items() if not all(part.get("points") for part in regions)}
    return lacking | {name: regions for name, regions in found.items() if is_model_labelled(regions)}


def _saved_suspects(saved: Path, whole: bool) -> list[Suspect]:
    try:
        records = [json.loads(line) for line in lines_of(read_text(saved)) if line]
        if any(("points" in record) != whole for record in records):
            kind, remedy = ("crops", "Leave --whole out") if whole else ("whole images", "Give --whole")
            raise RefusedError(f"{saved} is an audit of {kind}. {remedy}.")
        return [(WholeSuspect if whole else Suspect)(**record) for record in records]
    except (ValueError, TypeError):
        raise RefusedError(
            f"{saved} is not what `glyphsmith audit --json` prints. Save that to a file, and give it."
        ) from None


def _name_in(folder: Path, file: str | Path, page: object) -> str:
    return page_name(Path(os.path.relpath(file, folder)).as_posix(), Path(file), page)


def _has_any(folder: Path, names: Iterable[str]) -> bool:
    return any((folder / file_and_page(name)[0]).is_file() and not name.startswith("..") for name in names)


def _corrected(label: list[RegionJson], suspects: Sequence[Suspect]) -> list[RegionJson]:
    """The regions as the audit would have them."""
    regions = [dict(region) for region in label]
    for suspect in suspects:
        assert isinstance(suspect, WholeSuspect)
        if not suspect.label:
            regions.append({"text": suspect.text, "points": list(map(list, suspect.points or ()))})
            continue
        alike = [region for region in regions if region.get("text") == suspect.label]
        if alike and suspect.text:
            min(alike, key=lambda region: _distance(region, suspect))["text"] = suspect.text
    return regions


def _distance(region: RegionJson, suspect: WholeSuspect) -> float:
    if not (region.get("points") and suspect.points):
        return math.inf
    return math.dist(np.mean(region["points"], axis=0), np.mean(suspect.points, axis=0))
