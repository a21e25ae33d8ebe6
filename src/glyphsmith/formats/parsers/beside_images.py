"""Labels without a list: in a .gt.txt beside each image, in its name, or in its folder's name."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from glyphsmith.core.files import glimpse, head_of
from glyphsmith.core.messages import RefusedError
from glyphsmith.document.page import OneText, Page, Problem, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.foreign import row_of_boxes
from glyphsmith.formats.image_paths import ImageFile, existing, folded, label_folders
from glyphsmith.formats.parsers.lists import MJSYNTH_NAME
from glyphsmith.media.folders import absolute, walk
from glyphsmith.text.alphabet import normalise

TEXT_SUFFIX, _TRANSCRIPT_SUFFIX = ".gt.txt", ".txt"
# What cameras, phones, scanners and scripts call their files.
_MACHINE_NAME = re.compile(
    r"(img|image|photo|pic|picture|scan|screenshot|frame|crop|word|line|page|sample|file|untitled|download)"
    r"[-_ ]+[\d(].*"
    r"|(img|image|photo|scan|frame|crop|sample)\d+|(_?dsc|pxl|dji|gopr|mvimg|cimg|pict|imag)[nf_]?\d{4}.*|p\d{7}"
    r"|(19|20)\d\d-?[01]\d-?[0-3]\d_[^_]+_\d+"
    r"|(screen ?shot|whatsapp image) .*|(19|20)\d\d-?\d\d-?\d\d[-_ t]\d\d.*|[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{24,}",
    re.I,
)
_PREVIEWED, _JUDGED = 3, 100


def is_text_file(file: Path) -> bool:
    return file.name.lower().endswith(TEXT_SUFFIX)


def transcripts_among(files: Sequence[Path], images: Sequence[Path]) -> set[Path]:
    """Each a.txt that lies beside an a.jpg."""
    beside = {folded(str(image.with_suffix(_TRANSCRIPT_SUFFIX))) for image in images}
    return {file for file in files if folded(str(file)) in beside}


def text_files_of(images: Sequence[Path], plain: bool = False) -> dict[Path, Path]:
    """For a.bin.png, that is a.bin.gt.txt or a.gt.txt. With `plain`, it may also be a.bin.txt.

    It lies beside its image, or in a neighbouring folder such as gt.
    """
    folders = {folder: [folder, *label_folders(folder)] for folder in {image.parent for image in images}}
    found = {}
    for image in images:
        names = [stem + TEXT_SUFFIX for stem in (image.stem, Path(image.stem).stem, image.name)]
        if plain:
            names.append(image.stem + _TRANSCRIPT_SUFFIX)
        candidates = (existing(str(folder / name)) for folder in folders[image.parent] for name in names)
        if file := next((Path(file) for file in candidates if file and Path(file).is_file()), None):
            found[image] = file
    return found


def text_files(files: Sequence[Path], images: Sequence[Path], whole: bool) -> set[Path]:
    texts = {*filter(is_text_file, files), *(transcripts_among(files, images) if whole else ())}
    # A few images tell whether their texts lie in a neighbouring folder.
    if not texts and text_files_of(images[:: len(images) // _JUDGED + 1], whole):
        return set(text_files_of(images, whole).values())
    return texts


def read_pairs(images: Sequence[Path], source: Path, context: Context) -> Iterator[Row]:
    files = text_files_of(images, context.whole) or text_files_of(images, plain=True)
    if not context.settings.format and (example := row_of_boxes_in(files)):
        first = next(file for file in files.values() if not is_text_file(file))
        raise RefusedError(
            f"Files such as {first} seem to hold boxes in a format that Glyphsmith does not read, "
            f"as in `{example}`. Export them as COCO, Pascal VOC or YOLO, or write them as a labels.jsonl. "
            "If the numbers are the images' texts, give --format pairs."
        )
    if apart := next((file.parent for image, file in files.items() if file.parent != image.parent), None):
        context.layouts.append(f"texts in {apart}")
    for image in images:
        if (file := files.get(image)) is None:
            yield Problem(str(image), None, f"there is no {image.stem}{TEXT_SUFFIX}. Write its text there.")
            continue
        try:
            text = context.read_text(file).strip("\r\n")
        except RefusedError as error:
            yield Problem(str(file), None, str(error))
            continue
        # a.bin.png and a.nrm.png are one line.
        yield Page(str(image), ImageFile(str(image)), OneText(text), str(file), copy_key=str(file))
    paired = {folded(str(absolute(file))) for file in files.values()}
    for file in walk(source).others if source.is_dir() else []:
        if is_text_file(file) and folded(str(absolute(file))) not in paired:
            yield Problem(str(file), None, "there is no image of this name. Put it back, or remove this file.")


def row_of_boxes_in(files: dict[Path, Path]) -> str | None:
    """Of images' text files. A .gt.txt is always a text, but detectors keep their boxes in a plain .txt."""
    plain = [pair for pair in list(files.items())[:: len(files) // _JUDGED + 1] if not is_text_file(pair[1])]
    return row_of_boxes([(ImageFile(str(image)), glimpse(head_of(file))) for image, file in plain])


def read_classes(images: Sequence[Path], source: Path, context: Context) -> Iterator[Row]:
    labels = {}
    for image in images:
        if folders := image.relative_to(source).parts[:-1] if source.is_dir() else image.parts[-2:-1]:
            labels[image] = folders[0]
    context.note(f"Labels are taken from folder names: {_preview(labels)}. For file names, give --format names.")
    return _rows(images, labels, "it is in no class's folder. Move it to one.")


def read_names(images: Sequence[Path], source: Path, context: Context) -> Iterator[Row]:
    if pattern := context.settings.label_regex:
        labels = {image: label for image in images if (label := _by_regex(image, pattern))}
        cause = f"`label_regex` {pattern} finds no label in this name. Rename the file."
    else:
        labels = _customary_labels(images)
        cause = "this looks like a camera's or a program's name. Rename it to its text."
        if doubt := _doubt(list(labels.values()), len(images)):
            raise RefusedError(
                f"Found no labels for {source}: no label file, and names such as {images[0].name} {doubt}. "
                "Add a labels.tsv with a file name, a tab and the text on each line. If the names do hold the labels, "
                "say where with a regular expression, such as --set 'label_regex=^[^_.]+'."
            )
    context.note(f"Labels are taken from file names: {_preview(labels)}. `label_regex` sets the rule.")
    return _rows(images, labels, cause)


def names_are_labels(images: Sequence[Path]) -> bool:
    return not _doubt(list(_customary_labels(images).values()), len(images))


def are_named_by(texts: dict[Path, Path]) -> bool:
    """Whether most images' names say what their text files do."""
    labels = _customary_labels(list(texts))
    return 2 * sum(labels.get(image) == glimpse(head_of(file)).strip() for image, file in texts.items()) > len(texts)


def _customary_labels(images: Sequence[Path]) -> dict[Path, str]:
    is_mjsynth = all(MJSYNTH_NAME.search(image.name) for image in images)
    is_mjsynth = is_mjsynth and not all(image.stem.replace("_", "").isdecimal() for image in images)
    named = (image for image in images if not _MACHINE_NAME.fullmatch(image.stem))
    return {image: label for image in named if (label := image.stem.split("_")[1 if is_mjsynth else 0])}


def _rows(images: Sequence[Path], labels: dict[Path, str], cause: str) -> Iterator[Row]:
    """`cause` is the problem of an image without a label."""
    for image in images:
        name = str(image)
        if image in labels:
            yield Page(name, ImageFile(name), OneText(labels[image]), name)
        else:
            yield Problem(name, None, cause)


def _by_regex(image: Path, pattern: str) -> str | None:
    if not (match := re.search(pattern, normalise(image.name))):
        return None
    return match["label"] if "label" in match.re.groupindex else match[min(1, match.re.groups)]


def _doubt(labels: Sequence[str], images: int) -> str | None:
    if 2 * len(labels) <= images:
        return "come from a camera or a program"
    if len(labels) >= 3 and len(set(labels)) == 1:
        return f'would all give "{labels[0]}"'
    counters = [re.fullmatch(r"(\D*)([0-9]{1,18})", label) for label in labels]
    numbers = [int(counter[2]) for counter in counters if counter]
    is_one_series = len({counter and counter[1] for counter in counters}) == 1 and len(numbers) == len(set(numbers)) > 1
    return "only number the files" if is_one_series and max(numbers) - min(numbers) < 2 * len(numbers) else None


def _preview(labels: dict[Path, str]) -> str:
    shown = list(labels)[:: max(1, len(labels) // _PREVIEWED)][:_PREVIEWED]
    return ", ".join(f'{"/".join(image.parts[-2:])} is "{labels[image]}"' for image in shown) or "none found"
