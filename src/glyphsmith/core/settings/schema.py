"""Every setting of a run. A key has one name in config.yaml, after `--set` and in Python.

Users see flat keys. Inside, they form groups, so that a part of the program can ask for only what concerns it.
A setting that is None, or that has the role DERIVED, is worked out from the data unless it was given.
docs/settings.md gives the rules.
"""

from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from glyphsmith.core.settings import values

FROM_NOTHING = "none"
PPOCR = "ppocr-v6-small"
RESNET18 = "resnet18"

# The value of `box_classes` that takes every box as it is labelled.
ALL_CLASSES = ("all",)

# What a run did whose stored settings lack the key, since its release did not have it.
EARLIER_DEFAULTS = {"split_pages": False, "keep_together": "none"}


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


class _Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class DataSettings(_Group):
    """How data is read, in every command."""

    format: str | None = None
    encoding: values.Encoding | None = None
    separator: Literal["tab", "comma", "semicolon", "bar", "space"] | None = None
    quoting: bool | None = None
    images: Annotated[Path | None, Role.LOCATION] = None
    image_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    boxes: Literal["xywh", "xyxy", "ignore"] | None = None
    box_classes: values.Names = ()
    label_regex: values.Regex | None = None
    trim_labels: bool | None = None
    label_case: Literal["keep", "lower", "upper"] | None = None
    charset: Annotated[str | None, Role.TEXT_ONLY] = None


class RunSettings(_Group):
    data: Annotated[values.Paths, Role.LOCATION, Role.SCORING] = ()
    train_only: Annotated[values.Paths, Role.LOCATION] = ()
    unlabelled: Annotated[values.Paths, Role.LOCATION] = ()
    shares: values.Shares = ()
    whole: Annotated[bool, Role.SCORING] = False
    recipe: str | None = None
    size: str | None = None
    base: str | None = None
    warm_start: Literal["whole", "backbone", "matching"] = "whole"


class ValidationSettings(_Group):
    valid: Annotated[values.Paths, Role.LOCATION, Role.SCORING] = ()
    valid_names: Annotated[values.SetNames, Role.SCORING] = ()
    valid_share: Annotated[float, Role.SCORING] = Field(0.1, gt=0, lt=1)
    valid_samples: Annotated[int | None, Role.SCORING] = Field(None, ge=1)
    split_pages: Annotated[bool, Role.DERIVED, Role.SCORING] = True
    keep_together: Annotated[Literal["codes", "copies", "none"], Role.DERIVED, Role.SCORING] = "codes"
    ignore_case: Annotated[bool, Role.SCORING] = False
    alnum: Annotated[bool, Role.SCORING] = False


class InputSettings(_Group):
    """What becomes the model's preprocessing."""

    turn: values.Turn | None = None
    colour: values.Colour | None = None
    clearest_grey: bool | None = None
    straighten: bool | None = None
    height: int | None = Field(None, ge=16, le=1024)
    width: int | None = Field(None, ge=16, le=8192)
    stretch: float | None = Field(None, gt=0, le=100)
    min_width: int | None = Field(None, ge=8, le=8192)
    crop_width: int | None = Field(None, ge=16)
    crop_height: int | None = Field(None, ge=16)
    threshold: int | None = Field(None, ge=0, le=254)
    median_blur: values.KernelSize | None = None
    gaussian_blur: values.KernelSize | None = None


class OutputSettings(_Group):
    alphabet: Annotated[values.Characters | None, Role.TEXT_ONLY] = None
    untaught: Annotated[str | None, Role.TEXT_ONLY] = None
    direction: Literal["ltr", "rtl", "visual", "mixed"] | None = None
    text_rows: Annotated[int | None, Role.TEXT_ONLY, Role.CHANGEABLE] = Field(None, ge=1, le=2)
    max_length: Annotated[int | None, Role.STEPS_ONLY] = Field(None, ge=1, le=2000)
    beam_width: Annotated[int | None, Role.TEXT_ONLY] = Field(None, ge=1, le=100)
    none_class: Annotated[bool | None, Role.CLASSES_ONLY] = None
    allow: Annotated[str | None, Role.CONSTRAINT] = None
    pattern: Annotated[str | None, Role.CONSTRAINT] = None
    lexicon: Annotated[Path | None, Role.CONSTRAINT] = None
    language_model: Annotated[bool, Role.CHANGEABLE, Role.SCORING] = True


class NetworkSettings(_Group):
    """Arguments of the encoders' and heads' constructors, by name."""

    channel_scale: float | None = Field(None, gt=0, le=4)
    hidden_size: int | None = Field(None, ge=8, le=4096)
    dropout: float | None = Field(None, ge=0, lt=1)
    channel_dropout: float | None = Field(None, ge=0, lt=1)
    label_smoothing: float | None = Field(None, ge=0, lt=1)
    spotting: bool | None = None
    views: int | None = Field(None, ge=1, le=16)
    endpoint: values.Endpoint | None = None
    coordinates: bool | None = None
    attention: bool | None = None
    autoregression: bool | None = None
    filter_size: int | None = Field(None, ge=8, le=16384)
    encoder_layers: int | None = Field(None, ge=1, le=48)
    decoder_layers: int | None = Field(None, ge=1, le=48)
    attention_heads: int | None = Field(None, ge=1, le=64)
    single_seq: bool | None = None
    pool_columns: bool | None = None
    cnn: Literal["cnn5", "resnet", "vgg", "plain", "resnet18"] | None = None
    rnn: Literal["lstm", "blstm", "gru", "sru", "bsru"] | None = None
    even_contrast: bool | None = None
    batch_norm: bool | None = None


