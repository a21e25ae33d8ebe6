"""The one YAML file of SATRN's trainer, which can also name its CRNN and its AON."""

import math
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.jobs.migrate.draft import NO_CHECKPOINTS, USE_OUT, Draft, Rule, as_list, is_true
from glyphsmith.text.charsets import is_named

_NETWORKS: dict[str, tuple[str, dict[str, Any]]] = {
    "SATRN": ("satrn", {}),
    "CRNN": ("crnn", {"cnn": "vgg", "rnn": "blstm", "hidden_size": 256, "beam_width": 1}),
    "AON": ("aon", {"label_case": "keep"}),
}
_BATCHED = "Crops are read in batches of a size that suits them."

_RULES: dict[str, Rule] = {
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
_UNSUPPORTED = {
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


def translate(old: dict[str, Any], file: Path) -> Draft:
    if (network := str(old.pop("network"))) not in _NETWORKS:
        raise RefusedError(f"The network {network} has no recipe. Change `network` to one of: {', '.join(_NETWORKS)}.")
    recipe, shape = _NETWORKS[network]
    draft = Draft(old, recipe, **shape, schedule="constant", rotation=0, best_by="accuracy")
    draft.carry(_RULES)
    if recipe == "crnn":
        draft.note_unsupported({"label_maxlen": "Under CTC the `width` bounds a label, and a longer one is named."})
    # The old length counted the end of the text.
    draft.carry({"label_maxlen": ("max_length", lambda length: int(length) - 1)})
    if recipe == "satrn":
        draft.carry(_TRANSFORMER_RULES)
    _charset(draft, file)
    draft.set_data(
        "data", draft.take("train.dataset_paths", as_list), shares=draft.take("train.dataset_portions", as_list)
    )
    draft.set_data("valid", draft.take("valid.dataset_paths", as_list))
    draft.note_unsupported(_UNSUPPORTED)
    return draft


def _charset(draft: Draft, file: Path) -> None:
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
