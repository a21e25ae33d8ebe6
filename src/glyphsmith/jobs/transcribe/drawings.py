"""`glyphsmith read --draw`: a JPEG of each image or page with its regions, named as the results of `--to` are."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from glyphsmith.core.files import shortened
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.outputs import Outputs, refuse_inputs
from glyphsmith.document.given import GivenImage
from glyphsmith.document.multipage import count_pages
from glyphsmith.document.page import Page
from glyphsmith.jobs.transcribe.ledger import MOST_NAME_BYTES, Entry, Names, numbered
from glyphsmith.media.image_formats import as_image
from glyphsmith.media.loading import Scan, load_image
from glyphsmith.output.drawing import drawn


class Drawings:
    """The `files` are named by their paths below the `root`."""

    def __init__(self, folder: Path, files: Sequence[Path], root: Path) -> None:
        if folder.is_file():
            raise RefusedError(f"{folder} is a file. Give a folder for the drawings.")
        self._outputs = Outputs(folder, "read")
        while True:
            names = Names(folder)
            self._sources = {file: names.source_of(file) for file in files}
            self._targets = dict(self._named(names, root))
            if len(set(self._targets.values())) < len(self._targets):
                raise RefusedError("Two images would get the same drawing, such as a.png and a.png.jpg. Rename one.")
            refuse_inputs(self._targets.values(), files)
            for target in self._targets.values():
                self._outputs.claim(target)
            if names.save():
                break

    def write(self, page: Page) -> Page:
        """Of a page that has kept its image. It hands the page on."""
        if isinstance(page.image, GivenImage) and not page.error:
            source, content = page.image.source, io.BytesIO()
            pixels = source.pixels if isinstance(source, Scan) else load_image(source)
            drawn(as_image(pixels).convert("RGB"), page.regions).save(content, "JPEG", quality=90)
            self._outputs.write_many({self._targets[self._sources[Path(page.name)], page.number]: content.getvalue()})
        return page

    def _named(self, names: Names, root: Path) -> Iterator[tuple[tuple[str, int | None], Path]]:
        """Each drawing, by its input's source and its page."""
        entries, pages = {}, {}
        for source, file in {source: file for file, source in self._sources.items()}.items():
            entry, pages[file] = names.known(source) or Entry(source, 0, "", ""), count_pages(file)
            entries[file] = replace(entry, pages=max(entry.pages, pages[file]))
        for file, entry in names.assign(entries, root).items():
            # It keeps its input's suffix, so that the folder of the images can take it too.
            plain = self._outputs.folder / entry.name
            whole = file.name if plain.name == file.stem else plain.name
            name = shortened(whole, MOST_NAME_BYTES)
            if pages[file] > 1:
                for page in range(1, pages[file] + 1):
                    yield (entry.source, page), plain.with_name(f"{numbered(name, page)}.jpg")
            else:
                is_jpeg = name.lower().endswith((".jpg", ".jpeg"))
                yield (entry.source, None), plain.with_name(name if is_jpeg else f"{name}.jpg")
