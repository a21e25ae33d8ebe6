"""Every setting of a run. A key has one name in config.yaml, after `--set` and in Python.

Users see flat keys. Inside, they form groups, so that a part of the program can ask for only what concerns it.
A setting that is None, or that has the role DERIVED, is worked out from the data unless it was given.
docs/explanation/defaults.md gives the rules.
"""

from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from glyphsmith.core.settings import values

# The value of `box_classes` that takes every box as it is labelled.
ALL_CLASSES = ("all",)

# What a run did whose stored settings lack the key, since its release did not have it.
EARLIER_DEFAULTS = {"split_pages": False, "keep_together": "none", "tighten_boxes": False}


def with_earlier_defaults(stored: dict[str, Any]) -> dict[str, Any]:
    # The releases that lacked `keep_together` also took the boxes of all classes unless they were told otherwise.
    took_all = "keep_together" not in stored and not stored.get("box_classes")
    return EARLIER_DEFAULTS | stored | ({"box_classes": ALL_CLASSES} if took_all else {})


class Role(Enum):
    DERIVED = auto()
    # The next five may change when a run is resumed.
    BUDGET = auto()
    GOAL = auto()
    CONSTRAINT = auto()
    LOCATION = auto()  # Files may move, so their content is compared instead.
    CHANGEABLE = auto()
    # Unless it was given, it is derived again on each machine that a run comes to.
    HARDWARE = auto()
    # It decides what a run validates on or how that is scored, so `shrink` takes it over.
    SCORING = auto()
    # It has a meaning only for these kinds of model.
    TEXT_ONLY = auto()
    STEPS_ONLY = auto()
    CLASSES_ONLY = auto()
    WHOLE_ONLY = auto()


