"""The two programs that were set up by YAML files: SATRN's trainer, with its CRNN and AON, and captcha_trainer."""

import math
import re
from pathlib import Path
from typing import Any

from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.config import read_yaml
from glyphsmith.jobs.migrate.draft import NO_CHECKPOINTS, USE_OUT, Draft, Rule, as_list, is_true
from glyphsmith.text.charsets import is_named, load_charset

_USAGE = (
    "Give SATRN's YAML file; captcha_trainer's config.yaml and model.yaml; "
    "or attention-ocr, aon or classifier followed by its flags."
)

_SATRN_NETWORKS: dict[str, tuple[str, dict[str, Any]]] = {
    "SATRN": ("satrn", {}),
    "CRNN": ("crnn", {"cnn": "vgg", "rnn": "blstm", "hidden_size": 256, "beam_width": 1}),
    "AON": ("aon", {"label_case": "keep"}),
}
_BATCHED = "Crops are read in batches of a size that suits them."

_SATRN_RULES: dict[str, Rule] = {
    "resize_hw.height": "height",
    "resize_hw.width": "width",
    "use_rgb": ("colour", lambda value: "rgb" if is_true(value) else "grey"),
    "seed": "seed",
    "rot_stddev": ("rotation", lambda radians: round(math.degrees(float(radians)), 1)),
    "train.batch_size": "batch_size",
    "train.num_threads": ("workers", lambda threads: min(8, int(threads))),
    "train.max_num_steps": "steps",
    "train.save_steps": "checkpoint_steps",
    "train.summary_steps": "summary_steps",
    "train.optimizer.optimizer": ("optimiser", str.lower),
    "train.optimizer.learning_rate": "learning_rate",
    "train.optimizer.beta2": "beta2",
    "train.optimizer.use_clr": ("schedule", lambda value: "cyclic" if is_true(value) else "constant"),
    "train.optimizer.clr_step": ("cycle_steps", lambda steps: int(steps) + 1),
    "train.optimizer.grad_clip_norm": "clip_norm",
    "valid.steps": "validation_steps",
    "valid.lowercase": "ignore_case",
    "valid.alphanumeric": "alnum",
}
_TRANSFORMER_RULES: dict[str, Rule] = {
    "hidden_size": "hidden_size",
    "filter_size": "filter_size",
    "enc_layers": "encoder_layers",
    "dec_layers": "decoder_layers",
    "num_heads": "attention_heads",
    "dropout_rate": ("dropout", lambda kept: round(1 - float(kept), 6)),
}
# What to do instead, for each setting that has no equivalent.
_SATRN_UNSUPPORTED = {
    **dict.fromkeys(("train.lowercase", "train.alphanumeric"), "Training batches are not scored; validation is."),
    "model_dir": USE_OUT,
    "train.tune_from": NO_CHECKPOINTS,
    "train.verbose": "Every validation prints some readings.",
    "valid.batch_size": _BATCHED,
    "eval.dataset_paths": "Scoring is a command of its own: glyphsmith eval RUN DATA... --results FOLDER.",
    "eval.model_path": "Give the run or its model.onnx to `eval`.",
    "eval.lowercase": "`eval` has --ignore-case.",
    "eval.alphanumeric": "`eval` has --alnum.",
    "eval.batch_size": _BATCHED,
    "eval.verbose": "`eval --predictions FILE` writes every reading.",
}


def translate(files: list[Path]) -> Draft:
    for file in files:
        if not file.is_file():
            raise RefusedError(f"There is no file {file}. {_USAGE}")
    if not files:
        raise RefusedError(_USAGE)
    values = {key: value for file in files for key, value in _flattened(read_yaml(file)).items()}
    if "network" in values and len(files) == 1:
        return _satrn(values, files[0])
    if any(key.startswith(("System.", "NeuralNet.", "Model.")) for key in values):
        return _captcha_trainer(values)
    raise RefusedError(f"Cannot tell whose settings {files[0]} holds. {_USAGE}")


def _flattened(values: dict[Any, Any], prefix: str = "", depth: int = 3) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict) and depth > 1 and key != "CharReplace":
            flat |= _flattened(value, f"{prefix}{key}.", depth - 1)
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _satrn(old: dict[str, Any], file: Path) -> Draft:
    if (network := str(old.pop("network"))) not in _SATRN_NETWORKS:
        raise RefusedError(
            f"The network {network} has no recipe. Change `network` to one of: {', '.join(_SATRN_NETWORKS)}."
        )
    recipe, shape = _SATRN_NETWORKS[network]
    draft = Draft(old, recipe, **shape, schedule="constant", rotation=0, best_by="accuracy")
    draft.carry(_SATRN_RULES)
    if recipe == "crnn":
        draft.note_unsupported({"label_maxlen": "Under CTC the `width` bounds a label, and a longer one is named."})
    # The old length counted the end of the text.
    draft.carry({"label_maxlen": ("max_length", lambda length: int(length) - 1)})
    if recipe == "satrn":
        draft.carry(_TRANSFORMER_RULES)
    _satrn_charset(draft, file)
    draft.set_data(
        "data", draft.take("train.dataset_paths", as_list), shares=draft.take("train.dataset_portions", as_list)
    )
    draft.set_data("valid", draft.take("valid.dataset_paths", as_list))
    draft.note_unsupported(_SATRN_UNSUPPORTED)
    return draft


