"""numpy's functions in ONNX operators, as far as reading uses them. A method is listed as its function, or by name."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from glyphsmith.core import tracing
from glyphsmith.core.tracing import Array
from glyphsmith.standalone.values import (
    BOOL,
    FLOAT,
    INT,
    VERSIONS,
    Value,
    alike,
    is_traced,
    node,
    op,
    open_scope,
    value_of,
    version_of,
)

_ON_NUMBERS = {
    np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.remainder: "Mod", np.negative: "Neg", np.abs: "Abs",
    np.maximum: "Max", np.minimum: "Min", np.equal: "Equal", np.less: "Less", np.less_equal: "LessOrEqual",
    np.greater: "Greater", np.greater_equal: "GreaterOrEqual", np.sign: "Sign",
}  # fmt: skip
_ON_FLOATS = {
    np.divide: "Div", np.matmul: "MatMul", np.sqrt: "Sqrt", np.exp: "Exp", np.log: "Log", np.cos: "Cos", np.sin: "Sin",
    np.arcsin: "Asin", np.arctan: "Atan", np.floor: "Floor", np.ceil: "Ceil", np.rint: "Round",
}  # fmt: skip
_ON_BOOLEANS = {np.bitwise_and: "And", np.bitwise_or: "Or", np.invert: "Not"}
_ON_SINGLE_NUMBERS = "cos", "sin", "asin", "atan", "atan2", "sqrt", "exp", "log", "power"
_END = 2**62


def _elementwise(name: str, dtype: Any, *operands: Array) -> Array:
    return op(name, *([value_of(own, dtype) for own in operands] if dtype else alike(*operands, as_numbers=True)))


for _dtype, _names in ((None, _ON_NUMBERS), (FLOAT, _ON_FLOATS), (BOOL, _ON_BOOLEANS)):
    VERSIONS |= {function: partial(_elementwise, name, _dtype) for function, name in _names.items()}

VERSIONS |= {
    np.not_equal: lambda one, other: ~(one == other),
    np.square: lambda value: value * value,
    np.vecdot: lambda one, other: (one * other).sum(axis=-1),
    np.vdot: lambda one, other: (one * other).sum(),
    np.median: lambda values: np.quantile(values, 0.5),
    np.searchsorted: lambda ordered, values: (ordered < values[..., None]).sum(axis=-1),
    np.cumsum: lambda values, axis=0: op("CumSum", *alike(values, as_numbers=True), axis),
    np.maximum.accumulate: lambda values: np.where(np.tri(len(values), dtype=bool), values, -np.inf).max(axis=1),
    np.nonzero: lambda mask: tuple(op("NonZero", mask, sizes=(2, None))),
    np.flatnonzero: lambda mask: op("NonZero", mask, sizes=(1, None))[0],
    np.stack: lambda parts, axis=0: np.concatenate([_with_axis(own, axis) for own in alike(*parts)], axis),
    np.column_stack: lambda parts: np.concatenate([own[:, None] if own.ndim < 2 else own for own in parts], axis=1),
    np.concatenate: lambda parts, axis=0: op("Concat", *alike(*parts), axis=axis),
    np.zeros_like: lambda value, dtype=None: _broadcast(value_of(0, dtype or value.dtype), value.shape),
    np.transpose: lambda value, *axes: op("Transpose", value, perm=axes),
    np.rot90: lambda image, turns: reduce(lambda own, _: own[::-1].swapaxes(0, 1), range(-turns % 4), image),
    np.copy: lambda value: replace(value, scope=open_scope()),
    "astype": lambda value, dtype, order=None: value_of(value, dtype).copy(),
    "T": lambda table: table.transpose(1, 0),
    "size": lambda value: reduce(operator.mul, value.shape),
    "item": lambda value: value,
    "tolist": lambda value: value,
    "bit_length": lambda number: (number >= 2 ** np.arange(31)).sum(),
    tracing.hypot: lambda run, rise: np.sqrt(run * run + rise * rise),
    tracing.remainder: lambda number, period: number - period * np.rint(number / period),
}
VERSIONS |= {getattr(tracing, name): getattr(np, name) for name in _ON_SINGLE_NUMBERS}


@version_of(np.floor_divide)
def _floor_divide(*operands: Array) -> Array:
    number, divisor = alike(*operands, as_numbers=True)
    return np.floor(number / divisor) if number.dtype == FLOAT else op("Div", number - number % divisor, divisor)


@version_of(np.power)
def _power(base: Array, exponent: Array) -> Array:
    result = op("Pow", value_of(base, FLOAT), value_of(exponent, FLOAT))
    return result if alike(base, exponent)[0].dtype == FLOAT else round(result)


@version_of(np.arctan2)
def _arctan2(y: Array, x: Array) -> Array:
    return np.arctan(y / np.where(x == 0, 1e-20, x)) + np.where(x < 0, np.where(y < 0, -math.pi, math.pi), 0)


@version_of(np.clip, tracing.clamp)
def _clip(value: Array, low: Array = None, high: Array = None) -> Array:
    value = value if low is None else np.maximum(value, low)
    return value if high is None else np.minimum(value, high)


@version_of(np.where)
def _where(condition: Array, if_so: Array, if_not: Array) -> Array:
    if_so, if_not = alike(if_so, if_not)
    if if_so.dtype == BOOL:
        return (condition & if_so) | (~condition & if_not)
    return op("Where", condition, if_so, if_not)


@version_of(tracing.array, np.array)
def _array(numbers: Array, dtype: Any = None) -> Array:
    """The axes of the nesting come last, so that each number may just as well be a column of many."""
    if not (isinstance(numbers, tuple | list) and is_traced(numbers)):
        return value_of(numbers, dtype)
    if not isinstance(numbers[0], tuple | list):
        return np.stack(alike(*numbers), axis=-1).astype(dtype or alike(*numbers)[0].dtype)
    flat = _array([number for row in numbers for number in row], dtype)
    return flat.reshape(*flat.shape[:-1], len(numbers), len(numbers[0]))


@version_of(tracing.arange)
def _arange(*bounds: Array) -> Array:
    return op("Range", *(value_of(own, INT) for own in (0, *bounds, 1)[-3:]))


@version_of("shape")
def _shape(value: Array) -> tuple[Array, ...]:
    return tuple(op("Shape", value)[axis] if size is None else size for axis, size in enumerate(value.sizes))


def _known(shape: Sequence[Array]) -> list[int | None]:
    return [None if is_traced(size) or size < 0 else int(size) for size in shape]


@version_of(np.reshape)
def _reshape(value: Array, *shape: Array) -> Array:
    return op("Reshape", value, value_of(shape, INT), sizes=_known(shape))


def _broadcast(value: Array, shape: Sequence[Array]) -> Array:
    return op("Expand", value, value_of(shape, INT), sizes=_known(shape))


@version_of(np.swapaxes)
def _swapaxes(value: Array, one: int, other: int) -> Array:
    axes = [{one: other, other: one}.get(axis, axis) for axis in range(value.ndim)]
    return value if one == other else value.transpose(*axes)


def _with_axis(value: Array, axis: int) -> Array:
    return op("Unsqueeze", value, [axis % (value.ndim + 1)])


def _reduced(name: str, value: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
    # ONNX Runtime 1.23 gives an empty tensor the wrong shape if an axis is negative.
    axes = [int(own) % value.ndim for own in (range(value.ndim) if axis is None else np.atleast_1d(axis))]
    (value,) = alike(value, as_numbers=True)
    if name == "ReduceSum":
        return op(name, value, axes, keepdims=keepdims)
    return op(name, value, axes=axes, keepdims=keepdims)


VERSIONS |= {
    np.sum: partial(_reduced, "ReduceSum"),
    np.max: partial(_reduced, "ReduceMax"),
    np.min: partial(_reduced, "ReduceMin"),
    np.mean: partial(_reduced, "ReduceMean"),
    np.any: lambda mask, axis=None: mask.astype(FLOAT).sum(axis) > 0,
}


@version_of(np.argmax)
def _argmax(values: Array, axis: int | None = None) -> Array:
    if axis is None and values.ndim > 1:
        raise TypeError("A traced `argmax` does not flatten. Give it an `axis`.")
    return op("ArgMax", values.astype(FLOAT), axis=(axis or 0) % values.ndim, keepdims=0)


def smallest(values: Array, number: Array, axis: int = -1) -> list[Array]:
    """So many in ascending order, and their places. OpenVINO shuffles equal ones."""
    both = node("TopK", *alike(values, as_numbers=True), value_of([number], INT), outputs=2, axis=axis, largest=0)
    sizes = list(values.sizes)
    sizes[axis] = _known([number])[0]
    return [replace(own, sizes=tuple(sizes)) for own in both]


VERSIONS[np.sort] = lambda values, axis=-1: smallest(values, values.shape[axis], axis)[0]
# With one more, since not every runtime can sort nothing.
VERSIONS[np.argsort] = lambda values, kind=None: smallest(np.concatenate([values, [np.inf]]), values.size + 1)[1][:-1]


@version_of(np.lexsort)
def _lexsort(keys: Sequence[Array]) -> Array:
    """By counting what comes before each, which keeps equal ones in their order in every runtime."""
    places = _arange(keys[0].size)

    def by_counting() -> Array:
        comes_before = places < places[:, None]
        for key in keys:
            comes_before = (key < key[:, None]) | ((key == key[:, None]) & comes_before)
        return np.argsort(comes_before.astype(FLOAT).sum(axis=1))

    # Outside a branch of its own, OpenVINO loses the keys when it has to enlarge its buffers for these tables.
    return tracing.when(keys[0].size > 1, by_counting, places)


@version_of(np.quantile)
def _quantile(values: Array, share: float) -> Array:
    ordered, place = np.sort(values), share * (values.size - 1)
    below, above = ordered[place.astype(INT)], ordered[math.ceil(place)]
    return below + (above - below) * (place - np.floor(place))


def _places(key: Array) -> Array:
    places = value_of(key)
    return np.flatnonzero(places) if places.dtype == BOOL else places


@version_of(operator.getitem)
def _index(value: Array, given: tuple[Any, ...]) -> Array:
    """Of several arrays of indexes, it takes only two that stand side by side."""
    keys = [slice(None)] * (value.ndim - sum(key is not None for key in given[1:])) if given[0] is ... else [given[0]]
    keys += given[1:]
    value, axis = _sliced(value, [key for key in keys if key is not None]), 0
    while keys:
        key = keys.pop(0)
        if key is None or isinstance(key, slice):
            value, axis = _with_axis(value, axis) if key is None else value, axis + 1
            continue
        places = _places(key)
        if places.ndim and keys and isinstance(keys[0], Value) and keys[0].ndim:
            shape = value.shape
            value, places = value.reshape(*shape[:axis], -1, *shape[axis + 2 :]), places * shape[axis + 1] + keys.pop(0)
        value, axis = op("Gather", value, places, axis=axis), axis + places.ndim
    return value


def _sliced(value: Array, keys: list[Any]) -> Array:
    """All its slices at once and first, so that no more is copied than is wanted."""
    rows, sizes = [], list(value.sizes)
    for axis, key in enumerate(keys):
        if isinstance(key, slice) and any(own is not None for own in (key.start, key.stop, key.step)):
            step = 1 if key.step is None else key.step
            start, stop = (0, _END) if is_traced(step) or step > 0 else (-1, -_END)
            rows.append((start if key.start is None else key.start, stop if key.stop is None else key.stop, axis, step))
            sizes[axis] = None if is_traced(rows[-1]) or sizes[axis] is None else len(range(sizes[axis])[key])
    return op("Slice", value, *zip(*rows, strict=True), sizes=sizes) if rows else value


@version_of(operator.setitem)
def _assigned(value: Array, keys: tuple[Any, ...], new: Array) -> Array:
    """By places along one axis, which whole slices may come before."""
    axis, places = len(keys) - 1, _places(keys[-1]).reshape(-1)
    new = _broadcast(value_of(new, value.dtype), (*value.shape[:axis], places.size, *value.shape[axis + 1 :]))
    return op("ScatterND", value.swapaxes(0, axis), places[:, None], new.swapaxes(0, axis)).swapaxes(0, axis)
