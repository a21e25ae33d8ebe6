"""The fonts and word lists that pretraining draws on: fetching them, and loading them.

Packages are only unpacked, never installed, so this needs apt-get, dpkg and npm but no root.
"""

import csv
import re
import shutil
import subprocess
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from glyphsmith.core.messages import RefusedError
from glyphsmith.synth.fonts import Font, font_files

HOME = Path(__file__).parent
FOLDER = HOME / "materials"
LANGUAGES = "ca cs da de en es fi fr hu is it lt lv nb nl pl pt ro sh sk sl sv tr".split()  # noqa: SIM905
CYRILLIC_LANGUAGES, GREEK_LANGUAGES = ["ru", "uk", "bg", "mk"], ["el"]
# The detector finds these too.
OTHER_LANGUAGES = ["ar", "fa", "he", "hi", "bn", "ta", "zh", "ja", "ko"]

_WORDS_PER_LANGUAGE = 40_000
# Kinds of package that no recogniser is shown text in.
_ICONS, _OTHER_SCRIPTS = "icons", "scripts"
# Of a Google font, the Western European, Cyrillic and Greek parts in the regular, bold and black weights.
_NPM_FILES = re.compile(r"package/(LICENSE|package\.json|files/.*-(latin|cyrillic|greek)-[479]00-\w+\.woff)")
# Faces in these packages that show keys, inverted or illegible letters, or the wrong case.
_ILLEGIBLE = re.compile(r"initials|hairline|biolinum_k|unifur|flatline|wargames|ocrb[ef]", re.I)


def packages() -> list[dict[str, Any]]:
    with (HOME / "fonts.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def folder_of(package: dict[str, Any]) -> Path:
    return FOLDER / "fonts" / str(package["package"]).removeprefix("@").replace("/", "-")


def fetch() -> None:
    """Get whatever is not there yet."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(_fetch_package, [package for package in packages() if not folder_of(package).exists()]))
    for language in (*LANGUAGES, *CYRILLIC_LANGUAGES, *GREEK_LANGUAGES, *OTHER_LANGUAGES):
        if not (file := FOLDER / "words" / f"{language}.txt").exists():
            import wordfreq

            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("\n".join(wordfreq.top_n_list(language, _WORDS_PER_LANGUAGE)), encoding="utf-8")


def _fetch_package(package: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        unpacked, is_debian = Path(scratch, "unpacked"), package["registry"] == "debian"
        command = ["apt-get", "download"] if is_debian else ["npm", "pack", "--ignore-scripts"]
        subprocess.run([*command, package["package"]], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        archive = next(Path(scratch).iterdir())
        if is_debian:
            subprocess.run(["dpkg", "-x", archive, unpacked], check=True)
        else:
            with tarfile.open(archive) as tar:
                tar.extractall(unpacked, [item for item in tar if _NPM_FILES.fullmatch(item.name)], filter="data")
        folder_of(package).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(unpacked, folder_of(package))


def load_fonts() -> list[Font]:
    return _fonts_of([own for own in packages() if own["kind"] not in (_ICONS, _OTHER_SCRIPTS)])


def load_fonts_of_other_scripts() -> list[Font]:
    return _fonts_of([own | {"kind": ""} for own in packages() if own["kind"] == _OTHER_SCRIPTS])


def _fonts_of(chosen: list[dict[str, Any]]) -> list[Font]:
    fonts = []
    for package in chosen:
        for file in font_files(folder_of(package)):
            if file.is_symlink() or _ILLEGIBLE.search(file.name):
                continue
            try:
                font = Font(file, package["kind"] or None)
            except RefusedError:  # A bitmap font.
                continue
            if not font.is_pictures:
                fonts.append(font)
    return fonts


def load_icons() -> Font:
    return Font(font_files(folder_of(next(own for own in packages() if own["kind"] == _ICONS)))[0])


def load_words(language: str) -> list[str]:
    """The commonest first."""
    return (FOLDER / "words" / f"{language}.txt").read_text(encoding="utf-8").split()
