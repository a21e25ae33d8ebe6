"""What a command wrote in a folder, so that it deletes or replaces nothing else, and never one of its inputs.

Each folder that a command may write in again has a record, with a line of JSON for each file: its name, the command
and the digest of its content. A line is on disk before its file is, so a crash leaves no file of ours unrecorded.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from glyphsmith.core import files
from glyphsmith.core.files import PathLike
from glyphsmith.core.messages import RefusedError

RECORD = ".glyphsmith-written.jsonl"
# In place of a digest: the file is known by its name alone; or it has been deleted.
_BY_NAME, _GONE = "any", "gone"
_PREDICTIONS = re.compile(
    rb'\{"data": ".*", "file": ".*", "label": ".*", "text": .*, "confidence": .*, "right": \w+, "error": .*\}\n'
    rb"|\xef\xbb\xbfdata,file,label,text,confidence,right,error\r\n"
)

# Tells a file by its first bytes. It is how files are known that were written before there was a record.
Signature = Callable[[bytes], bool]


def is_predictions(head: bytes) -> bool:
    return bool(_PREDICTIONS.match(head))


def is_summary(head: bytes) -> bool:
    return b'"written_by": "glyphsmith' in head[:200]


def is_page(head: bytes) -> bool:
    return b'<meta name="generator" content="glyphsmith' in head[:1000]


def has_signature(path: Path, signature: Signature) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with suppress(OSError):
        return signature(files.head_of(path))
    return False


def first_input(outputs: Iterable[Path], inputs: Iterable[PathLike]) -> Path | None:
    """The first of the `outputs` that is an input too, under whatever name or link."""
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    if not existing:
        return None
    return next((existing[identity] for identity in map(_identity, inputs) if identity in existing), None)


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[PathLike]) -> None:
    if path := first_input(outputs, inputs):
        raise RefusedError(
            f"{path} is an input of this command, and would be replaced or deleted. "
            "Write somewhere else, or give a copy of it as the input."
        )


def _identity(path: PathLike) -> tuple[int, int] | Path | None:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    # Some file systems do not number their files.
    return (status.st_dev, status.st_ino) if status.st_ino else Path(path).resolve()


class Outputs:
    """The files of one `command` in `folder` and below it. Without `is_kept`, the record is only in memory."""

    def __init__(self, folder: Path, command: str, is_kept: bool = True) -> None:
        self.folder, self._command = folder, command
        self._record = folder / RECORD if is_kept else None
        self._commands: dict[str, set[str]] = defaultdict(set)
        self._digests: dict[str, set[str]] = defaultdict(set)
        self._bytes_read = 0
        self._unsaved: list[str] = []

    def files(self) -> list[Path]:
        """Those that are there, and still as they were written."""
        return [path for path in self.recorded() if self.owns(path)]

    def recorded(self) -> list[Path]:
        self._refresh()
        return [self.folder / name for name, commands in self._commands.items() if self._command in commands]

    def owns(self, path: Path) -> bool:
        self._refresh()
        name = self._name(path)
        if self._command not in self._commands.get(name, ()) or path.is_symlink() or not path.is_file():
            return False
        return _BY_NAME in self._digests[name] or _digest_of(path) in self._digests[name]

    def may_write(self, path: Path) -> bool:
        """Replacing an empty file loses nothing."""
        if path.is_symlink():
            return False
        return not path.exists() or (path.is_file() and not path.stat().st_size) or self.owns(path)

    def claim(self, path: Path, signature: Signature | None = None) -> None:
        """Refuse unless `path` may be written. A file with the `signature` is taken over, unless it was edited."""
        if self.may_write(path):
            return
        name = self._name(path)
        was_changed = name in self._digests and path.is_file() and _digest_of(path) not in self._digests[name]
        if signature and not was_changed and has_signature(path, signature):
            self.adopt([path])
            return
        what = "has changed since Glyphsmith wrote it" if was_changed else f"was not written by `{self._command}`"
        raise RefusedError(f"{path} already exists, and {what}, so it is not replaced. Move it, or write elsewhere.")

    def adopt(self, paths: Iterable[Path], by_name: bool = False) -> None:
        """Count these files as the command's own. That is saved with its next write, so a refusal changes nothing."""
        for path in paths:
            self._add(path, _BY_NAME if by_name else _digest_of(path))

    def write(self, path: Path, content: bytes | str, by_name: bool = False) -> None:
        """`by_name` is for a file that has its own checksum, and stays the command's own when it is damaged."""
        data = files.as_bytes(content)
        self.claim(path)
        self._add(path, _BY_NAME if by_name else hashlib.sha256(data).hexdigest())
        self._save()
        files.write_whole(path, data)

    @contextmanager
    def writing(self, path: Path) -> Iterator[BinaryIO]:
        """For a file that may be too large for memory."""
        self.claim(path)
        with files.replacing(path) as file:
            yield file
            file.seek(0)
            self._add(path, hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]
            self._save()

    def write_many(self, contents: Mapping[Path, bytes]) -> None:
        """For small files, which are not worth a wait for the disk each."""
        for path, content in contents.items():
            self.claim(path)
            self._add(path, hashlib.sha256(content).hexdigest() if self._record else _BY_NAME)
        self._save()
        for path, content in contents.items():
            files.write_quickly(path, content)

    def reserve(self, path: Path) -> Path:
        """For a file that other code writes, or that grows."""
        self.claim(path)
        self._add(path, _BY_NAME)
        self._save()
        return path

    def remove(self, paths: Iterable[Path]) -> None:
        """Those of them that are the command's own, and the folders that this leaves empty."""
        for path in list(filter(self.owns, paths)):
            files.delete(path)
            self._add(path, _GONE)
            if path.parent != self.folder:
                with suppress(OSError):
                    path.parent.rmdir()
        self._save()

    def remove_partials(self) -> None:
        """What a killed process was in the middle of writing."""
        starts = {path.with_name(files.partial_start(path)) for path in self.recorded()}
        for folder in {start.parent for start in starts}:
            for partial in folder.glob(".*.partial"):
                named = re.fullmatch(r"(.+)\.[0-9]+\.partial", partial.name)
                if named and folder / named[1] in starts:
                    files.delete(partial)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _add(self, path: Path, digest: str) -> None:
        self._refresh()
        name = self._name(path)
        if digest in self._digests.get(name, ()) and self._command in self._commands[name]:
            return
        self._remember(name, self._command, digest)
        if self._record:
            self._unsaved.append(json.dumps({"file": name, "command": self._command, "sha256": digest}))

    def _remember(self, name: str, command: str, digest: str) -> None:
        if digest == _GONE:
            self._commands.pop(name, None)
            self._digests.pop(name, None)
        # A folder from somebody else must not lead a deletion out of it.
        elif not Path(name).anchor and ".." not in Path(name).parts:
            self._commands[name].add(command)
            self._digests[name].add(digest)

    def _save(self) -> None:
        if not (self._record and self._unsaved):
            return
        with files.writing_to(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
        self._refresh()
        text = "".join(line + "\n" for line in self._unsaved)
        # A crash can leave half a line, which the next must not join.
        if self._record.exists() and self._record.stat().st_size > self._bytes_read:
            text = "\n" + text
        files.append_whole(self._record, text)
        self._unsaved = []

    def _refresh(self) -> None:
        """Reads the record's new lines. Another process may write here too, as `export` does during a run."""
        if not (self._record and self._record.is_file() and self._record.stat().st_size > self._bytes_read):
            return
        with self._record.open("rb") as file:
            file.seek(self._bytes_read)
            for line in filter(lambda line: line.endswith(b"\n"), file):
                self._bytes_read += len(line)
                with suppress(ValueError, KeyError, TypeError):
                    entry = json.loads(line)
                    self._remember(entry["file"], entry["command"], entry["sha256"])


class OutputFiles:
    """Files that a user names for one `command`, in any folders. All are claimed before any work is done."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._owners: dict[Path, Outputs] = {}

    def claim(self, path: Path, signature: Signature, inputs: Iterable[PathLike] = ()) -> None:
        if any(path.resolve() == other.resolve() for other in self._owners):
            raise RefusedError(f"Two outputs would both be written to {path}. Give each a name of its own.")
        refuse_inputs([path], inputs)
        self._owners[path] = Outputs(path.parent, self._command)
        self._owners[path].claim(path, signature)

    def refuse_inputs(self, inputs: Iterable[PathLike]) -> None:
        refuse_inputs(self._owners, inputs)

    def write(self, path: Path, content: bytes | str) -> None:
        self._owners[path].write(path, content)


def results_of(command: str) -> Callable[[Path], bool]:
    """Tells whether the command has written a file, into whichever folder above it."""

    @cache
    def records(folder: Path) -> list[set[Path]]:
        above = [] if folder == folder.parent else records(folder.parent)
        with suppress(OSError):
            if recorded := Outputs(folder, command).recorded():
                return [*above, set(recorded)]
        return above

    resolved = cache(Path.resolve)

    def is_result(file: Path) -> bool:
        folder = resolved(file.parent)
        return any(folder / file.name in recorded for recorded in records(folder))

    return is_result


def refuse_to_overwrite(path: Path, overwrite: bool, is_same_kind: Callable[[Path], bool]) -> None:
    """A file that the user names, and allows to be replaced, must still be the kind of file that is to be written."""
    if not (path.exists() or path.is_symlink()):
        return
    if not overwrite:
        raise RefusedError(f"{path} already exists. Give another name, or add --overwrite to replace it.")
    if not path.is_file() or (path.stat().st_size and not is_same_kind(path)):
        raise RefusedError(f"{path} already exists, and is another kind of file than this writes. Give another name.")


def _digest_of(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
