"""The state of labelling one folder: what to offer next, what a decision does, and how far the work has come."""

import hashlib
import json
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any, get_args

from glyphsmith.annotate.proposals import lacks_text, ranked, with_texts
from glyphsmith.core.messages import ImageError, RefusedError, list_names, log
from glyphsmith.document.page import Outline, Page, Region
from glyphsmith.document.reasons import in_words
from glyphsmith.media.folders import images_in
from glyphsmith.media.image_formats import read_header
from glyphsmith.media.outlines import Point
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.text.alphabet import normalise
from glyphsmith.text.direction import direction_for_model
from glyphsmith.web.labelling.folder_state import Decision, FolderState, Journal
from glyphsmith.web.labelling.label_file import ConflictError, LabelFile
from glyphsmith.web.labelling.labels import (
    UNWRITABLE,
    Label,
    file_and_page,
    is_model_labelled,
    json_regions,
    normalised,
    page_named,
    page_names,
    regions_of,
    texts_of,
)
from glyphsmith.web.labelling.list_file import ListFile
from glyphsmith.web.labelling.region_file import RegionFile
from glyphsmith.web.labelling.worklist import State, Worklist

_RECENT = 50
_MOST_RANKED = 3000
_MOST_LISTED_CHARACTERS = 200


@dataclass(frozen=True)
class Offer:
    """`label` is what the label file has. `note` says where the suggestion came from, or what went wrong.

    A whole image has the `confidences` of its suggested regions, and a `size`, unless it cannot be opened.
    """

    file: str
    label: Label | None
    suggestion: Label
    confidence: float | None = None
    note: str | None = None
    state: State = "left"
    confidences: Sequence[float | None] = ()
    size: Point | None = None
    is_suspect: bool = False


