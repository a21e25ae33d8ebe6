"""TFRecord shards of Attention OCR (FSNS), SATRN, AON, captcha_trainer and the face classifier."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from glyphsmith.data.charsets import Charset, load_charset
from glyphsmith.data.index_cache import cached_index
from glyphsmith.data.json_text import parse_json
from glyphsmith.data.records import RecordError, next_example, starts_with_record
from glyphsmith.data.sample import Context, Problem, Row, Sample
from glyphsmith.errors import ImageError, RefusedError
from glyphsmith.files import read_text
from glyphsmith.images.loading import as_png
from glyphsmith.text.alphabet import NO_CLASS

_IMAGE_KEYS = ("image/encoded", "image", "input", "image_raw")
_TEXT_KEYS = ("image/text", "text/string", "image/transcript", "label")
_SATRN_JOINER, _SATRN_END = "[!%&]", "<EOS>"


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
        content = next((value for key in _IMAGE_KEYS if isinstance(value := _first(features, key), bytes)), None)
        if content is None:
            raise ImageError(f"the record has no image under {', '.join(_IMAGE_KEYS)}. Write the shard again.")
        return _from_raw(content, features) if _first(features, "image/format") in (b"raw", b"RAW") else content


def _from_raw(content: bytes, features: Any) -> bytes:
    """Bare pixels, which are RGB unless a stated height shows that they are grey."""
    width, height = _first(features, "image/width"), _first(features, "image/height")
    try:
        pixels = np.frombuffer(content, np.uint8).reshape((height, width, -1) if height else (-1, width, 3))
        return as_png(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)
    except (TypeError, ValueError, SystemError) as error:
        raise ImageError("its raw pixels do not fit its width and height. Write the image as PNG.") from error


def recognises(file: Path, head: bytes) -> bool:
    return starts_with_record(head) or file.suffix.lower() in (".tfrecord", ".tfrecords")


def read(file: Path, context: Context) -> Iterator[Row]:
    settings, listed_in = context.settings, str(file)
    keys, encoding = (settings.label_column,) if settings.label_column else _TEXT_KEYS, settings.encoding or "utf-8"
    try:
        variant = repr((keys, encoding, settings.group_column))
        index = cached_index(file, variant, lambda: list(_scan(file, keys, encoding, settings.group_column)))
    except OSError as error:
        raise RefusedError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from error
    charset, classes = cache(lambda: _charset(file, context)), cache(lambda: _class_names(file))
    for number, (offset, trouble, text, codes, group) in enumerate(index, 1):
        try:
            label = None if trouble else _label(text, codes, charset, classes)
        except ValueError as error:
            label, trouble = None, str(error)
        if label is None:
            yield Problem(listed_in, None, f"record {number:,}, at byte offset {offset}: {trouble}")
        else:
            yield Sample(f"{listed_in}#{number}", label, RecordImage(file, offset), listed_in, None, group)


def _scan(file: Path, keys: tuple[str, ...], encoding: str, group_key: str | None) -> Iterator[tuple[Any, ...]]:
    """For each record: its offset, what is wrong with it, its text or class number, its codes and its group."""
    with file.open("rb") as shard:
        if shard.peek(3)[:3] == b"\x1f\x8b\x08" and not starts_with_record(shard.peek(12)):
            raise RefusedError(f"{file} is compressed. Unpack it with gunzip, so that records can be read on demand.")
        while True:
            offset = shard.tell()
            try:
                if (features := next_example(shard)) is None:
                    return
                key = next((key for key in keys if key in features), keys[0])
                text = value.decode(encoding) if isinstance(value := _first(features, key), bytes) else value
            except RecordError as error:
                yield offset, f"{error}. Copy the shard again.", None, None, None
                if error.is_final:
                    return
            except UnicodeDecodeError:
                yield offset, "its label is not UTF-8. Give --set encoding=NAME.", None, None, None
            else:
                if key == "text/string" and isinstance(text, str):
                    text = "".join(text.removesuffix(_SATRN_END).split(_SATRN_JOINER))
                # As text, which takes an eighth of the memory of a list.
                codes = (
                    " ".join(map(str, features["image/class"].int64_list.value)) if "image/class" in features else None
                )
                group = _first(features, group_key) if group_key else None
                yield offset, None, text, codes, None if group is None else repr(group)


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
    if text is None:
        remedy = "Give its charset with --set charset=FILE." if codes else "Name its key with --set label_column=KEY."
        raise ValueError(f"it has no text under {', '.join(_TEXT_KEYS)}. {remedy}")
    return text


def _charset(file: Path, context: Context) -> Charset | None:
    """The user's, or the only one that lies where FSNS keeps it."""
    if context.charset:
        return context.charset if context.charset.codes else None
    for folder in (file.parent, file.resolve().parent.parent):
        if len(found := list(folder.glob("charset_size*.txt"))) == 1 and (charset := load_charset(str(found[0]))).codes:
            context.notes.append(f"Labels are decoded with {found[0]}.")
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
