"""Check digits: those that python-stdnum knows, a vehicle's number, and the machine-readable lines of a passport."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from importlib import import_module
from itertools import cycle

from glyphsmith.core.messages import RefusedError

Check = Callable[[str], object]

_VIN_VALUES = dict(zip("0123456789ABCDEFGHJKLMNPRSTUVWXYZ", map(int, "012345678912345678123457923456789"), strict=True))
_VIN_WEIGHTS = (8, 7, 6, 5, 4, 3, 2, 10, 0, 9, 8, 7, 6, 5, 4, 3, 2)

# The lines of ICAO Doc 9303. Each group is a field with its check digit, and a `total` one covers all the groups.
_NUMBER_AND_DATES = r"([A-Z0-9<]{9}\d)[A-Z<]{3}([\d<]{6}\d)[MFX<](\d{7})"
_MRZ_LINES = [
    rf"{_NUMBER_AND_DATES}([A-Z0-9<]{{14}}[\d<])(?P<total>\d)",  # a passport's second
    rf"{_NUMBER_AND_DATES}(?P<rest>[A-Z0-9<]{{7}})(?P<total>\d)",  # a large card's second
    r"[ACI][A-Z<]{4}([A-Z0-9<]{9}\d)[A-Z0-9<]{15}",  # a small card's first
    r"([\d<]{6}\d)[MFX<](\d{7})[A-Z<]{3}[A-Z0-9<]{11}\d",  # its second, whose last digit covers the first line too
    r"[A-Z<]{30}|[A-Z<]{36}|[A-Z<]{44}",  # names, which have no check digit
]
# Where labels pass several, the first of these says most about them.
_COMMON = ("iso6346", "iban", "vin", "mrz", "isbn", "imei", "ean", "luhn")
_FEWEST_LABELS, _LEAST_CAUGHT = 8, 0.7


def is_vin(text: str) -> bool:
    """By the ninth character, which is a check digit in North America and China."""
    vin = text.replace(" ", "").replace("-", "")
    if len(vin) != len(_VIN_WEIGHTS) or not _VIN_VALUES.keys() >= set(vin):
        return False
    return (
        vin[8] == "0123456789X"[sum(_VIN_VALUES[char] * own for char, own in zip(vin, _VIN_WEIGHTS, strict=True)) % 11]
    )


def is_mrz(text: str) -> bool:
    """One line of a passport's or an identity card's machine-readable zone."""
    for line in filter(None, (re.fullmatch(pattern, text, re.ASCII) for pattern in _MRZ_LINES)):
        named, groups = line.groupdict(), list(line.groups())
        fields = groups[: len(groups) - len(named)] + (["".join(groups)] if named else [])
        if all(map(_ends_in_its_digit, fields)):
            return True
    return False


def _ends_in_its_digit(field: str) -> bool:
    *values, digit = (0 if char == "<" else int(char, 36) for char in field)
    return sum(value * weight for value, weight in zip(values, cycle((7, 3, 1)))) % 10 == digit


def check_named(name: str) -> Check:
    """`vin`, `mrz`, or a module of python-stdnum, such as `iban` or `de.vat`."""
    plain = re.sub(r"[ -]", "", name.lower())
    if own := {"vin": is_vin, "mrz": is_mrz}.get(plain):
        return own
    # Two countries' codes are words of Python.
    module = re.sub(r"^(in|is)\.", r"\1_.", plain)
    try:
        if re.fullmatch(r"[a-z]\w*(\.[a-z]\w*)?", module, re.ASCII):
            check: Check = import_module(f"stdnum.{module}").is_valid
            return check
    except (ImportError, AttributeError):
        pass
    close = "".join(f" Did you mean `{own}`?" for own in get_close_matches(plain, list(_names()), n=1))
    raise RefusedError(
        f"There is no check `{name}`.{close} Give {', '.join(_COMMON)}, or a module of python-stdnum, such as de.vat."
    )


def refuse_unstorable(check: object) -> None:
    if callable(check):
        raise RefusedError("A function cannot be stored in a model. Give it to `Reader`, or give a check's name here.")


def _names() -> Iterator[str]:
    from stdnum.util import get_number_modules

    yield from _COMMON
    for module in get_number_modules():
        yield vars(module)["__name__"].removeprefix("stdnum.").replace("_.", ".")


def shared_check(labels: Sequence[str]) -> str | None:
    """The name of one that all the labels pass, and that would catch a wrong digit."""
    distinct = [label for label in dict.fromkeys(labels) if label]
    slips = [slip for label in distinct[:100] if (slip := _with_another_digit(label)) != label]
    if len(slips) < _FEWEST_LABELS:
        return None
    for name in _names():
        check = check_named(name)
        if all(map(check, distinct)) and sum(not check(slip) for slip in slips) >= _LEAST_CAUGHT * len(slips):
            return name
    return None


def _with_another_digit(label: str) -> str:
    return re.sub(r"\d(?=\D*$)", lambda digit: str((int(digit[0]) + 1) % 10), label)
