"""TFRecord shards of Attention OCR (FSNS), SATRN, AON, captcha_trainer and the face classifier."""

import hashlib
import io
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from glyphsmith._version import __version__
from glyphsmith.core.files import read_text, write_whole
from glyphsmith.core.messages import GlyphsmithError, ImageError, RefusedError
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.document.page import OneText, Page, Problem, Row, StoredImage
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers.tfrecord_framing import (
    RecordError,
    Unpacked,
    is_compressed,
    next_example,
    starts_with_record,
)
from glyphsmith.formats.syntax import parse_json
from glyphsmith.media.image_formats import as_png
from glyphsmith.text.alphabet import NO_CLASS
from glyphsmith.text.charsets import Charset, load_charset

_IMAGE_KEYS = ("image/encoded", "image", "input", "image_raw")
_TEXT_KEYS = ("image/text", "text/string", "image/transcript", "label")
_SATRN_JOINER, _SATRN_END = "[!%&]", "<EOS>"
_HEAD_BYTES = 4096
# Changes whenever the same shard gives another index.
_INDEX_VERSION = 2
# A smaller shard is read again in a fraction of a second.
_LEAST_BYTES_CACHED = 32 << 20


def _first(features: Any, key: str) -> Any:
    """Looking up a missing key would add it."""
    values = (features[key].bytes_list.value or features[key].int64_list.value) if key in features else ()
    return values[0] if values else None


@dataclass(slots=True, unsafe_hash=True)
class RecordImage:
    file: Path
    offset: int

    def read(self) -> bytes:
        try:
            with self.file.open("rb") as shard:
                shard.seek(self.offset)
                features = next_example(shard) or {}
        except (OSError, RecordError) as error:
            raise ImageError(f"the record at byte {self.offset:,} cannot be read ({error}). Copy it again.") from error
        return _image_in(features)


def _image_in(features: Any) -> bytes:
    images = next(filter(None, (features[key].bytes_list.value for key in _IMAGE_KEYS if key in features)), ())
    if not images:
        raise ImageError(f"the record has no image under {', '.join(_IMAGE_KEYS)}. Write the shard again.")
    if len(images) > 1:
        raise ImageError(f"the record has {len(images)} images for one label. Write a record for each.")
    is_raw = _first(features, "image/format") in (b"raw", b"RAW")
    return _from_raw(images[0], features) if is_raw else bytes(images[0])


def _from_raw(content: bytes, features: Any) -> bytes:
    """Bare pixels, which are RGB unless a stated height shows that they are grey."""
    width, height = _first(features, "image/width"), _first(features, "image/height")
    try:
        pixels = np.frombuffer(content, np.uint8).reshape((height, width, -1) if height else (-1, width, 3))
        return as_png(pixels)
    except (TypeError, ValueError, SystemError) as error:
        raise ImageError("its raw pixels do not fit its width and height. Write the image as PNG.") from error


def recognises(file: Path, head: bytes) -> bool:
    return starts_with_record(head) or is_compressed(head) or file.suffix.lower() in (".tfrecord", ".tfrecords")


def read(file: Path, context: Context) -> Iterator[Row]:
    settings, listed_in = context.settings, str(file)
    # A compressed shard cannot be read from the middle, so its images are kept as they pass.
    kept: dict[int, StoredImage | ImageError] = {}

    def keep(offset: int, features: Any) -> None:
        try:
            kept[offset] = context.spool.add(_image_in(features))
        except ImageError as error:
            kept[offset] = error

    try:
        with file.open("rb") as shard:
            if is_compressed(shard.peek(_HEAD_BYTES)):
                index = list(_scan(io.BufferedReader(Unpacked(shard)), settings, keep))
            else:
                index = _cached_index(file, shard, settings)
    except OSError as error:
        raise RefusedError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from error
    charset, classes = cache(lambda: _charset(file, context)), cache(lambda: _class_names(file))
    for number, (offset, trouble, text, codes, group) in enumerate(index, 1):
        try:
            label = None if trouble else _label(text, codes, charset, classes)
        except ValueError as error:
            label, trouble = None, str(error)
        image = kept.get(offset) or RecordImage(file, offset)
        if label is None or isinstance(image, ImageError):
            cause = f"record {number:,}, at byte offset {offset}: {trouble or image}"
            yield Problem(listed_in, None, cause, label or "")
        else:
            yield Page(f"{listed_in}#{number}", image, OneText(label), listed_in, group=group)


