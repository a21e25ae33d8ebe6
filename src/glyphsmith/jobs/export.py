"""`glyphsmith.export`: a model file from a run's checkpoint."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, as_paths, write_whole
from glyphsmith.core.machine import require_training
from glyphsmith.core.messages import log
from glyphsmith.core.outputs import refuse_inputs, refuse_to_overwrite
from glyphsmith.core.settings.config import load_settings
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.evaluation.causes import causes_in
from glyphsmith.evaluation.comparison import compare_models, refuse_if_no_better, refuse_if_unreadable
from glyphsmith.evaluation.tuning import protocol_of, tuned_spec
from glyphsmith.learning.runs.earlier_data import settings_and_split
from glyphsmith.learning.runs.run_folder import RunFolder
from glyphsmith.learning.runs.scoring import Scoring, withdraw_scores, write_summary
from glyphsmith.modelfile.metadata import is_model_file
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import Constraint, ModelSpec
from glyphsmith.reading.crop import Crop
from glyphsmith.reading.decoding.constraints import Lexicon, constraint_from
from glyphsmith.report.page import described

# A run's settings, and its data as it was split.
_Data = tuple[Settings, Split]
_UNSCORED = "`export` has replaced model.onnx, and could not score it on the run's validation crops."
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
    written instead. `allow`, `pattern` and `lexicon` are as for `Reader`, and are stored in the model, in place of
    the constraint that the run's model has.
    `int8` quantises it with the run's crops, or those of `data`, and refuses a result that is no faster or
    whose CER is more than `max_loss` points higher. `rapidocr` writes it as RapidOCR's recogniser.

    The file is checked against the torch network on real crops first. Any existing file other than
    the run's own model.onnx is replaced only with `overwrite`. If that one changes, so does the run's report.
    """
    asked = constraint_from(allow, pattern, lexicon)
    if rapidocr and asked:
        raise RefusedError("RapidOCR does its own decoding, and would ignore a constraint. Leave one of them out.")
    given, data = Path(run), as_paths(data)
    variant = "".join(f"-{name}" for name in (best_on, "int8" * int8, "rapidocr" * rapidocr) if name)
    if given.is_file():
        source, folder = given, RunFolder(_home_of(given) or given)
        usual = given.with_name(f"{given.stem}{variant}.onnx")
    else:
        folder = RunFolder(given)
        source, usual = _best_checkpoint(folder, best_on), folder.model.with_stem(folder.model.stem + variant)
    target = usual if out is None else Path(out)
    own = _as_own_file(target, usual, folder)
    refuse_inputs([target], [source, *data, *([lexicon] if isinstance(lexicon, str | os.PathLike) else [])])
    _refuse_to_replace(target, own, folder, overwrite or (own == folder.model == usual), is_named=out is not None)
    require_training()
    from glyphsmith.learning.export.parity import checked_model
    from glyphsmith.learning.export.rapidocr import for_rapidocr
    from glyphsmith.learning.nets.checkpoint import Checkpoint
    from glyphsmith.modelfile.metadata import with_spec

    checkpoint = Checkpoint.load(source)
    content = checked_model(checkpoint.network(source), checkpoint.probes, target)
    spec, stored = checkpoint.spec, folder.stored_spec()
    constraint = asked or (stored and stored.constraint) or spec.constraint or _constraint_in_settings(folder)
    # With the same weights, model.onnx has what was fitted last.
    if stored and with_spec(content, stored) == folder.model.read_bytes():
        spec, content = stored, with_spec(content, stored)
    model = ModelFile(target, content=content).constrained(constraint)
    needs_tuning = not rapidocr and (spec.calibration is None or spec.shapes is None or constraint != spec.constraint)
    found = settings_and_split(folder, data, spec) if int8 or data else None
    if needs_tuning:
        found = found or _data_if_there(folder, spec)
    spec = tuned_spec(model, *found) if found and needs_tuning else model.spec
    content = with_spec(content, spec)
    if found and int8:
        content = _as_int8(content, *found, max_loss)
    if rapidocr:
        content = for_rapidocr(content, spec)
        if constraint:
            log.warning("RapidOCR does its own decoding, so its readings are not kept to %s.", described(constraint))
    if own == folder.model:
        _replace_model(folder, content, spec, None if rapidocr else found, checkpoint.step)
    elif own:
        folder.outputs.write(own, content)
    else:
        write_whole(target, content)
    return target


def _best_checkpoint(folder: RunFolder, best_on: str | None) -> Path:
    if not best_on and folder.outputs.owns(folder.final_checkpoint):
        return folder.final_checkpoint
    if (source := folder.best_checkpoint(best_on)).is_file():
        return source
    names = sorted(file.stem.removeprefix("best-") for file in folder.checkpoints.glob("best-*"))
    remedy = f"Choose from: {', '.join(names)}." if names else "Only a run with several --valid sets has these."
    remedy = remedy if best_on else "Give the run folder that `glyphsmith train` wrote."
    raise RefusedError(f"There is no checkpoint at {source}. {remedy}")