class Session:
    """With `suspects`, which are suggestions by file, it walks through those in place of the unlabelled images."""

    def __init__(
        self, folder: Path, model: ModelFile, suspects: Mapping[str, Label] | None = None, file: LabelFile | None = None
    ) -> None:
        self.folder, self.file, self.status = folder, file or open_labels(folder, whole=False), ""
        self.whole = whole = self.file.is_whole
        self.suggest_with(model)
        names = _names_in(folder, whole)
        self.file.check_writable()
        self.kept, self._journal = FolderState(folder, whole), Journal(folder, whole)
        with self.file.lock:
            self.identity = self.kept.identity()
        self._names, self._suspects = dict.fromkeys(names), suspects
        self._labels, self._edition = self.file.labels(), self.file.edition
        if suspects is None:
            order = Random(0).sample(names, len(names))
        else:
            order = [name for name in suspects if name in self._names]
        # By this, a page that was opened for other suspects, or for none, knows to start afresh.
        self.review = None if suspects is None else hashlib.sha256(json.dumps(order).encode()).hexdigest()[:16]
        self._worklist = Worklist(order, self._state_of)
        # A copy of a refused decision may still be on its way, and must not take effect when its cause has gone.
        self._refused: dict[str, ConflictError | RefusedError] = {}
        self.decided_at = time.monotonic()
        self._lock = threading.Lock()

    def has(self, name: str) -> bool:
        # Checked again each time: the image may have been replaced by a link since.
        return name in self._names and _is_inside(self.folder / file_and_page(name)[0], self.folder)

    def size_of(self, name: str) -> Point:
        """Upright. Raises `ImageError`."""
        page = page_named(self.folder, name)
        return read_header(page.image.read(), page.number, lambda _: None).size

    def labels(self) -> dict[str, Label]:
        with self._lock:
            self._catch_up()
            return {name: label for name, label in self._labels.items() if name in self._names}

    def unlabelled(self) -> list[str]:
        with self._lock:
            return [name for name in self._names if name not in self._labels and self._state_of(name) != "unreadable"]

    def files_of(self, names: Iterable[str]) -> list[Path]:
        """Those that `train` can take as unlabelled images, which a TIFF's pages are not."""
        return [file for name in names if (file := self.folder.absolute() / name).is_file()]

    def has_unreadable(self) -> bool:
        with self._lock:
            return any(self._plain_state_of(name) == "unreadable" for name in self._journal.decided)

    def is_rtl(self) -> bool | None:
        """Of most of the latest labels, if there are any."""
        with self._lock:
            texts = [text for label in list(self._labels.values())[-_RECENT:] for text in texts_of(label)]
        return direction_for_model(texts) == "rtl" if texts else None

    def offer(self, tab: str, name: str | None = None, besides: str | None = None) -> Offer | None:
        with self._lock:
            self._catch_up()
            if (name := self._worklist.lease(tab, name, besides)) is None:
                return None
            entry = self._journal.decided.get(name)
            offer = Offer(name, self._labels.get(name), self.file.label_of([]), state=self._state_of(name))
        if self.whole:
            with suppress(ImageError):
                offer = replace(offer, size=self.size_of(name))
        if self._suspects and name in self._suspects:
            return replace(offer, suggestion=self._suspects[name], is_suspect=True)
        if offer.label is None and entry and entry.action == "label" and entry.text is not None:
            note = f"You gave this label earlier, and it has left {self.file.path.name} since."
            return replace(offer, suggestion=entry.text, note=note)
        page = page_named(self.folder, name, regions_of(offer.label))
        return self._completed(offer, page) if any(map(lacks_text, page.regions)) else self._proposed(offer, page)

    def read_box(self, name: str, points: Outline) -> Region:
        """Raises `ImageError`."""
        box = [Region(points=points)]
        self.file.check(self.file.label_of(box), partial(self.size_of, name))
        page = with_texts(self.model, page_named(self.folder, name, box))
        if page.error:
            raise page.error
        return page.regions[0]

    def decide(self, decision: Decision) -> Label | None:
        """The label that the image has afterwards. A decision whose id has been seen gets its first answer again."""
        name, action, was = decision.file, decision.action, normalised(decision.was)
        label = {"skip": was, "unreadable": None}.get(action, normalised(decision.text))
        with self._lock:
            if decision.id in self._journal.ids:
                return label
            if decision.id in self._refused:
                raise self._refused[decision.id]
            try:
                removed_row = None if action == "skip" else self._save(name, action, label, was)
            except (ConflictError, RefusedError) as error:
                if decision.id:
                    self._refused[decision.id] = error
                raise
            in_review = name in (self._suspects or ()) if decision.in_review is None else decision.in_review
            self._journal.add(replace(decision, text=label, was=was, in_review=in_review, removed_row=removed_row))
            self._catch_up()
            self._worklist.update(name)
            self.decided_at = time.monotonic()
        return label

    def progress(self) -> dict[str, Any]:
        """`right` of the last `suggested` labels were accepted as they came. The later `moment` is the truer."""
        with self._lock:
            self._catch_up()
            entries = (entry for entry in reversed(self._journal.latest.values()) if not entry.in_review)
            judged = (entry for entry in entries if entry.action == "label" and entry.suggested is not None)
            recent, counts = list(islice(judged, _RECENT)), self._worklist.counts
            return {state: counts[state] for state in get_args(State)} | {
                "total": counts.total(),
                "right": sum(entry.text == entry.suggested for entry in recent),
                "suggested": len(recent),
                "status": self.status,
                "review": self.review,
                "has_label_file": self.file.path.exists(),
                "moment": time.time(),
            }

    def listing(self, state: State | None, search: str, shown: slice) -> dict[str, Any]:
        """How many images are in this state and have `search` in their names or labels, and some of them, by name."""
        with self._lock:
            self._catch_up()
            labels, states = dict(self._labels), self._worklist.states
            # A review's list also has the images that are no suspects.
            states = {name: states.get(name) or self._plain_state_of(name) for name in self._names}

        def text_of(name: str) -> str | None:
            return " / ".join(texts_of(labels[name])) if name in labels else None

        def listed(name: str) -> dict[str, Any]:
            text, lacking = text_of(name), sum(map(lacks_text, regions_of(labels.get(name))))
            text = text and text[:_MOST_LISTED_CHARACTERS]
            return {"file": name, "state": states[name], "text": text, "boxes_without_text": lacking}

        search = normalise(search).casefold()
        names = [
            name
            for name, own in states.items()
            if state in (None, own)
            and (search in normalise(name).casefold() or search in (text_of(name) or "").casefold())
        ]
        return {"total": len(names), "images": list(map(listed, names[shown]))}

    def revisit_skipped(self) -> None:
        with self._lock:
            self._worklist.revisit_skipped()

    def suggest_with(self, model: ModelFile) -> None:
        self.model, self._pipeline = model, Pipeline.of(model, self.whole)
        # Ranking reads the very images that are offered next.
        self._read_ahead: dict[str, Page] = {}

    def adopt(self, model: ModelFile) -> None:
        """Suggest with this model from now on, and put first the images that it would learn most from."""
        self.suggest_with(model)
        with self._lock:
            left = self._worklist.names_in("left")
        # One thread, so that the page's own requests find a free core.
        alone = ModelFile(model.path, 1, content=model.content).constrained(model.spec.constraint)
        pages, keys = (page_named(self.folder, name) for name in left[:_MOST_RANKED]), {}
        for page, key in ranked(Pipeline.of(alone, self.whole), pages, Random(len(left))):
            self._read_ahead[page.name], keys[page.name] = page, key
        with self._lock:
            self._worklist.reorder(keys)

    def _proposed(self, offer: Offer, page: Page) -> Offer:
        read = self._read_ahead.pop(page.name, None) or self._pipeline.read([page])[0]
        if read.error:
            return replace(offer, note=f"This cannot be read: {read.error}")
        # Whoever labels an image sees its quality, but not that it is of the wrong kind.
        hint = in_words([own for own in read.reasons if own in ("whole_image", "two_rows")], read.hints)
        label, note = self.file.label_of(read.regions), hint and f"Note: {hint}"
        confidences = [region.confidence for region in read.regions if region.points]
        return replace(offer, suggestion=label, confidence=read.confidence, note=note, confidences=confidences)

    def _completed(self, offer: Offer, page: Page) -> Offer:
        """The saved regions, with a reading for each box that has no text."""
        read, label = with_texts(self.model, page), json_regions(offer.label).copy()
        if read.error:
            return replace(offer, suggestion=label, note=f"This cannot be read: {read.error}")
        confidences, note = list[float | None]([None] * len(label)), "The saved boxes, with suggested texts"
        for at, region in enumerate(read.regions):
            if lacks_text(page.regions[at]):
                label[at], confidences[at] = label[at] | {"text": region.text}, region.confidence
        return replace(offer, suggestion=label, confidence=read.confidence, note=note, confidences=confidences)

    def _save(self, name: str, action: str, label: Label | None, was: Label | None) -> str | None:
        if action == "label" and label is None:
            raise RefusedError("A label needs a text.")
        try:
            if label is not None:
                # What is restored has been in the file before, whatever its faults.
                self.file.check(label, partial(self.size_of, name) if action == "label" else None)
        except ImageError as error:
            raise RefusedError(f"{name} cannot be labelled: {error}") from None
        return self.file.change(name, label, was, self._journal.removed_rows.get(name))

    def _catch_up(self) -> None:
        """With what another program has done to the label file."""
        self._labels = self.file.labels()
        if self._edition != self.file.edition:
            self._edition = self.file.edition
            self._worklist.update_all()

    def _state_of(self, name: str) -> State:
        if self._suspects is None or name not in self._suspects:
            return self._plain_state_of(name)
        if self._plain_state_of(name) == "unreadable":
            return "unreadable"
        if self._is_reviewed(name, self._suspects[name]):
            return "labelled"
        latest = self._journal.latest.get(name)
        return "skipped" if latest and latest.action == "skip" and latest.in_review else "left"

    def _is_reviewed(self, name: str, suggestion: Label) -> bool:
        entry = self._journal.decided.get(name)
        if not (entry and entry.in_review and self._is_confirmed(name)):
            return False
        # A review of its texts has not shown the boxes that a run found for them.
        if is_model_labelled(suggestion):
            return is_model_labelled(entry.suggested) or all(region.points for region in regions_of(entry.text))
        return True

    def _plain_state_of(self, name: str) -> State:
        label, decided, latest = self._labels.get(name), self._journal.decided.get(name), self._journal.latest.get(name)
        if label is None:
            if decided and decided.action == "unreadable":
                return "unreadable"
        elif not is_model_labelled(label) and (self._is_confirmed(name) or not any(map(lacks_text, regions_of(label)))):
            return "labelled"
        return "skipped" if latest and latest.action == "skip" else "left"

    def _is_confirmed(self, name: str) -> bool:
        """Whether the label that it has now was accepted on the page."""
        entry = self._journal.decided.get(name)
        return entry is not None and entry.action == "label" and entry.text == self._labels.get(name)


def open_labels(folder: Path, whole: bool) -> LabelFile:
    if not folder.is_dir():
        raise RefusedError(f"{folder} is not a folder. Give the folder that holds the images.")
    file = RegionFile(folder) if whole else ListFile(folder)
    file.labels()
    return file


def _is_inside(file: Path, folder: Path) -> bool:
    return file.resolve().is_relative_to(folder.resolve())


def _names_in(folder: Path, whole: bool) -> list[str]:
    names = {file.relative_to(folder).as_posix(): _is_inside(file, folder) for file in images_in(folder)}
    usable = [name for name, is_inside in names.items() if is_inside and not UNWRITABLE.search(name)]
    if left_out := sorted(names.keys() - usable):
        log.warning(
            "Left out, as links out of the folder or for a tab or broken character in the name: %s.",
            list_names(left_out),
        )
    if not usable:
        raise RefusedError(f"There are no images in {folder}. Give the folder that holds them.")
    return [page for name in usable for page in page_names(name, folder / name)] if whole else usable
