"""Every setting of a run. A key has one name in config.yaml, after `--set` and in Python."""

import math
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

FROM_NOTHING = "none"

_UNIT_SECONDS = {"h": 3600, "m": 60, "min": 60, "s": 1, "": 1}
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(h|min|m|s|$)\s*"


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if not re.fullmatch(f"({_DURATION_PART})+", text):
        raise ValueError("give a duration such as 90s, 5m or 1h30m")
    return math.fsum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(_DURATION_PART, text))


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _comma_separated(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _distinct_characters(alphabet: str) -> str:
    # Each character alone: composing the whole string would merge a listed accent with its neighbour.
    return "".join(dict.fromkeys("".join(unicodedata.normalize("NFC", char) for char in alphabet)))


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError("give a text encoding such as utf-8, cp1252 or gbk") from None
    return name


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(f"it is not a regular expression ({error})") from None
    return pattern


def _device(name: str) -> str:
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", name):
        raise ValueError("give cpu, cuda, cuda:N or mps")
    return name


Paths = Annotated[tuple[Path, ...], BeforeValidator(_as_list)]
Names = Annotated[tuple[str, ...], BeforeValidator(_comma_separated)]
Precision = Literal["float32", "bfloat16", "float16"]


class DataSettings(BaseModel):
    """How data is read, in every command. None means "find out"."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    format: str | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    separator: Literal["tab", "comma", "semicolon", "bar", "space"] | None = None
    quoting: bool | None = None
    images: Path | None = None
    image_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    label_regex: Annotated[str, AfterValidator(_regex)] | None = None
    charset: str | None = None


class Settings(DataSettings):
    """None means "derive it": docs/settings.md gives the rules."""

    data: Paths = ()
    shares: Annotated[tuple[Annotated[float, Field(gt=0)], ...], BeforeValidator(_comma_separated)] = ()
    valid: Paths = ()
    valid_share: float = Field(0.1, gt=0, lt=1)
    base: str = FROM_NOTHING
    time: Annotated[float, BeforeValidator(_seconds), Field(gt=0)] | None = None
    steps: int | None = Field(None, ge=0)
    seed: int = Field(0, ge=0, lt=2**63)

    alphabet: Annotated[str, Field(min_length=1), AfterValidator(_distinct_characters)] | None = None
    direction: Literal["ltr", "rtl"] | None = None
    height: int | None = Field(None, ge=16, le=256, multiple_of=8)
    stretch: float | None = Field(None, gt=0, le=100)
    min_width: int | None = Field(None, ge=8, le=8192)

    batch_size: int | None = Field(None, ge=1)
    learning_rate: float | None = Field(None, gt=0, le=1e6)
    warmup_steps: int | None = Field(None, ge=0)
    guide_steps: int | None = Field(None, ge=0)
    weight_decay: float = Field(0.01, ge=0)
    clip_norm: float = Field(2.0, gt=0)
    augment: float | None = Field(None, ge=0, le=3)
    frozen_stages: int | None = Field(None, ge=0)
    validations: int | None = Field(None, ge=1)

    synth_share: float | None = Field(None, ge=0, le=1)
    synth_words: Path | None = None
    synth_text: Path | None = None
    synth_pattern: str | None = None
    synth_fonts: Paths = ()
    synth_styles: Names = ()
    synth_layouts: Names = ()

    device: Annotated[str, AfterValidator(_device)] | None = None
    precision: Precision | None = None
    workers: int | None = Field(None, ge=0, le=60)
