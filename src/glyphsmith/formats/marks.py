"""File names that say which images are related. Roboflow's do, and `convert` marks its own, to outlast any list."""

import hashlib
import re

from glyphsmith.document.page import Page

_ROBOFLOW = re.compile(r"([^/\\]+)\.rf\.[0-9A-Za-z]{20,32}(?![^.#])[^/\\]*$")
_MARK = re.compile(r"\.(page|group|copy)-([0-9a-f]{16})(?=[^/\\]*$)")


def digest_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def original_of(name: str) -> str | None:
    """A digest of the image that this file is one of several versions of."""
    if ".rf." in name and (copy := _ROBOFLOW.search(name)):
        return digest_text(copy[1])
    return dict(_MARK.findall(name)).get("copy") if ".copy-" in name else None


def marks(page: str | None = None, group: str | None = None, copy: str | None = None) -> str:
    """What goes before a name's extension. Each argument is a digest."""
    return "".join(f".{kind}-{digest}" for kind, digest in (("page", page), ("group", group), ("copy", copy)) if digest)


def marks_in(name: str) -> str:
    """Those for the name of a crop whose file once had this `name`."""
    return marks(**dict(_MARK.findall(name)) | {"copy": original_of(name)})


def restore_marked(page: Page) -> None:
    if ".page-" in page.name or ".group-" in page.name:
        marked = dict(_MARK.findall(page.name))
        page.cut_from, page.group = page.cut_from or marked.get("page"), page.group or marked.get("group")