def _home_of(checkpoint: Path) -> Path | None:
    """The run folder whose own checkpoint this is."""
    checkpoint = checkpoint if len(checkpoint.parts) > 1 else checkpoint.absolute()
    home = checkpoint.parent.parent
    return home if RunFolder(home).outputs.owns(checkpoint) else None


def _as_own_file(target: Path, usual: Path, folder: RunFolder) -> Path | None:
    """None under a name of the user's choice. Such a file is theirs, and outlives the run."""
    if folder.path.is_file():
        return None
    names = (name for name in (folder.model, usual) if name.is_relative_to(folder.path))
    return next((name for name in names if name.resolve() == target.resolve()), None)


def _refuse_to_replace(target: Path, own: Path | None, folder: RunFolder, overwrite: bool, is_named: bool) -> None:
    if target.is_dir():
        raise RefusedError(f"{target} is a folder. Give a file name, such as {target / folder.model.name}.")
    refuse_to_overwrite(target, overwrite, lambda path: is_model_file(path) or (is_named and path.suffix == ".onnx"))
    if own:
        folder.outputs.claim(own)


def _constraint_in_settings(folder: RunFolder) -> Constraint | None:
    """A run that was killed has it nowhere else."""
    if folder.model.exists() or not folder.config.is_file():
        return None
    settings = load_settings(folder.config, {})
    return constraint_from(settings.allow, settings.pattern, settings.lexicon)


def _data_if_there(folder: RunFolder, spec: ModelSpec) -> _Data | None:
    try:
        return settings_and_split(folder, (), spec)
    except RefusedError as error:
        if spec.calibration is None:
            log.warning("The model's confidence is not calibrated. %s", error)
        return None


def _replace_model(folder: RunFolder, content: bytes, spec: ModelSpec, found: _Data | None, step: int) -> None:
    """And keep what the folder says about it true."""
    if folder.model.is_file() and folder.model.read_bytes() == content:
        return
    summary = folder.stored_summary() if folder.outputs.owns(folder.summary) else None
    found = found or (_data_if_there(folder, spec) if summary else None)
    names = [Path(item.sample.name).name for item in found[1].valid] if found else None
    is_same_trial = summary and (step, names) == (
        summary.best_step,
        [Path(own).name for own in summary.validation_files],
    )
    for path in (folder.report, *map(folder.results, found[1].set_names if found and is_same_trial else ())):
        folder.outputs.claim(path)
    withdraw_scores(folder, spec.constraint, _UNSCORED)
    if summary:
        stale = f"{_UNSCORED} The figures in summary.json are those of the model before."
        warnings = [warning for warning in summary.warnings if warning != stale]
        write_summary(folder, summary.model_copy(update={"warnings": [stale, *warnings], "acceptance": []}))
    folder.outputs.write(folder.model, content)
    if not (summary and found and is_same_trial and folder.stored_spec()):
        if folder.report.exists():
            log.warning("%s Score it with `glyphsmith eval --report`.", _UNSCORED)
        return
    settings, split = found
    scoring = Scoring.of(ModelFile(folder.model), split, protocol_of(settings, spec))
    causes = [] if scoring.protocol.whole else causes_in([item.sample for item in split.measured], settings)
    sets = [own.model_copy(update={"after": scoring.scores(own.name)}) for own in summary.sets]
    changes = scoring.summary_fields(causes, summary.epochs) | {"sets": sets, "warnings": warnings}
    scoring.write(folder, summary.model_copy(update=changes))


def _as_int8(content: bytes, settings: Settings, split: Split, max_loss: float) -> bytes:
    from glyphsmith.learning.export.int8 import quantised

    with tempfile.TemporaryDirectory() as scratch:
        before, after = Path(scratch, "before.onnx"), Path(scratch, "after.onnx")
        write_whole(before, content)
        model = ModelFile(before)
        samples, protocol = [item.sample for item in split.valid], protocol_of(settings, model.spec)
        chosen = split.measured[:: len(split.measured) // _CALIBRATION_CROPS + 1]
        crops = [Crop.load(item.sample.image.read(), model.spec).pixels for item in chosen]
        write_whole(after, quantised(content, model.spec, crops))
        refuse_if_unreadable(model, samples, protocol)
        comparison = compare_models(before, after, samples, protocol)
        refuse_if_no_better(comparison, max_loss, "Keep the float model, or try `glyphsmith shrink`.")
        return after.read_bytes()
