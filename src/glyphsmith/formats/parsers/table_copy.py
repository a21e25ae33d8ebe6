"""The copy that a run keeps of data from memory. It is read as that very table, whatever the settings.

Its first line describes the table, and each other line is a row's number and cells. The images lie beside it.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import as_bytes, check_format_version
from glyphsmith.document.page import Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import ImageFile
from glyphsmith.formats.parsers import tables
from glyphsmith.formats.spool import Spooled
from glyphsmith.formats.syntax import DAMAGE
from glyphsmith.formats.writers.labels import file_name

_MARK, _VERSION = "glyphsmith_table", 1


def recognises(file: Path, head: bytes) -> bool:
    return head.startswith(b'{"%s": ' % _MARK.encode())


def files_of(table: tables.Table, name: str) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each image, and then of the table under this `name`."""
    about = {"keys": table.keys, "with_images": table.with_images, "paths_from": str(table.file.absolute().parent)}
    lines, names = [json.dumps({_MARK: _VERSION, **about})], dict[Spooled, str]()
    for number, cells in table.rows(table.keys):
        values = [cells[key] for key in table.keys]
        for column in table.with_images:
            if isinstance(image := values[column], Spooled):
                if image not in names:
                    names[image] = file_name(len(names) + 1, "", content := image.read())
                    yield names[image], content
                values[column] = {"copy": names[image]}
        lines.append(json.dumps([number, *values], ensure_ascii=False))
    yield name, as_bytes("\n".join([*lines, ""]))


def read(file: Path, context: Context) -> Iterator[Row]:
    try:
        about, *lines = map(json.loads, file.read_bytes().splitlines())
        check_format_version(about[_MARK], _VERSION, file)
        keys, with_images, rows = about["keys"], about["with_images"], []
        for number, *values in lines:
            for column in with_images:
                if isinstance(cell := values[column], dict) and "copy" in cell:
                    values[column] = ImageFile(str(file.parent / cell["copy"]))
            rows.append((number, dict(zip(keys, values, strict=True))))
        table = tables.Table(str(file), Path(about["paths_from"], file.name), keys, with_images, lambda _: rows)
    except (*DAMAGE, OSError) as error:
        raise RefusedError(
            f"{file} is a run's copy of its data, but is damaged ({error!r}). Give the data again."
        ) from None
    return tables.read(table, context)
