"""Every setting of a run. A key has one name in config.yaml, after `--set` and in Python.

None means "derive it": docs/settings.md gives the rules.
"""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from glyphsmith.core.settings import values

FROM_NOTHING = "none"
PPOCR = "ppocr-v6-small"
RESNET18 = "resnet18"


class _Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class DataSettings(_Group):
    """How data is read, in every command."""

    format: str | None = None
    encoding: values.Encoding | None = None
    separator: Literal["tab", "comma", "semicolon", "bar", "space"] | None = None
    quoting: bool | None = None
    images: Path | None = None
    image_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    boxes: Literal["xywh", "xyxy", "ignore"] | None = None
    label_regex: values.Regex | None = None
    trim_labels: bool | None = None
    label_case: Literal["keep", "lower", "upper"] | None = None
    charset: str | None = None


class RunSettings(_Group):
    data: values.Paths = ()
    train_only: values.Paths = ()
    shares: values.Shares = ()
    recipe: str | None = None
    size: str | None = None
    base: str | None = None
    warm_start: Literal["whole", "backbone", "matching"] = "whole"
    time: values.Duration | None = None
    steps: int | None = Field(None, ge=0)
    seed: int = Field(0, ge=0, lt=2**63)


class ValidationSettings(_Group):
    valid: values.Paths = ()
    valid_names: values.SetNames = ()
    valid_share: float = Field(0.1, gt=0, lt=1)
    valid_samples: int | None = Field(None, ge=1)
    validations: int | None = Field(None, ge=1)
    validation_steps: int | None = Field(None, ge=1)
    ignore_case: bool = False
    alnum: bool = False
    best_by: Literal["cer", "accuracy"] | None = None
    stop_accuracy: float | None = Field(None, ge=0, le=1)
    stop_epochs: float | None = Field(None, ge=0)
    stop_loss: float | None = Field(None, ge=0)


class InputSettings(_Group):
    """What becomes the model's preprocessing."""

    turn: values.Turn | None = None
    colour: values.Colour | None = None
    clearest_grey: bool | None = None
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
    alphabet: values.Characters | None = None
    direction: Literal["ltr", "rtl", "visual"] | None = None
    max_length: int | None = Field(None, ge=1, le=2000)
    beam_width: int | None = Field(None, ge=1, le=100)
    none_class: bool | None = None
    allow: str | None = None
    pattern: str | None = None
    lexicon: Path | None = None
    language_model: bool = True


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


class LearningSettings(_Group):
    batch_size: int | None = Field(None, ge=1)
    optimiser: values.OptimiserName | None = None
    learning_rate: float | None = Field(None, gt=0, le=1e6)
    output_rate_factor: float | None = Field(None, gt=0, le=1e6)
    momentum: float = Field(0.9, gt=0, lt=1)
    beta2: float = Field(0.99, gt=0, lt=1)
    weight_decay: float = Field(0.01, ge=0)
    clip_norm: float = Field(2.0, ge=0)
    schedule: Literal["linear", "constant", "cyclic", "exponential"] = "linear"
    cycle_steps: int | None = Field(None, ge=1)
    decay_rate: float = Field(0.98, gt=0, le=1)
    decay_steps: int = Field(10_000, ge=1)
    warmup_steps: int | None = Field(None, ge=0)
    guide_steps: int | None = Field(None, ge=0)
    frozen_stages: int | None = Field(None, ge=0)

    augment: float | None = Field(None, ge=0, le=3)
    augmentation: values.AugmentationStyle = "text"
    rotation: float = Field(0, ge=0, le=360)
    quarter_turns: bool = False
    flip: bool | None = None
    blank_share: float | None = Field(None, ge=0, le=0.5)

    synth_share: float | None = Field(None, ge=0, le=1)
    synth_words: Path | None = None
    synth_text: Path | None = None
    synth_pattern: str | None = None
    synth_fonts: values.Paths = ()
    synth_styles: values.Names = ()
    synth_layouts: values.Names = ()


class RecordingSettings(_Group):
    checkpoint_seconds: values.Duration | None = None
    checkpoint_steps: int | None = Field(None, ge=1)
    keep_checkpoints: int = Field(2, ge=1)
    keep_checkpoint_hours: float | None = Field(None, gt=0)
    summary_seconds: values.Duration | None = None
    summary_steps: int | None = Field(None, ge=1)
    export_as: values.ModelName | None = None


class MachineSettings(_Group):
    device: values.DeviceName | None = None
    precision: values.Precision | None = None
    workers: int | None = Field(None, ge=0, le=60)
    accumulate: int | None = Field(None, ge=1)
    gpu_memory: float | None = Field(None, gt=0, le=1)


class Settings(
    MachineSettings,
    RecordingSettings,
    LearningSettings,
    NetworkSettings,
    OutputSettings,
    InputSettings,
    ValidationSettings,
    DataSettings,
    RunSettings,
):
    """The groups are listed backwards, since pydantic puts the last one's keys first."""