def _satrn_charset(draft: Draft, file: Path) -> None:
    if (charset := draft.take("charset")) is None:
        return
    places = (Path(charset), file.parent / charset, file.with_name(Path(charset).name or file.name))
    found = next((place for place in places if place.is_file() and place.suffix not in (".pkl", ".cp")), None)
    if is_named(charset):
        draft.settings["charset"] = charset
    elif found:
        draft.settings["charset"] = str(found.resolve())
    else:
        draft.notes.append(
            f"There is no text file {charset}, so the labels give the alphabet. Set `charset` to fix it."
        )


_DEFAULT_REGEX = ".*?(?=_)"
_DEFAULT_HELD_OUT = 1000
_FOR_DEPLOYMENT = "It chose among deployed models. model.onnx needs no file beside it."


def _kernel(size: str) -> int:
    """A kernel's size must be odd, and 0 is no filter."""
    return int(size) | 1 if int(size) > 0 else 0


_CAPTCHA_RULES: dict[str, Rule] = {
    "System.DeviceUsage": "gpu_memory",
    "NeuralNet.CNNNetwork": ("cnn", str.lower),
    "NeuralNet.RecurrentNetwork": ("rnn", str.lower),
    "NeuralNet.HiddenNum": "hidden_size",
    "Trains.SavedSteps": "checkpoint_steps",
    "Trains.ValidationSteps": "validation_steps",
    "Trains.EndAcc": "stop_accuracy",
    "Trains.EndEpochs": "stop_epochs",
    "Trains.EndCost": "stop_loss",
    "Trains.BatchSize": "batch_size",
    "Trains.LearningRate": "learning_rate",
    "Trains.DecayRate": "decay_rate",
    "Trains.DecaySteps": "decay_steps",
    "Trains.CTCBeamWidth": "beam_width",
    "Model.ModelName": ("export_as", lambda name: f"out/{name}_{{accuracy}}.onnx"),
    "Model.ImageWidth": "width",
    "Model.ImageHeight": "height",
    "Model.ImageChannel": ("colour", lambda channels: {"1": "grey", "3": "rgb"}[channels]),
    "Pretreatment.Binaryzation": ("threshold", lambda level: max(0, int(level))),
    "Pretreatment.Smoothing": ("median_blur", _kernel),
    "Pretreatment.Blur": ("gaussian_blur", _kernel),
}
_CAPTCHA_UNSUPPORTED = {
    **dict.fromkeys(("Model.Sites", "Model.ModelType"), _FOR_DEPLOYMENT),
    **dict.fromkeys(("NeuralNet.KeepProb", "Model.CharReplace"), "It had no effect."),
    **dict.fromkeys(
        ("Trains.PreprocessCollapseRepeated", "Trains.CTCMergeRepeated"), "CTC is always the standard one."
    ),
    "Trains.TestBatchSize": "Every validation reads the whole set.",
    "Trains.CTCTopPaths": "`read --top K` gives several readings.",
    "Pretreatment.ReplaceTransparent": "A transparent image is always put on a ground that contrasts with it.",
}


def _captcha_trainer(old: dict[str, Any]) -> Draft:
    for section, file in (("NeuralNet.", "config.yaml"), ("Model.", "model.yaml")):
        if not any(key.startswith(section) for key in old):
            raise RefusedError(f"captcha_trainer has two files, and its {file} is missing. Give both.")
    draft = Draft(old, "crnn", beam_width=1, stop_loss=1)
    draft.carry(_CAPTCHA_RULES)
    if size := draft.take("Pretreatment.Resize", lambda size: dict(zip(("width", "height"), size, strict=True))):
        draft.settings |= size
    _captcha_data(draft)
    _captcha_charset(draft)
    draft.notes.append("The old run went on until it met its goal. This one also ends at its --time or --steps.")
    draft.note_unsupported(_CAPTCHA_UNSUPPORTED)
    return draft


def _captcha_data(draft: Draft) -> None:
    train, test = (draft.take(f"System.{name}Path", as_list) for name in ("Trains", "Test"))
    patterns = [draft.take(f"System.{name}Regex", re.compile) for name in ("Train", "Test")]
    pattern = patterns[0] or re.compile(_DEFAULT_REGEX)
    in_names = train and not all(path.endswith("tfrecords") for path in train)
    # There the label is the whole match, whatever its groups.
    regex = f"(?P<label>{pattern.pattern})" if pattern.groups else pattern.pattern
    draft.set_data("data", train, label_regex=regex if in_names else None)
    draft.set_data("valid", test)
    if in_names and test and patterns[1] not in (None, pattern):
        draft.notes.append(
            "`System.TestRegex` has no equivalent. One `label_regex` reads all data: `convert` the test set."
        )
    held_out = draft.take("System.TestSetNum", int)
    if not test:
        draft.settings["valid_samples"] = held_out or _DEFAULT_HELD_OUT


def _captcha_charset(draft: Draft) -> None:
    charset = draft.take("Model.CharSet", lambda value: value if isinstance(value, str) else as_list(value))
    excluded = draft.take("Model.CharExclude", as_list) or []
    if draft.take("Model.CaseSensitive", is_true) is False:
        draft.settings["label_case"] = "lower"
    if isinstance(charset, str):
        if not is_named(charset):
            raise RefusedError(
                f"`Model.CharSet` cannot be {charset!r}. Give one of its names, or a list of characters."
            )
        draft.settings["charset"] = charset.lower()
        known = load_charset(charset)
        if excluded and known.has_ideographs:
            draft.notes.append("`Model.CharExclude` has no equivalent for a Chinese set. Give all of it as `alphabet`.")
        charset = list(known.characters) if excluded and not known.has_ideographs else None
    if charset:
        draft.settings["alphabet"] = "".join(char for char in charset if char not in excluded)
