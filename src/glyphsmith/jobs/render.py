"""`glyphsmith.render`: a folder of rendered crops, with their labels."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from glyphsmith.core.console import showing_messages, tracked
from glyphsmith.core.files import PathLike, as_paths, write_quickly, write_whole
from glyphsmith.core.messages import RefusedError, log
from glyphsmith.document.page import Page, Region
from glyphsmith.formats import LABELS_FILE, WHOLE_LABELS_FILE
from glyphsmith.formats.writers.labels import label_rows, whole_label_rows
from glyphsmith.media.image_formats import as_png
from glyphsmith.synth.fonts import UnrenderableError
from glyphsmith.synth.pages import pages_of
from glyphsmith.synth.renderer import Renderer, SynthOptions, explain_unrenderable, make_renderer
from glyphsmith.synth.scenes import scenes_of, whole_files

_MOST_NAMED = 5
_LEAST_SIDE, _MOST_SIDE = 128, 6000


def render(
    out: PathLike,
    *,
    words: PathLike | None = None,
    text: PathLike | None = None,
    pattern: str | None = None,
    count: int = 1000,
    fonts: PathLike | Iterable[PathLike] = (),
    styles: str | Iterable[str] = (),
    layouts: str | Iterable[str] = (),
    height: int = 48,
    seed: int = 0,
    whole: bool = False,
    size: str | tuple[int, int] | None = None,
    progress: bool = True,
) -> Path:
    """Write `count` crops and their labels.tsv to the new or empty folder `out`, and return that folder.

    >>> render("plates", pattern=r"[A-Z]{2} \\d{4}", styles="plate", layouts=["line", "two-row"])
    PosixPath('plates')

    The labels come from exactly one of a word list, a file of running text and a regular expression.
    `fonts` are files or folders; by default, the system's. The same arguments and fonts give the same crops.

    With `whole`, it writes whole images and a labels.jsonl with their boxes: pages for a running `text`, and otherwise
    scenes. `size` is then their width and height, such as "1280x720", and `height` that of the largest texts.
    """
    folder = Path(out)
    if count < 1:
        raise RefusedError(f"The count cannot be {count}. Ask for at least one crop.")
    if not 16 <= height <= 128:
        raise RefusedError(f"The height cannot be {height}. Give one from 16 to 128.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RefusedError(f"{folder} already exists and is not an empty folder. Give a new one for the crops.")
    if size and not whole:
        raise RefusedError("`size` is that of whole images. Add --whole, or give the crops' `height`.")
    sides = _sides(size) if size else None
    if whole and text is not None and not styles:
        styles = "print"
    options = SynthOptions(
        words=None if words is None else Path(words),
        text=None if text is None else Path(text),
        pattern=pattern,
        fonts=as_paths(fonts),
        styles=[styles] if isinstance(styles, str) else list(styles),
        layouts=[layouts] if isinstance(layouts, str) else list(layouts),
    )
    with showing_messages(progress):
        renderer = make_renderer(options, height=height, colour="rgb", seed=seed)
        if whole:
            files = whole_files((scenes_of if text is None else pages_of)(renderer, sides).render, count)
        else:
            files = _crop_files(renderer, count)
        named = []
        try:
            for name, content, page in tracked(files, count, "images"):
                write_quickly(folder / name, content)
                named.append((name, page))
        finally:
            # After an interruption, the images so far are still a data set.
            if named and whole:
                write_whole(folder / WHOLE_LABELS_FILE, whole_label_rows(named))
            elif named:
                write_whole(folder / LABELS_FILE, label_rows([(name, page.text) for name, page in named]))
    return folder


def _sides(size: str | tuple[int, int]) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,5})[x×](\d{1,5})", size if isinstance(size, str) else "x".join(map(str, size)))
    if not match or not all(_LEAST_SIDE <= int(side) <= _MOST_SIDE for side in match.groups()):
        raise RefusedError(
            f"The size cannot be {size}. Give one such as 1280x720, with sides of {_LEAST_SIDE} to {_MOST_SIDE}."
        )
    return int(match[1]), int(match[2])


def _crop_files(renderer: Renderer, count: int) -> Iterator[tuple[str, bytes, Page]]:
    """Each crop's name, content and label."""
    done, skipped, numbers = 0, Counter[str](), itertools.count()
    while done < count:
        try:
            crop = renderer.render(next(numbers))
        except UnrenderableError as error:
            skipped[str(error)] += 1
            continue
        yield f"{done:0{len(str(count))}}.png", as_png(crop.pixels), Page(regions=[Region(crop.label)])
        done += 1
    if skipped:
        examples = [text for text, _ in skipped.most_common(_MOST_NAMED)]
        log.warning(
            "Rendered other texts in place of %s. %s", f"{skipped.total():,}", explain_unrenderable(renderer, examples)
        )
