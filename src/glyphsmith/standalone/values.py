"""Stand-ins for numpy's arrays. Each operation on a `Value` adds nodes to the ONNX graph that is open.

Every float is a float32 there, since some runtimes have no other.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any, NoReturn, TypeAlias, TypeVar

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper, numpy_helper

from glyphsmith.core.tracing import Array
from glyphsmith.modelfile.graph import OPSET

# Of two types, the later one holds both.
BOOL, BYTE, INT32, INT, FLOAT = _TYPES = [np.dtype(name) for name in ("bool", "uint8", "int32", "int64", "float32")]
# None where a size is known only once the graph runs.
Sizes: TypeAlias = Sequence[int | None]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Versions(dict[Any, Callable[..., Any]]):
    def __missing__(self, function: Any) -> NoReturn:
        raise TypeError(f"{function!r} cannot be traced. Give it a version in standalone/arrays.py or filters.py.")


# What takes the place of each of numpy's functions, and of each traceable one.
VERSIONS = _Versions()


def version_of(*functions: Any) -> Callable[[_Function], _Function]:
    def register(version: _Function) -> _Function:
        VERSIONS.update(dict.fromkeys(functions, version))
        return version

    return register


@dataclass(eq=False)
class Scope:
    """A graph, or the body of a loop or a branch."""

    outer: "Scope | None" = field(default_factory=lambda: _open.get(None))
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: dict[str, onnx.TensorProto] = field(default_factory=dict)
    # What has been computed here already, by its operator, inputs and attributes.
    known: dict[object, list["Value"]] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=count)

    @property
    def outermost(self) -> "Scope":
        return self.outer.outermost if self.outer else self

    def new_name(self) -> str:
        return f"v{next(self.outermost.numbers)}"

    @contextmanager
    def opened(self) -> Iterator["Scope"]:
        token = _open.set(self)
        try:
            yield self
        finally:
            _open.reset(token)

    def graph(self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]) -> onnx.GraphProto:
        """Without the nodes that no output needs, which a runtime would run all the same."""
        needed, nodes = {output.name for output in outputs}, []
        for own in reversed(self.nodes):
            if needed.intersection(own.output):
                needed.update(_inputs_of(own))
                nodes.append(own)
        constants = [tensor for name, tensor in self.constants.items() if name in needed]
        return helper.make_graph(nodes[::-1], self.new_name(), inputs, outputs, constants)


def _inputs_of(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for inner in (inner for attribute in node.attribute for inner in attribute.g.node):
        yield from _inputs_of(inner)


_open: ContextVar[Scope] = ContextVar("scope")
open_scope = _open.get


@dataclass(eq=False)
class Value(NDArrayOperatorsMixin):
    """Its methods are numpy's functions of the same names."""

    dtype: np.dtype[Any]
    sizes: Sizes
    name: str = field(default_factory=lambda: open_scope().new_name())
    scope: Scope = field(default_factory=open_scope)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Array, out: Any = None, dtype: Any = None
    ) -> Array:
        """Pixels are floats here, so `dtype` changes nothing. `a += b` gives a new value, and changes no alias."""
        return VERSIONS[ufunc if method == "__call__" else getattr(ufunc, method)](*inputs)

    def __array_function__(self, function: Any, _: Any, arguments: Sequence[Any], options: dict[str, Any]) -> Array:
        return VERSIONS[function](*arguments, **options)

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_"):
            raise AttributeError(name)
        version = VERSIONS[name if name in VERSIONS else getattr(np, name)]
        return version(self) if name in ("T", "shape", "size") else partial(version, self)

    def __getitem__(self, keys: Any) -> Array:
        return VERSIONS[operator.getitem](self, keys if isinstance(keys, tuple) else (keys,))

    def __setitem__(self, keys: Any, new: Array) -> None:
        if self.scope is not open_scope():
            raise TypeError("A loop or a branch cannot change an array from outside it. Change a copy.")
        self.name = VERSIONS[operator.setitem](self, keys if isinstance(keys, tuple) else (keys,), new).name

    def __bool__(self) -> bool:
        raise TypeError("This is known only once the graph runs. Use `when`, `choose` or `clamp`.")

    def __len__(self) -> int:
        if self.sizes[0] is None:
            raise TypeError("This length is known only once the graph runs. Use `shape`, `length` or `loop`.")
        return self.sizes[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[place] for place in range(len(self)))

    def __round__(self) -> Array:
        return op("Round", self).astype(INT)

    def __ceil__(self) -> Array:
        return op("Ceil", self).astype(INT)

    @property
    def ndim(self) -> int:
        return len(self.sizes)

    def described(self, shape: Sequence[int | str | None] | None = None) -> onnx.ValueInfoProto:
        """By default with its rank alone, which OpenVINO has to be told of what enters a loop."""
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, kind, shape or [None] * self.ndim)