class _SettingsGroup(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class DataSettings(_SettingsGroup):
    """How data is read, in every command."""

    format: str | None = None
    """The format of the labels, as `--format` gives it. Default: detected."""
    encoding: values.Encoding | None = None
    """The encoding of label files without a byte order mark, such as `cp1252` or `gbk`. Default: UTF-8."""
    separator: Literal["tab", "comma", "semicolon", "bar", "space"] | None = None
    """What separates the cells of a list. Default: detected."""
    quoting: bool | None = None
    """Whether quotation marks enclose cells. Default: detected."""
    images: Annotated[Path | None, Role.LOCATION] = None
    """The folder that image names are relative to. Default: detected."""
    image_column: str | None = None
    """The name or number of the column, or the key, that names the image. Default: detected."""
    label_column: str | None = None
    """The same for the label. `rest` takes all that follows the file name. For boxes, it may be an attribute, `class`
    for the class names, or `none` if there are no texts. Default: detected."""
    group_column: str | None = None
    """A column or key whose equal values stay on one side of the split. `page` makes a group of each page."""
    boxes: Literal["xywh", "xyxy", "ignore"] | None = None
    """How to read a box of four bare numbers. `ignore` takes the whole image in place of its box."""
    box_classes: values.Names = ()
    """The classes whose boxes are wanted, or `all`. Default: those that have texts."""
    label_regex: values.Regex | None = None
    """Finds the label in a file's name: its group `label`, or else its first group, or else its match."""
    trim_labels: bool | None = None
    """Drops the spaces at the ends of every label. Default: `false`."""
    label_case: Literal["keep", "lower", "upper"] | None = None
    """Brings every label to this case. Default: `keep`."""
    charset: Annotated[str | None, Role.TEXT_ONLY] = None
    """A file or a name that gives the allowed characters. Labels with others are reported and left out."""


class RunSettings(_SettingsGroup):
    data: Annotated[values.Paths, Role.LOCATION, Role.SCORING] = ()
    """The data sets to train on."""
    train_only: Annotated[values.Paths, Role.LOCATION] = ()
    """Further data sets, of which nothing is held out. The settings for reading data do not apply to them."""
    unlabelled: Annotated[values.Paths, Role.LOCATION] = ()
    """Folders or globs of images without labels, to learn from through pseudo-labels."""
    shares: values.Shares = ()
    """For each set in `data`, its fixed share of every batch, such as `1,3`. Default: the sets are pooled."""
    whole: Annotated[bool, Role.SCORING] = False
    """Trains a detector too, on photographs or pages."""
    recipe: str | None = None
    """A published network, with its own defaults. Default: `classifier` for class folders, otherwise none."""
    size: str | None = None
    """The size of the recipe's network. Default: `cpu`."""
    base: str | None = None
    """The model that training starts from. Default: `mini`, or `none` with a recipe."""
    warm_start: Literal["whole", "backbone", "matching"] = "whole"
    """Which of the base's weights to take: all, the backbone's, or those of the same name and shape."""


class ValidationSettings(_SettingsGroup):
    valid: Annotated[values.Paths, Role.LOCATION, Role.SCORING] = ()
    """The data sets to validate on, which are scored separately and pooled. Default: a split of `data`."""
    valid_names: Annotated[values.SetNames, Role.SCORING] = ()
    """A name for each of those, for its checkpoint and results. Default: from their paths."""
    valid_share: Annotated[float, Role.SCORING] = Field(0.1, gt=0, lt=1)
    """The share of the images that is held out, up to 2,000 of them."""
    valid_samples: Annotated[int | None, Role.SCORING] = Field(None, ge=1)
    """The number of images that is held out, in place of a share. Default: at least 66 of 280 to 800 short texts."""
    split_pages: Annotated[bool, Role.DERIVED, Role.SCORING] = True
    """Holds out whole pages, where crops are cut from 10 or more. Default: `true`."""
    keep_together: Annotated[Literal["codes", "copies", "none"], Role.DERIVED, Role.SCORING] = "codes"
    """Which related images stay on one side of the split. Default: `codes`, or `copies` for a classifier."""
    ignore_case: Annotated[bool, Role.SCORING] = False
    """Ignores case in validation scores."""
    alnum: Annotated[bool, Role.SCORING] = False
    """Compares only letters, digits and combining marks in validation scores."""


class InputSettings(_SettingsGroup):
    """What becomes the model's preprocessing."""

    turn: values.Turn | None = None
    """Turns every image clockwise by 90, 180 or 270 degrees, before anything else. Default: 0."""
    colour: values.Colour | None = None
    """The input's channels. Default: `rgb` for PP-OCRv6 and recipes published in colour, otherwise `grey`."""
    clearest_grey: bool | None = None
    """Converts each crop to grey with the mix of channels that gives the most contrast. Default: `true` for `mini`, and
    for `satrn` and `aon` at size `cpu`, unless `threshold` is set or the input is `rgb`."""
    straighten: bool | None = None
    """Makes each line level and upright, and trims the space above and below it. Default: derived."""
    height: int | None = Field(None, ge=16, le=1024)
    """The height in pixels to which crops are resized. Default: derived."""
    width: int | None = Field(None, ge=16, le=8192)
    """One fixed width for all crops. Default: variable, but fixed for attention recipes and the classifier."""
    stretch: float | None = Field(None, gt=0, le=100)
    """A factor on each crop's width, where that is variable. Default: derived."""
    min_width: int | None = Field(None, ge=8, le=8192)
    """The smallest width in pixels, where that is variable. Default: derived."""
    crop_width: int | None = Field(None, ge=16)
    """First cuts out the image's centre, this many of its pixels wide, for all views together."""
    crop_height: int | None = Field(None, ge=16)
    """The height of that centre."""
    threshold: int | None = Field(None, ge=0, le=254)
    """Binarises at this grey level, before any blur and resizing. 0 is off."""
    median_blur: values.KernelSize | None = None
    """The odd kernel size of a median blur. 0 is off."""
    gaussian_blur: values.KernelSize | None = None
    """The odd kernel size of a Gaussian blur, which comes after the median blur. 0 is off."""


class OutputSettings(_SettingsGroup):
    alphabet: Annotated[values.Characters | None, Role.TEXT_ONLY] = None
    """The characters that the model can read. Labels with others are reported and left out. Default: derived."""
    untaught: Annotated[str | None, Role.TEXT_ONLY] = None
    """Characters of the base that stay in the alphabet, unchanged by training. `""` keeps none. Default: for running
    text, the digits and letters that the labels lack."""
    direction: Literal["ltr", "rtl", "visual", "mixed"] | None = None
    """The base direction of lines and pages. `mixed` is `rtl` for lines and `ltr` for pages. `visual` takes labels in
    the order in which the characters appear. Default: `rtl` if most labels begin with a right-to-left letter, `mixed`
    if at least 1% do, otherwise `ltr`."""
    text_rows: Annotated[int | None, Role.TEXT_ONLY, Role.CHANGEABLE] = Field(None, ge=1, le=2)
    """How many rows of text `mini` and `tiny` read in a crop. Default: 1 if the crops have one, otherwise 2."""
    max_length: Annotated[int | None, Role.STEPS_ONLY] = Field(None, ge=1, le=2000)
    """The most characters that an attention decoder gives. Default: twice the longest label, plus 4."""
    beam_width: Annotated[int | None, Role.TEXT_ONLY] = Field(None, ge=1, le=100)
    """Above 1, a reading whose probability is under a half is decoded again by beam search. Default: 1."""
    none_class: Annotated[bool | None, Role.CLASSES_ONLY] = None
    """Gives a classifier the class `none of these`. Default: `false`."""
    allow: Annotated[str | None, Role.CONSTRAINT] = None
    """Stores a constraint in the model: readings have only these characters."""
    pattern: Annotated[str | None, Role.CONSTRAINT] = None
    """Stores a constraint in the model: readings match this regular expression."""
    lexicon: Annotated[Path | None, Role.CONSTRAINT] = None
    """Stores a constraint in the model: readings are lines of this file."""
    check: Annotated[str | None, Role.CONSTRAINT] = None
    """Stores a constraint in the model: readings pass the check digit of this name, such as `iso6346`."""
    language_model: Annotated[bool, Role.CHANGEABLE, Role.SCORING] = True
    """Gives a model of text lines a language model, if that improves its validation score."""


class NetworkSettings(_SettingsGroup):
    """Arguments of the encoders' and heads' constructors, by name."""

    channel_scale: float | None = Field(None, gt=0, le=4)
    """Multiplies the channels of the convolutions, in every recipe but `satrn`. Published: 1."""
    hidden_size: int | None = Field(None, ge=8, le=4096)
    """The size of the decoder, the RNN or the hidden layers. Published: 256 for `attention-ocr`, 512 for `satrn` and
    `aon`, 64 for `crnn`, 200 for `classifier`."""
    dropout: float | None = Field(None, ge=0, lt=1)
    """The dropout rate. Published: 0.1 for `satrn`, 0 for `classifier`. Default: 0.1 for `mini` and `tiny`."""
    channel_dropout: float | None = Field(None, ge=0, lt=1)
    """The dropout rate on whole channels of the convolutions of `mini` and `tiny`. Default: 0."""
    label_smoothing: float | None = Field(None, ge=0, lt=1)
    """For every recipe but `crnn`. The loss shown is not smoothed. Published: 0.1 for `attention-ocr`, else 0."""
    spotting: bool | None = None
    """Adds a loss that makes an attention decoder look at each character, so that it learns much sooner."""
    views: int | None = Field(None, ge=1, le=16)
    """`attention-ocr`: how many views lie side by side in each image. Published: 4."""
    endpoint: values.Endpoint | None = None
    """`attention-ocr`: the last layer of Inception that is used. Published: `Mixed_5d`."""
    coordinates: bool | None = None
    """`attention-ocr`: adds each cell's row and column to its features. Published: `false`."""
    attention: bool | None = None
    """`attention-ocr`: whether the decoder uses attention. Published: `true`."""
    autoregression: bool | None = None
    """`attention-ocr`: whether the decoder is given its previous character. Published: `true`."""
    filter_size: int | None = Field(None, ge=8, le=16384)
    """`satrn`: the width of the feed-forward layers. Published: 2048."""
    encoder_layers: int | None = Field(None, ge=1, le=48)
    """`satrn`: the depth of the encoder. Published: 12."""
    decoder_layers: int | None = Field(None, ge=1, le=48)
    """`satrn`: the depth of the decoder. Published: 6."""
    attention_heads: int | None = Field(None, ge=1, le=64)
    """`satrn`: `hidden_size` must be a multiple of four times this. Published: 8."""
    single_seq: bool | None = None
    """`aon`: uses one sequence along the width, and so cannot learn vertical text. Published: `false`."""
    pool_columns: bool | None = None
    """`aon`: pooling also spans two columns, which blurs a small input. Published: `true`."""
    cnn: Literal["cnn5", "resnet", "vgg", "plain", "resnet18"] | None = None
    """The backbone: `crnn` takes `cnn5` (published), `resnet` or `vgg`, and `classifier` `plain` or `resnet18`."""
    rnn: Literal["lstm", "blstm", "gru", "sru", "bsru"] | None = None
    """`crnn`: the recurrent layer. Published: `blstm`."""
    even_contrast: bool | None = None
    """Standardises each image inside a recipe's network, as `classifier` always does. Published: `false`."""
    batch_norm: bool | None = None
    """`classifier`: adds batch normalisation after each convolution. Published: `false`."""


class LoopSettings(_SettingsGroup):
    """All that the training loop needs, whatever its task."""

    time: Annotated[values.Duration | None, Role.BUDGET] = None
    """The training time, in seconds or as `90s`, `5m` or `1h30m`. Default: derived, or no limit with `steps`."""
    steps: Annotated[int | None, Role.BUDGET] = Field(None, ge=0)
    """The number of training steps. 0 exports the starting model. Default: no limit."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Seeds the initial weights, the order of the data and the augmentation, but not the validation split."""

    validations: Annotated[int, Role.DERIVED, Role.CHANGEABLE] = Field(10, ge=1)
    """How many times the run validates. Default: 10, with fewer in short runs and more in long ones."""
    validation_steps: Annotated[int | None, Role.CHANGEABLE] = Field(None, ge=1)
    """Validates every so many steps instead."""
    best_by: Annotated[Literal["cer", "accuracy"], Role.DERIVED] = "cer"
    """The score that picks the best model. Default: `cer`, or `accuracy` if `stop_accuracy` is set."""
    stop_accuracy: Annotated[float | None, Role.GOAL] = Field(None, ge=0, le=1)
    """A goal for exact match. The run ends at the first validation that meets all its goals."""
    stop_epochs: Annotated[float | None, Role.GOAL] = Field(None, ge=0)
    """A goal for the number of passes over the data."""
    stop_loss: Annotated[float | None, Role.GOAL] = Field(None, ge=0)
    """A goal for the mean training loss per character since the last validation."""

    optimiser: Annotated[values.OptimiserName, Role.DERIVED] = "adamw"
    """`adadelta`, `adagrad` and `rmsprop` use TensorFlow's constants. Default: `adamw`."""
    learning_rate: Annotated[float, Role.DERIVED] = Field(1e-3, gt=0, le=1e6)
    """The peak learning rate. Default: derived."""
    output_rate_factor: Annotated[float, Role.DERIVED] = Field(1.0, gt=0, le=1e6)
    """Multiplies the learning rate of the output layer. Default: derived."""
    momentum: float = Field(0.9, gt=0, lt=1)
    """The momentum of the optimisers `momentum`, `nesterov` and `rmsprop`."""
    beta2: float = Field(0.99, gt=0, lt=1)
    """The second-moment decay of `adam` and `adamw`."""
    weight_decay: float = Field(0.01, ge=0)
    """Applies to the encoder's matrices and kernels. It is decoupled with `adamw` and `muon`."""
    clip_norm: float = Field(2.0, ge=0)
    """The largest norm of all gradients together. 0 means no limit."""
    schedule: Literal["linear", "constant", "cyclic", "exponential"] = "linear"
    """The learning rate's schedule. `linear` holds the rate for 30% of the budget, and then lowers it."""
    cycle_steps: int | None = Field(None, ge=1)
    """The length of a `cyclic` schedule's cycle. The rate rises from a tenth of its peak to the peak at 45%, is back at
    a tenth at 90%, and ends at a thousandth. Default: the whole budget."""
    decay_rate: float = Field(0.98, gt=0, le=1)
    """An `exponential` schedule multiplies the rate by this every `decay_steps`."""
    decay_steps: int = Field(10_000, ge=1)
    """The number of steps between those decays."""
    warmup_steps: Annotated[int, Role.DERIVED] = Field(0, ge=0)
    """The length of the learning rate's warm-up. Default: 30, or a fifth of `steps` if that is less."""
    guide_steps: Annotated[int, Role.DERIVED] = Field(0, ge=0)
    """For so many steps, and at most half the run, a fading loss asks for evenly spaced characters, so that a new
    network learns where to look. Default: the recipe's; from scratch, 150 for CTC and 1,000 for attention; otherwise
    0."""
    frozen_stages: Annotated[int, Role.DERIVED] = Field(0, ge=0)
    """How many of the encoder's first stages are not trained, which makes steps faster. Default: derived."""

    @property
    def has_goal(self) -> bool:
        return any(getattr(self, key) is not None for key in keys_with(Role.GOAL))


class BatchSettings(_SettingsGroup):
    """What a training batch holds."""

    batch_size: Annotated[int, Role.DERIVED] = Field(1, ge=1)
    """The number of crops in a step, for all processes together. Default: derived."""
    augment: Annotated[float, Role.DERIVED] = Field(1.0, ge=0, le=3)
    """The strength of random warps, blur, tone changes, noise and blemishes. 0 is off. Default: derived."""
    augmentation: values.AugmentationStyle = "text"
    """The kind of augmentation. `street` and `photo` make random crops and colour changes."""
    rotation: float = Field(0, ge=0, le=360)
    """The standard deviation of a random rotation, in degrees."""
    quarter_turns: bool = False
    """Turns images by random multiples of 90°, phased in over `guide_steps`."""
    flip: Annotated[bool, Role.DERIVED] = False
    """Mirrors half the images. Default: `false`, but for a classifier with `photo` augmentation."""
    blank_share: Annotated[float, Role.DERIVED] = Field(0.0, ge=0, le=0.5)
    """The share of training crops that are generated without text, so that the model does not read text in noise.
    Default: 0.02; 0 at a recipe's published size, and for a classifier without `none_class`."""

    synth_share: float | None = Field(None, ge=0, le=1)
    """The probability that a rendered crop replaces a training crop. Default: 0.3 if another `synth_` setting is given
    or there are few labels, otherwise 0."""
    synth_words: Annotated[Path | None, Role.LOCATION] = None
    """Renders lines of this file. Give at most one source of texts. Default: look-alikes of the labels."""
    synth_text: Annotated[Path | None, Role.LOCATION] = None
    """Renders passages of this file."""
    synth_pattern: str | None = None
    """Renders texts that match this regular expression."""
    synth_fonts: Annotated[values.Paths, Role.LOCATION] = ()
    """Font files or folders. Default: the system's fonts."""
    synth_styles: values.Names = ()
    """The styles to render, as for `synth`."""
    synth_layouts: values.Names = ()
    """The layouts to render, as for `synth`."""


class DetectorSettings(_SettingsGroup):
    """For a run on whole images."""

    tighten_boxes: Annotated[bool, Role.DERIVED, Role.SCORING, Role.WHOLE_ONLY] = False
    """Trains on the level text inside each box. Default: `true` if texts fill at most two thirds of their boxes."""
    locator_base: Annotated[Path | None, Role.WHOLE_ONLY, Role.LOCATION] = None
    """A model whose detector the run starts from. Default: the base's detector, or else the built-in one."""
    locator_sizes: Annotated[values.Sizes, Role.WHOLE_ONLY] = ()
    """The sizes, as square roots of the area, at which images are searched. Default: derived."""
    locator_patches: Annotated[int | None, Role.WHOLE_ONLY] = Field(None, ge=1, le=4096)
    """The detector's patches in a step, besides as many close-ups. Default: 4 for each process, 16 on a GPU."""
    locator_rate: Annotated[float | None, Role.WHOLE_ONLY] = Field(None, gt=0, le=1e6)
    """The detector's peak learning rate. Default: 0.002."""
    locator_augment: float = Field(1.0, ge=0, le=2)
    """How far the detector's patches are scaled and turned. 0 is off."""


class RecordingSettings(_SettingsGroup):
    checkpoint_seconds: values.Duration | None = None
    """The time between checkpoints. Default: 30, unless `checkpoint_steps` is set."""
    checkpoint_steps: int | None = Field(None, ge=1)
    """The number of steps between checkpoints."""
    keep_checkpoints: int = Field(2, ge=1)
    """How many of the latest checkpoints are kept."""
    keep_checkpoint_hours: float | None = Field(None, gt=0)
    """Also keeps one checkpoint for every so many hours of training."""
    summary_seconds: values.Duration | None = None
    """The time between TensorBoard summaries. Default: 60, unless `summary_steps` is set."""
    summary_steps: int | None = Field(None, ge=1)
    """The number of steps between TensorBoard summaries."""
    export_as: values.ModelName | None = None
    """A name for a copy of the model, where `{accuracy}` becomes 9750 for 97.50%. It replaces no file."""


class MachineSettings(_SettingsGroup):
    device: Annotated[values.DeviceName | None, Role.HARDWARE] = None
    """Where training runs. `cuda:N` chooses one GPU. Default: the first available of `cuda`, `mps` and `cpu`."""
    precision: Annotated[values.Precision | None, Role.HARDWARE] = None
    """The type for mixed-precision training. Validation and the model use float32. Default: `bfloat16` where the
    hardware has it, `float16` on an older CUDA GPU, otherwise `float32`."""
    workers: Annotated[int, Role.DERIVED, Role.HARDWARE] = Field(0, ge=0, le=60)
    """The number of processes that load data. It does not change the result. Default: 0 if the crops fit in memory,
    otherwise one for every 8 cores, or every 2 with a GPU, from 1 to 8. With `whole`, the detector has as many again,
    and the default is 0, or with a GPU one for every 3 cores, up to 6."""
    accumulate: Annotated[int, Role.DERIVED] = Field(1, ge=1)
    """Splits each batch into this many pieces, to save memory. Default: 1; for `satrn`, pieces of 32 samples."""
    gpu_memory: float | None = Field(None, gt=0, le=1)
    """The share of each GPU's memory that torch may use. Default: no limit."""


class Settings(
    MachineSettings,
    RecordingSettings,
    DetectorSettings,
    BatchSettings,
    LoopSettings,
    NetworkSettings,
    OutputSettings,
    InputSettings,
    ValidationSettings,
    DataSettings,
    RunSettings,
):
    """The groups are listed backwards, since pydantic puts the last one's keys first."""


def keys_with(*roles: Role) -> list[str]:
    """The settings that have any of these roles."""
    return [key for key, field in Settings.model_fields.items() if any(role in field.metadata for role in roles)]


# What a resumed run may change.
FREE_ON_RESUME = {
    *keys_with(Role.BUDGET, Role.GOAL, Role.CONSTRAINT, Role.LOCATION, Role.CHANGEABLE),
    *MachineSettings.model_fields,
    *RecordingSettings.model_fields,
}