class LoopSettings(_Group):
    """All that the training loop needs, whatever its task."""

    time: Annotated[values.Duration | None, Role.BUDGET] = None
    steps: Annotated[int | None, Role.BUDGET] = Field(None, ge=0)
    seed: int = Field(0, ge=0, lt=2**63)

    validations: Annotated[int, Role.DERIVED, Role.CHANGEABLE] = Field(10, ge=1)
    validation_steps: Annotated[int | None, Role.CHANGEABLE] = Field(None, ge=1)
    best_by: Annotated[Literal["cer", "accuracy"], Role.DERIVED] = "cer"
    stop_accuracy: Annotated[float | None, Role.GOAL] = Field(None, ge=0, le=1)
    stop_epochs: Annotated[float | None, Role.GOAL] = Field(None, ge=0)
    stop_loss: Annotated[float | None, Role.GOAL] = Field(None, ge=0)

    optimiser: Annotated[values.OptimiserName, Role.DERIVED] = "adamw"
    learning_rate: Annotated[float, Role.DERIVED] = Field(1e-3, gt=0, le=1e6)
    output_rate_factor: Annotated[float, Role.DERIVED] = Field(1.0, gt=0, le=1e6)
    momentum: float = Field(0.9, gt=0, lt=1)
    beta2: float = Field(0.99, gt=0, lt=1)
    weight_decay: float = Field(0.01, ge=0)
    clip_norm: float = Field(2.0, ge=0)
    schedule: Literal["linear", "constant", "cyclic", "exponential"] = "linear"
    cycle_steps: int | None = Field(None, ge=1)
    decay_rate: float = Field(0.98, gt=0, le=1)
    decay_steps: int = Field(10_000, ge=1)
    warmup_steps: Annotated[int, Role.DERIVED] = Field(0, ge=0)
    guide_steps: Annotated[int, Role.DERIVED] = Field(0, ge=0)
    frozen_stages: Annotated[int, Role.DERIVED] = Field(0, ge=0)

    @property
    def has_goal(self) -> bool:
        return any(getattr(self, key) is not None for key in keys_with(Role.GOAL))


class BatchSettings(_Group):
    """What a training batch holds."""

    batch_size: Annotated[int, Role.DERIVED] = Field(1, ge=1)
    augment: Annotated[float, Role.DERIVED] = Field(1.0, ge=0, le=3)
    augmentation: values.AugmentationStyle = "text"
    rotation: float = Field(0, ge=0, le=360)
    quarter_turns: bool = False
    flip: Annotated[bool, Role.DERIVED] = False
    blank_share: Annotated[float, Role.DERIVED] = Field(0.0, ge=0, le=0.5)

    synth_share: float | None = Field(None, ge=0, le=1)
    synth_words: Annotated[Path | None, Role.LOCATION] = None
    synth_text: Annotated[Path | None, Role.LOCATION] = None
    synth_pattern: str | None = None
    synth_fonts: Annotated[values.Paths, Role.LOCATION] = ()
    synth_styles: values.Names = ()
    synth_layouts: values.Names = ()


class DetectorSettings(_Group):
    """For a run on whole images."""

    locator_base: Annotated[Path | None, Role.WHOLE_ONLY, Role.LOCATION] = None
    locator_sizes: Annotated[values.Sizes, Role.WHOLE_ONLY] = ()
    locator_patches: Annotated[int | None, Role.WHOLE_ONLY] = Field(None, ge=1, le=4096)
    locator_rate: Annotated[float | None, Role.WHOLE_ONLY] = Field(None, gt=0, le=1e6)
    locator_augment: float = Field(1.0, ge=0, le=2)


class RecordingSettings(_Group):
    checkpoint_seconds: values.Duration | None = None
    checkpoint_steps: int | None = Field(None, ge=1)
    keep_checkpoints: int = Field(2, ge=1)
    keep_checkpoint_hours: float | None = Field(None, gt=0)
    summary_seconds: values.Duration | None = None
    summary_steps: int | None = Field(None, ge=1)
    export_as: values.ModelName | None = None


class MachineSettings(_Group):
    device: Annotated[values.DeviceName | None, Role.HARDWARE] = None
    precision: Annotated[values.Precision | None, Role.HARDWARE] = None
    workers: Annotated[int, Role.DERIVED, Role.HARDWARE] = Field(0, ge=0, le=60)
    accumulate: Annotated[int, Role.DERIVED] = Field(1, ge=1)
    gpu_memory: float | None = Field(None, gt=0, le=1)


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
