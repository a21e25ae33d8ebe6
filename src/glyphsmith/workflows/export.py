"""`glyphsmith.export`: a model file from a run's checkpoint."""

from pathlib import Path

from glyphsmith.errors import RefusedError
from glyphsmith.files import PathLike
from glyphsmith.reading.constraints import Lexicon, constraint_from
from glyphsmith.reading.decoding import decoder_for
from glyphsmith.workflows.extras import require_training
from glyphsmith.workflows.run_folder import RunFolder


def export(
    run: PathLike,
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
    best_on: str | None = None,
    allow: str | None = None,
    pattern: str | None = None,
    lexicon: Lexicon | None = None,
) -> Path:
    """Write the best model of a run, finished or interrupted, and return its path: by default RUN/model.onnx.

    >>> export("run", "plates.onnx")
    PosixPath('plates.onnx')

    `best_on` names one of several validation sets, whose own best model is written instead, by default as
    RUN/model-NAME.onnx. `run` may also be any checkpoint file. `allow`, `pattern` and `lexicon` are
    as for `Reader`, and are stored in the model.

    The file is checked against the torch network on real crops first. Any existing file other than
    the run's own model.onnx, which the best checkpoint made, is replaced only with `overwrite`.
    """
    folder = RunFolder(Path(run))
    if folder.path.is_file():
        source, default = folder.path, folder.path.with_suffix(".onnx")
    else:
        source = folder.best_checkpoint(best_on)
        default = folder.model.with_stem(f"model-{best_on}") if best_on and source.is_file() else folder.model
    if not source.is_file():
        names = sorted(file.stem.removeprefix("best-") for file in folder.checkpoints.glob("best-*"))
        remedy = f"Choose from: {', '.join(names)}." if names else "Only a run with several --valid sets has these."
        remedy = remedy if best_on else "Give the run folder that `glyphsmith train` wrote."
        raise RefusedError(f"There is no checkpoint at {source}. {remedy}")
    target = default if out is None else Path(out)
    if target.is_dir():
        raise RefusedError(f"{target} is a folder. Give a file name, such as {target / folder.model.name}.")
    is_own = source == folder.best_checkpoint() and target.resolve() == folder.model.resolve()
    if target.exists() and not overwrite and not is_own:
        raise RefusedError(f"{target} already exists. Give another name, or add --overwrite to replace it.")
    require_training()

    from glyphsmith.exporting.parity import write_model
    from glyphsmith.nets.checkpoint import Checkpoint

    checkpoint = Checkpoint.load(source)
    network = checkpoint.network(source)
    if constraint := constraint_from(allow, pattern, lexicon):
        network.spec = network.spec.model_copy(update={"constraint": constraint})
        decoder_for(network.spec)  # Refuses a constraint that cannot work.
    write_model(network, checkpoint.probes, target)
    return target
