"""`glyphsmith.export`: a model file from a run's checkpoint."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from glyphsmith.errors import RefusedError
from glyphsmith.files import PathLike, write_whole
from glyphsmith.reading.constraints import Lexicon, constraint_from
from glyphsmith.reading.decoding import decoder_for
from glyphsmith.reading.model import Model
from glyphsmith.reports.comparison import compare_models, refuse_if_no_better
from glyphsmith.text.metrics import Protocol
from glyphsmith.workflows.earlier_data import settings_and_split
from glyphsmith.workflows.extras import require_training
from glyphsmith.workflows.run_folder import RunFolder

_CALIBRATION_CROPS = 100


def export(
    run: PathLike,
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
    best_on: str | None = None,
    allow: str | None = None,
    pattern: str | None = None,
    lexicon: Lexicon | None = None,
    int8: bool = False,
    data: PathLike | Iterable[PathLike] = (),
    max_loss: float = 0.5,
    rapidocr: bool = False,
) -> Path:
    """Write the best model of a run, finished or interrupted, and return its path: by default RUN/model.onnx.

    >>> export("run", "plates.onnx")
    PosixPath('plates.onnx')

    `run` may also be any checkpoint file. `best_on` names one of several validation sets, whose own best model is
    written instead. `allow`, `pattern` and `lexicon` are as for `Reader`, and are stored in the model.
    `int8` quantises it with the run's crops, or those of `data`, and refuses a result that is no faster or
    whose CER is more than `max_loss` points higher. `rapidocr` writes it as RapidOCR's recogniser.

    The file is checked against the torch network on real crops first. Any existing file other than
    the run's own model.onnx, which the best checkpoint made, is replaced only with `overwrite`.
    """
    folder, constraint = RunFolder(Path(run)), constraint_from(allow, pattern, lexicon)
    if rapidocr and constraint:
        raise RefusedError("RapidOCR does its own decoding, and would ignore a constraint. Leave one of them out.")
    source = _source(folder, best_on)
    variant = "".join(f"-{name}" for name in (best_on, "int8" * int8, "rapidocr" * rapidocr) if name)
    plain = source.with_suffix(".onnx") if folder.path.is_file() else folder.model
    target = plain.with_stem(plain.stem + variant) if out is None else Path(out)
    if target.is_dir():
        raise RefusedError(f"{target} is a folder. Give a file name, such as {target / folder.model.name}.")
    if target.exists() and not overwrite and (variant or target.resolve() != folder.model.resolve()):
        raise RefusedError(f"{target} already exists. Give another name, or add --overwrite to replace it.")
    require_training()

    from glyphsmith.exporting.parity import checked_model
    from glyphsmith.exporting.rapidocr import for_rapidocr
    from glyphsmith.nets.checkpoint import Checkpoint

    checkpoint = Checkpoint.load(source)
    network = checkpoint.network(source)
    if constraint:
        network.spec = network.spec.model_copy(update={"constraint": constraint})
        decoder_for(network.spec)  # Refuses a constraint that cannot work.
    content = checked_model(network, checkpoint.probes, target)
    content = _as_int8(content, folder, data, max_loss) if int8 else content
    write_whole(target, for_rapidocr(content, network.spec) if rapidocr else content)
    return target


def _source(folder: RunFolder, best_on: str | None) -> Path:
    if (source := folder.path if folder.path.is_file() else folder.best_checkpoint(best_on)).is_file():
        return source
    names = sorted(file.stem.removeprefix("best-") for file in folder.checkpoints.glob("best-*"))
    remedy = f"Choose from: {', '.join(names)}." if names else "Only a run with several --valid sets has these."
    remedy = remedy if best_on else "Give the run folder that `glyphsmith train` wrote."
    raise RefusedError(f"There is no checkpoint at {source}. {remedy}")


def _as_int8(content: bytes, folder: RunFolder, data: PathLike | Iterable[PathLike], max_loss: float) -> bytes:
    from glyphsmith.exporting.int8 import quantised

    settings, split = settings_and_split(folder, data)
    with tempfile.TemporaryDirectory() as scratch:
        before, after = Path(scratch, "before.onnx"), Path(scratch, "after.onnx")
        write_whole(before, content)
        model = Model(before)
        chosen = split.measured[:: len(split.measured) // _CALIBRATION_CROPS + 1]
        write_whole(after, quantised(content, model.spec, [model.prepare(item.sample.image.read()) for item in chosen]))
        protocol = Protocol(settings.ignore_case, settings.alnum, whole=model.spec.output == "class")
        comparison = compare_models(before, after, [item.sample for item in split.valid], protocol)
        refuse_if_no_better(comparison, max_loss, "Keep the float model, or try `glyphsmith shrink`.")
        return after.read_bytes()