def _cached_index(file: Path, shard: IO[bytes], settings: DataSettings) -> list[Any]:
    """So that the next run need not read a large shard again."""
    stat = file.stat()
    if stat.st_size < _LEAST_BYTES_CACHED:
        return list(_scan(shard, settings))
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "glyphsmith", "indexes")
    # Named by the path alone, so that a changed file replaces its old index.
    path = folder / f"{hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:32]}.json"
    variant = [_INDEX_VERSION, settings.label_column, settings.encoding, settings.group_column]
    stamp = [__version__, variant, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (stored := json.loads(path.read_bytes()))["stamp"] == stamp:
            return list(stored["index"])
    index = list(_scan(shard, settings))
    # Without a cache the next run is only slower.
    with suppress(GlyphsmithError):
        write_whole(path, json.dumps({"stamp": stamp, "index": index}))
    return index


def _scan(
    shard: IO[bytes], settings: DataSettings, keep: Callable[[int, Any], None] = lambda *_: None
) -> Iterator[tuple[Any, ...]]:
    """For each record: its offset, what is wrong with it, its text or class number, its codes and its group."""
    while True:
        offset = shard.tell()
        try:
            if (features := next_example(shard)) is None:
                return
            text, codes = _text_and_codes(features, settings)
        except RecordError as error:
            yield offset, f"{error}. Copy the shard again.", None, None, None
            if error.is_final:
                return
        except UnicodeDecodeError:
            yield offset, "its label is not UTF-8. Give --set encoding=NAME.", None, None, None
        except ValueError as error:
            yield offset, str(error), None, None, None
        else:
            keep(offset, features)
            group = _first(features, settings.group_column) if settings.group_column else None
            yield offset, None, text, codes, None if group is None else repr(group)


def _text_and_codes(features: Any, settings: DataSettings) -> tuple[str | int | None, str | None]:
    """The codes are text too, which takes an eighth of the memory of a list."""
    key = settings.label_column or next((key for key in _TEXT_KEYS if key in features), _TEXT_KEYS[0])
    if key in features and len(texts := features[key].bytes_list.value) > 1:
        raise ValueError(f"it has {len(texts)} texts under `{key}`. Write its label as one text.")
    if key in features and len(numbers := features[key].int64_list.value) > 1:
        return None, " ".join(map(str, numbers))
    text = _first(features, key)
    if isinstance(text, bytes):
        text = text.decode(settings.encoding or "utf-8")
        if key == "text/string":
            text = "".join(text.removesuffix(_SATRN_END).split(_SATRN_JOINER))
    if "image/class" not in features:
        return text, None
    return text, " ".join(map(str, features["image/class"].int64_list.value))


def _label(
    text: str | int | None,
    codes: str | None,
    charset: Callable[[], Charset | None],
    classes: Callable[[], dict[int, str]],
) -> str:
    """Attention OCR learned from the codes alone, so they count wherever their table is known."""
    if codes and (table := charset()):
        try:
            return table.decode(map(int, codes.split()))
        except KeyError as error:
            raise ValueError(
                f"its code {error} is not in the charset. Give the right one with --set charset=FILE."
            ) from None
    if isinstance(text, int):
        if classes() and text not in classes():
            raise ValueError(f"its class {text} is not in labels.json. Add it there.")
        return classes().get(text, str(text))
    if text is None and codes:
        raise ValueError(
            f"its label is the codes {codes[:40]}, and it has no text. "
            "Give their table, with a code, a tab and its text on each line, as --set charset=FILE."
        )
    if text is None:
        raise ValueError(f"it has no text under {', '.join(_TEXT_KEYS)}. Name its key with --set label_column=KEY.")
    return text


def _charset(file: Path, context: Context) -> Charset | None:
    """The user's, or the only one that lies where FSNS keeps it."""
    if context.charset:
        return context.charset if context.charset.codes else None
    for folder in (file.parent, file.resolve().parent.parent):
        if len(found := list(folder.glob("charset_size*.txt"))) == 1 and (charset := load_charset(str(found[0]))).codes:
            context.note(f"Labels are decoded with {found[0]}.")
            return charset
    return None


def _class_names(file: Path) -> dict[int, str]:
    """From the labels.json beside the shard. Class 0 has no entry there."""
    if not (path := file.with_name("labels.json")).is_file():
        return {}
    try:
        entries = parse_json(read_text(path)).items()
        names = {int(key): str(entry["name"] if isinstance(entry, dict) else entry) for key, entry in entries}
    except (json.JSONDecodeError, AttributeError, KeyError, ValueError) as error:
        raise RefusedError(f'{path} does not name classes ({error!r}). Write {{"1": {{"name": "..."}}}}.') from error
    shared = [name for name, uses in Counter(names.values()).items() if uses > 1]
    # Two classes of one name must not become one.
    return {0: NO_CLASS} | {key: f"{name} ({key})" if name in shared else name for key, name in names.items()}
