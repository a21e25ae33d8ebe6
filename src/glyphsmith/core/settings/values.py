"""The kinds of value that settings take, and how each is read from text."""

import math
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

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


def _must(is_valid: Callable[[Any], object], remedy: str) -> AfterValidator:
    def checked(value: Any) -> Any:
        if not is_valid(value):
            raise ValueError(remedy)
        return value

    return AfterValidator(checked)


Paths = Annotated[tuple[Path, ...], BeforeValidator(_as_list)]
Names = Annotated[tuple[str, ...], BeforeValidator(_comma_separated)]
Precision = Literal["float32", "bfloat16", "float16"]
Shares = Annotated[tuple[Annotated[float, Field(gt=0)], ...], BeforeValidator(_comma_separated)]
Sizes = Annotated[
    tuple[Annotated[float, Field(ge=16, le=10_000)], ...], BeforeValidator(_comma_separated), Field(max_length=8)
]
# They become parts of file names.
SetNames = Annotated[tuple[Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")], ...], BeforeValidator(_comma_separated)]
Duration = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
Characters = Annotated[str, Field(min_length=1), AfterValidator(_distinct_characters)]
Encoding = Annotated[str, AfterValidator(_encoding)]
Regex = Annotated[str, AfterValidator(_regex)]
DeviceName = Annotated[str, _must(re.compile(r"cpu|mps|cuda(:\d+)?").fullmatch, "give cpu, cuda, cuda:N or mps")]
_ODD = _must(lambda size: size % 2 or not size, "give an odd number of pixels, or 0 for none")
KernelSize = Annotated[int, Field(ge=0, le=99), _ODD]
_QUARTER_TURNS = _must(lambda degrees: degrees % 90 == 0, "give 0, 90, 180 or 270 degrees clockwise")
Turn = Annotated[int, _QUARTER_TURNS, AfterValidator(lambda degrees: degrees % 360)]
ModelName = Annotated[Path, _must(lambda path: path.suffix == ".onnx", "give a file name that ends in .onnx")]
Colour = Literal["grey", "rgb"]
AugmentationStyle = Literal["text", "street", "photo"]
OptimiserName = Literal["adamw", "muon", "adam", "sgd", "momentum", "nesterov", "adadelta", "adagrad", "rmsprop"]
Endpoint = Literal[
    "Conv2d_1a_3x3", "Conv2d_2a_3x3", "Conv2d_2b_3x3", "MaxPool_3a_3x3", "Conv2d_3b_1x1", "Conv2d_4a_3x3",
    "MaxPool_5a_3x3", "Mixed_5b", "Mixed_5c", "Mixed_5d", "Mixed_6a", "Mixed_6b", "Mixed_6c", "Mixed_6d", "Mixed_6e",
    "Mixed_7a", "Mixed_7b", "Mixed_7c",
]  # fmt: skip
