"""`glyphsmith.migrate`: another trainer's settings as a Glyphsmith config."""

import os
from collections.abc import Iterable
from pathlib import Path

from glyphsmith.core.files import PathLike, write_whole
from glyphsmith.core.outputs import has_signature, refuse_inputs, refuse_to_overwrite
from glyphsmith.core.records import Record
from glyphsmith.core.settings.config import RECIPES
from glyphsmith.jobs.migrate import flags, yaml_files


class Migration(Record):
    """`config` is the YAML text. `notes` name each old setting that it does not carry, and say what to do instead."""

    config: str
    notes: list[str]


def migrate(
    arguments: PathLike | Iterable[PathLike], out: PathLike | None = None, *, overwrite: bool = False
) -> Migration:
    """Translate the settings of SATRN, captcha_trainer, Attention OCR, AON or the face classifier.

    >>> migrate("SATRN.yaml", "satrn.yaml").notes
    >>> migrate(["aon", "--batch_size=64"]).config

    `arguments` are YAML files, or the name of a recipe and the flags of the program that it replaces.
    """
    words = list(map(str, [arguments] if isinstance(arguments, str | os.PathLike) else arguments))
    if out is not None:
        refuse_inputs([Path(out)], [word.rpartition("=")[2] for word in words])
        refuse_to_overwrite(Path(out), overwrite, _is_config)
    system = words.pop(0) if words and words[0] in RECIPES else None
    if system in flags.SYSTEMS:
        draft = flags.SYSTEMS[system](flags.parse(words))
    else:
        draft = yaml_files.translate([Path(word) for word in words])
    config = draft.to_yaml()
    if out is not None:
        write_whole(Path(out), config)
    return Migration(config=config, notes=draft.notes)


def _is_config(path: Path) -> bool:
    return path.suffix in (".yaml", ".yml") or has_signature(path, lambda head: b"format_version:" in head)