def narrowed(dtype: Any) -> np.dtype[Any]:
    given: np.dtype[Any] = np.dtype(dtype)
    return given if given in _TYPES else FLOAT if given.kind == "f" else INT


def wider(*types: np.dtype[Any]) -> np.dtype[Any]:
    return max(types, key=_TYPES.index)


def is_traced(given: Any) -> bool:
    return any(map(is_traced, given)) if isinstance(given, tuple | list) else isinstance(given, Value)


def value_of(given: Array, dtype: Any = None) -> Array:
    """Of a value, a constant, or nested sequences of numbers that may be either."""
    if not is_traced(given):
        scope, array = open_scope(), np.asarray(given)
        array = array.astype(narrowed(dtype or array.dtype))
        if not array.size:
            # OpenVINO takes an empty constant for a single number.
            return op("Expand", array.dtype.type(0), array.shape)
        if (key := (array.dtype, array.shape, array.tobytes())) not in scope.known:
            scope.known[key] = [new := Value(array.dtype, array.shape)]
            scope.constants[new.name] = numpy_helper.from_array(array, new.name)
        return replace(scope.known[key][0])
    value = given if isinstance(given, Value) else VERSIONS[np.array](given)
    if dtype is None or narrowed(dtype) == value.dtype:
        return value
    return op("Cast", value, to=helper.np_dtype_to_tensor_dtype(narrowed(dtype)))


def alike(*operands: Array, as_numbers: bool = False) -> list[Array]:
    """In one type that holds them all. Few operators can calculate with booleans or bytes."""
    given = [value_of(own) if is_traced(own) else np.asarray(own) for own in operands]
    # A constant that is whole takes any type of number.
    types = [own.dtype if is_traced(own) else FLOAT for own in given if is_traced(own) or own.dtype.kind == "f"]
    dtype = wider(BOOL, *types)
    if dtype == BOOL and (as_numbers or any(own.dtype != BOOL for own in given)):
        dtype = INT
    return [value_of(own, FLOAT if dtype == BYTE and as_numbers else dtype) for own in given]


def node(name: str, *operands: Array, outputs: int = 1, **attributes: Any) -> list[Array]:
    """ONNX infers the types and the sizes of its outputs."""
    scope, inputs = open_scope(), [value_of(operand) for operand in operands]
    names = [value.name for value in inputs]
    if (key := (name, *names, str(attributes))) not in scope.known:
        new = helper.make_node(name, names, [scope.new_name() for _ in range(outputs)], **attributes)
        types = {value.name: value.described(value.sizes).type for value in inputs}
        constants = {own: scope.constants[own] for own in names if own in scope.constants}
        # onnx 1.17 infers nothing for LessOrEqual and GreaterOrEqual.
        schema = onnx.defs.get_schema(name.removesuffix("OrEqual"), OPSET)
        inferred = onnx.shape_inference.infer_node_outputs(schema, new, types, constants)
        scope.nodes.append(new)
        scope.known[key] = [value_like(inferred[output], output) for output in new.output]
    return [replace(value) for value in scope.known[key]]


def op(name: str, *operands: Array, sizes: Sizes | None = None, **attributes: Any) -> Array:
    """With its `sizes` where they follow from an input's content, which ONNX cannot see."""
    (result,) = node(name, *operands, **attributes)
    return result if sizes is None else replace(result, sizes=tuple(sizes))


def value_like(described: onnx.TypeProto, name: str) -> Value:
    sizes = tuple(own.dim_value if own.HasField("dim_value") else None for own in described.tensor_type.shape.dim)
    return Value(helper.tensor_dtype_to_np_dtype(described.tensor_type.elem_type), sizes, name)
