"""captcha_trainer's config.yaml and model.yaml."""

import re
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.jobs.migrate.draft import Draft, Rule, as_list, is_true
from glyphsmith.text.charsets import is_named, load_charset

_DEFAULT_REGEX = ".*?(?=_)"
_DEFAULT_HELD_OUT = 1000
_FOR_DEPLOYMENT = "It chose among deployed models. model.onnx needs no file beside it."


def _kernel(size: str) -> int:
    """A kernel's size must be odd, and 0 is no filter."""
    return int(size) | 1 if int(size) > 0 else 0


_RULES: dict[str, Rule] = {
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
# What to do instead, for each setting that has no equivalent.
_UNSUPPORTED = {
    **dict.fromkeys(("Model.Sites", "Model.ModelType"), _FOR_DEPLOYMENT),
    **dict.fromkeys(("NeuralNet.KeepProb", "Model.CharReplace"), "It had no effect."),
    **dict.fromkeys(
        ("Trains.PreprocessCollapseRepeated", "Trains.CTCMergeRepeated"), "CTC is always the standard one."
    ),
    "Trains.TestBatchSize": "Every validation reads the whole set.",
    "Trains.CTCTopPaths": "`read --top K` gives several readings.",
    "Pretreatment.ReplaceTransparent": "A transparent image is always put on a ground that contrasts with it.",
}


def translate(old: dict[str, Any]) -> Draft:
    for section, file in (("NeuralNet.", "config.yaml"), ("Model.", "model.yaml")):
        if not any(key.startswith(section) for key in old):
            raise RefusedError(f"captcha_trainer has two files, and its {file} is missing. Give both.")
    draft = Draft(old, "crnn", beam_width=1, stop_loss=1)
    draft.carry(_RULES)
    if size := draft.take("Pretreatment.Resize", lambda size: dict(zip(("width", "height"), size, strict=True))):
        draft.settings |= size
    _data(draft)
    _charset(draft)
    draft.notes.append("The old run went on until it met its goal. This one also ends at its --time or --steps.")
    draft.note_unsupported(_UNSUPPORTED)
    return draft


def _data(draft: Draft) -> None:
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


def _charset(draft: Draft) -> None:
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
