"""What makes a run the run that it is, so that `--resume` cannot turn it into another unnoticed."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from glyphsmith.core.messages import RefusedError, count, log
from glyphsmith.core.settings.config import given, load_settings
from glyphsmith.core.settings.schema import FREE_ON_RESUME, Role, Settings, keys_with, with_earlier_defaults
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page
from glyphsmith.text.charsets import is_named
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.bases import is_path

_BUDGET, _GOAL, _HARDWARE = keys_with(Role.BUDGET), keys_with(Role.GOAL), keys_with(Role.HARDWARE)
# Rises when the same files of pages, boxes or pairs give other samples, or another split of them.
_CUTTING = 3
_REMEDY = "or start a new run from this one's model with --base and another --out."


def _digest(parts: Iterable[object]) -> str:
    """Of their lines, of which there may be a million."""
    digest = hashlib.sha256()
    for place, part in enumerate(parts):
        digest.update((f"\n{part}" if place else str(part)).encode(errors="replace"))
    return digest.hexdigest()


class _Fingerprint(BaseModel):
    count: int
    images: str
    labels: str

    @classmethod
    def of(cls, pages: Sequence[Page], whole: bool) -> Self:
        # Of large data, most images are unopened, and are known by their names.
        images = (page.digest or page.name.replace("\\", "/").rpartition("/")[2] for page in pages)
        boxes = (
            (page.source, box.text or None, box.ignored, [round(number, 1) for number in chain(*box.points)])
            for page in pages
            for box in page.regions
        )
        labels = boxes if whole else (f"{page.source} {page.text}" for page in pages)
        return cls(count=len(pages), images=_digest(images), labels=_digest(labels))

    def change_to(self, now: Self) -> str | None:
        if self.count != now.count:
            return f"it had {count(self.count, 'sample')}, and has {now.count:,}"
        if self.images != now.images:
            return "its images, or their order, differ"
        return "its labels differ" if self.labels != now.labels else None


class Identity(BaseModel):
    """`asked` are the settings that were given at the start, and `settings` all that are in force."""

    asked: dict[str, Any]
    settings: dict[str, Any]
    train: _Fingerprint
    valid: _Fingerprint
    texts: str
    cutting: int = 1
    unlabelled: str | None = None

    @classmethod
    def of(cls, asked: dict[str, Any], settings: Settings, split: Split) -> Self:
        texts = [
            hashlib.sha256(file.read_bytes()).hexdigest()
            for file in (settings.synth_words, settings.synth_text)
            if file
        ]
        return cls(
            asked=asked,
            settings=as_stored(settings),
            train=_Fingerprint.of(split.train_pages, split.whole),
            valid=_Fingerprint.of(split.valid_pages, split.whole),
            texts=_digest(texts),
            cutting=_CUTTING,
            unlabelled=_digest(Path(file).name for file in split.unlabelled.files) if settings.unlabelled else None,
        )

    def data_change_to(self, now: Self) -> str | None:
        for name, then, at_present in (("training", self.train, now.train), ("validation", self.valid, now.valid)):
            if change := then.change_to(at_present):
                return f"the {name} data has changed: {change}"
        return "the file of texts to render has changed" if self.texts != now.texts else None

    def refuse_other_data(self, now: Self, has_origins: bool) -> None:
        # A folder that a camera goes on filling must not keep a run from going on.
        if self.unlabelled not in (None, now.unlabelled):
            log.warning("The unlabelled images have changed since the run stopped. It goes on with the present ones.")
        if not (change := self.data_change_to(now)):
            return
        if self.cutting == now.cutting:
            raise RefusedError(f"This run cannot go on, since {change}. Put the data back as it was, {_REMEDY}")
        # Whole images keep their numbers, so only their boxes can have been read otherwise.
        has_same_images = (self.train.images, self.valid.images) == (now.train.images, now.valid.images)
        if not (has_origins or (self.settings.get("whole") and has_same_images)):
            raise RefusedError(
                f"This run cannot go on, since {change}. An earlier release began it, and may have misread or passed "
                f"over some of these files. If they have changed, put them back as they were; {_REMEDY}"
            )
        log.warning(
            "This release cuts or splits such data otherwise than the one that began the run, and %s. "
            "The run goes on, but may now validate on lines that it has trained on. Score it with `glyphsmith eval`.",
            change,
        )

    def refuse_disagreement(self, team: Team) -> None:
        leader, *others = team.gather(self, Identity)
        for rank, other in enumerate(others, 1):
            ours, theirs = leader._shared_settings(), other._shared_settings()
            keys = sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key))
            change = leader.data_change_to(other) or (keys and f"the setting `{keys[0]}` differs")
            if not change and leader.unlabelled != other.unlabelled:
                change = "the unlabelled images differ"
            if change:
                raise RefusedError(
                    f"Process {rank} would not train the same run as process 0: between them, {change}. "
                    "Give every machine the same command and a copy of the same data."
                )

    def asked_with(self, asked: Settings) -> dict[str, Any]:
        return self.asked | {key: value for key, value in as_stored(asked).items() if key in _HARDWARE}

    def _shared_settings(self) -> dict[str, Any]:
        """Those that all processes must have in common."""
        # The last two may be paths, which differ between machines.
        may_differ = (FREE_ON_RESUME - {*_BUDGET, *_GOAL}) | {"base", "charset"}
        return {key: value for key, value in self.settings.items() if key not in may_differ}

    def continued(self, asked: Settings) -> Settings:
        """The run's own settings, with those changes that it can take."""
        wanted = as_stored(asked)
        stored = with_earlier_defaults(self.settings)
        was = Settings().model_dump(mode="json", exclude_none=True) | stored
        changes = [
            f"`{key}` was {was.get(key, 'unset')}, and is now {value}"
            for key, value in wanted.items()
            if key not in FREE_ON_RESUME and value not in (was.get(key), self.asked.get(key))
        ]
        if changes:
            raise RefusedError(
                f"This run cannot go on with other settings: {'; '.join(changes)}. Leave them out, {_REMEDY}"
            )
        for key in _BUDGET:
            if key in wanted and wanted[key] < self.settings.get(key, 0):
                raise RefusedError(
                    f"This run has a budget of --{key} {self.settings[key]:g}, which can grow but not shrink. "
                    "Leave it out. `glyphsmith export` writes the best model so far."
                )
        # A budget is replaced whole, or the limit that ended the run would end it again.
        has_budget = any(key in wanted and wanted[key] != self.settings.get(key) for key in _BUDGET)
        kept = {key: value for key, value in stored.items() if not (has_budget and key in _BUDGET)}
        kept = {key: value for key, value in kept.items() if key not in _HARDWARE or key in self.asked}
        return load_settings(None, kept | {key: value for key, value in wanted.items() if key in FREE_ON_RESUME})

    def differs_in(self, role: Role, settings: Settings) -> bool:
        return any(getattr(settings, key) != self.settings.get(key) for key in keys_with(role))


def as_stored(settings: Settings) -> dict[str, Any]:
    return with_absolute_paths(settings).model_dump(mode="json", include=set(given(settings)))


def with_absolute_paths(settings: Settings) -> Settings:
    """So that they hold from any folder."""
    paths: dict[str, Any] = {}
    for key, value in given(settings).items():
        if isinstance(value, Path):
            paths[key] = value.resolve()
        elif isinstance(value, tuple) and value and isinstance(value[0], Path):
            paths[key] = tuple(path.resolve() for path in value)
        elif (key == "charset" and value and not is_named(value)) or (key == "base" and is_path(value)):
            paths[key] = str(Path(value).resolve())
    return settings.model_copy(update=paths)
