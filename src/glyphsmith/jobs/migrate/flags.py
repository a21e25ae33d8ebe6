"""The three programs that were set up by command-line flags: Attention OCR, AON and the face classifier."""

from collections.abc import Sequence
from pathlib import Path

from glyphsmith.core.messages import RefusedError
from glyphsmith.jobs.migrate.draft import NO_CHECKPOINTS, USE_OUT, USE_RESUME, Draft, Rule, is_true

_SWITCHES = {
    "use_augment_input", "use_attention", "use_autoregression", "ignore_nulls", "average_across_timesteps",
    "sync_replicas", "reset_train_dir", "show_graph_stats", "restore", "single_seq",
}  # fmt: skip
_USE_TORCHRUN = "Start several processes with --devices or torchrun. Their updates are always synchronous."
# Attention OCR's default, which meant no end.
_ENDLESS = 1e10

_ATTENTION_OCR_RULES: dict[str, Rule] = {
    "batch_size": "batch_size",
    "optimizer": ("optimiser", str.lower),
    "learning_rate": "learning_rate",
    "momentum": "momentum",
    "clip_gradient_norm": "clip_norm",
    "weight_decay": "weight_decay",
    "label_smoothing": "label_smoothing",
    "use_augment_input": ("augment", lambda value: int(is_true(value))),
    "final_endpoint": "endpoint",
    "use_attention": "attention",
    "use_autoregression": "autoregression",
    "num_lstm_units": "hidden_size",
    "crop_width": "crop_width",
    "crop_height": "crop_height",
    "save_summaries_secs": "summary_seconds",
    "save_interval_secs": "checkpoint_seconds",
    "max_number_of_steps": ("steps", lambda value: int(float(value)) if float(value) < _ENDLESS else None),
}
# What to do instead, for each setting that has no equivalent.
_ATTENTION_OCR_UNSUPPORTED = {
    **dict.fromkeys(("task", "ps_tasks", "master", "sync_replicas", "replicas_to_aggregate"), _USE_TORCHRUN),
    **dict.fromkeys(("total_num_replicas", "startup_delay_steps"), _USE_TORCHRUN),
    "checkpoint": NO_CHECKPOINTS,
    "checkpoint_inception": f"{NO_CHECKPOINTS} `warm_start: backbone` takes its backbone alone.",
    "train_log_dir": USE_OUT,
    "reset_train_dir": "Give --overwrite, which removes a run's own files and no others.",
    "show_graph_stats": "Every run prints its parameter counts.",
    "dataset_name": "The config has FSNS's sizes. Or set `height`, `width`, `views` and `max_length`.",
    "lstm_state_clip_value": "The cell's state is always clipped to 10.",
    "ignore_nulls": "The loss covers each label and its end, and no padding.",
    "average_across_timesteps": "The loss is summed over each label.",
}


def parse(words: Sequence[str]) -> dict[str, str]:
    """As TensorFlow reads them: --name=value, --name value, --switch and --noswitch."""
    values, left = {}, list(words)
    # A whole command may be pasted.
    while left and (left[0].endswith(".py") or Path(left[0]).name.startswith("python")):
        left.pop(0)
    while left:
        word = left.pop(0)
        name, equals, value = word.lstrip("-").partition("=")
        if not word.startswith("-") or not name:
            raise RefusedError(f"`{word}` is not a flag. Write each as --name=value.")
        if equals:
            values[name] = value
        elif name.startswith("no") and name[2:] in _SWITCHES:
            values[name[2:]] = "false"
        else:
            values[name] = left.pop(0) if left and not left[0].startswith("--") else "true"
    return values


def _attention_ocr(old: dict[str, str]) -> Draft:
    draft = Draft(old, "attention-ocr", summary_seconds=60)
    draft.carry(_ATTENTION_OCR_RULES)
    for side in ("width", "height"):
        if f"crop_{side}" in draft.settings:
            draft.settings[side] = draft.settings[f"crop_{side}"]
    if draft.settings.get("optimiser") == "adam":
        draft.settings["beta2"] = 0.999
    if "steps" not in draft.settings:
        draft.notes.append("The old run had no end. Give this one --time or --steps.")
    folder, split = draft.take("dataset_dir", Path), draft.take("split_name") or "train"
    if folder:
        draft.set_data("data", [str(folder / split / f"{split}*")])
        if (folder / "validation").is_dir() and split != "validation":
            draft.set_data("valid", [str(folder / "validation")])
        if len(charsets := list(folder.glob("charset_size*.txt"))) == 1:
            draft.settings["charset"] = str(charsets[0])
    elif split != "train":
        draft.notes.append(f"`split_name` has no equivalent. Name the shards of {split} after `train`.")
    draft.note_unsupported(_ATTENTION_OCR_UNSUPPORTED)
    return draft


def _aon(old: dict[str, str]) -> Draft:
    draft = Draft(old, "aon", steps=2_000_000, checkpoint_steps=1000, summary_steps=100)
    draft.carry({"batch_size": "batch_size", "max_steps": "steps", "single_seq": "single_seq"})
    draft.set_data("data", draft.take("tfrecord_file_path", lambda path: [path]))
    draft.note_unsupported({"exp_dir": USE_OUT, "restore": USE_RESUME})
    return draft


def _classifier(old: dict[str, str]) -> Draft:
    draft = Draft(old, "classifier", steps=5001, none_class=True, flip=True, summary_steps=100, checkpoint_steps=250)
    draft.settings |= {"keep_checkpoints": 21, "keep_checkpoint_hours": 1}
    draft.carry({"input_size": "height", "max_steps": "steps"})
    if "height" in draft.settings:
        draft.settings["width"] = draft.settings["height"]
    draft.set_data("data", [draft.take("datadir") or "data/tfrecords"])
    draft.note_unsupported(
        {"logdir": USE_OUT, "checkpoint_path": f"{NO_CHECKPOINTS} `warm_start: matching` takes whatever fits."}
    )
    return draft


SYSTEMS = {"attention-ocr": _attention_ocr, "aon": _aon, "classifier": _classifier}
