"""Looking at folders and pages from outside, as a user would."""

import html
import re
import shutil


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def changed(before):
    return [path for path, content in before.items() if not path.is_file() or path.read_bytes() != content]


def put(folder, files):
    """Each name with its text, its bytes or its image."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            content.save(path)
    return folder


def copy_without_record(run, target):
    """As the first release left a run: with no hidden file."""
    return shutil.copytree(run, target, ignore=shutil.ignore_patterns(".*"))


def words_on(page):
    text = re.sub(r"(?s)<style>.*</style>|<[^>]*>", "", page.read_text(encoding="utf-8"))
    return " ".join(html.unescape(text).split())
