"""Writing an ONNX graph as one would write numpy. Each operation on a `Value` adds a node to the open graph."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

BOOL, BYTE, INT, FLOAT = (np.dtype(name) for name in ("bool", "uint8", "int64", "float32"))
INT32 = np.dtype("int32")
Kind: TypeAlias = np.dtype[Any]
Operand: TypeAlias = "Value | float | Sequence[Any] | NDArray[Any]"
_END = 2**62


@dataclass
class Scope:
    """A graph, or the body of a loop or a branch. `outermost` holds the networks' weights, which all of them share."""

    numbers: Iterator[int]
    outermost: "Scope | None" = None
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: dict[object, onnx.TensorProto] = field(default_factory=dict)

    def new_name(self) -> str:
        return f"v{next(self.numbers)}"

    def new_value(self, kind: Kind, rank: int) -> "Value":
        return Value(self.new_name(), kind, rank)

    def graph(self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]) -> onnx.GraphProto:
        return helper.make_graph(self.nodes, f"g{next(self.numbers)}", inputs, outputs, list(self.constants.values()))


_open: ContextVar[Scope] = ContextVar("scope")


def open_scope() -> Scope:
    return _open.get()


@contextmanager
def new_scope() -> Iterator[Scope]:
    outer = _open.get(None)
    token = _open.set(Scope(outer.numbers, outer.outermost or outer) if outer else Scope(count()))
    try:
        yield _open.get()
    finally:
        _open.reset(token)


def constant(given: Operand, kind: Kind = FLOAT) -> "Value":
    if isinstance(given, Value):
        return given
    scope, array = open_scope(), np.asarray(given, kind)
    key = kind, array.shape, array.tobytes()
    if key not in scope.constants:
        scope.constants[key] = numpy_helper.from_array(array, scope.new_name())
    return Value(scope.constants[key].name, kind, array.ndim)


def _kind_of(operands: Sequence[Operand]) -> Kind:
    return next((operand.kind for operand in operands if isinstance(operand, Value)), FLOAT)


def node(operator: str, inputs: Sequence["Value"], like: Sequence["Value"], **attributes: Any) -> list["Value"]:
    """Its outputs have the types and the ranks of those in `like`."""
    outputs = [open_scope().new_value(value.kind, value.rank) for value in like]
    input_names, output_names = ([value.name for value in values] for values in (inputs, outputs))
    open_scope().nodes.append(helper.make_node(operator, input_names, output_names, **attributes))
    return outputs


def op(
    operator: str, *operands: Operand, gives: Kind | None = None, rank: int | None = None, **attributes: Any
) -> "Value":
    """Plain numbers take the type of the first `Value`. By default the result has that type, and the highest rank."""
    kind = _kind_of(operands)
    inputs = [constant(operand, kind) for operand in operands]
    if rank is None:
        rank = max(value.rank for value in inputs)
    return node(operator, inputs, [Value("", gives or kind, rank)], **attributes)[0]


def _binary(operator: str, gives: Kind | None = None, swap: bool = False) -> Callable[["Value", Operand], "Value"]:
    def apply(own: "Value", other: Operand) -> "Value":
        return op(operator, *((other, own) if swap else (own, other)), gives=gives)

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """Whole numbers are divided towards zero. OpenVINO has to be told the rank of what enters a loop."""

    name: str
    kind: Kind
    rank: int

    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swap=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swap=True)
    __matmul__, __mod__ = _binary("MatMul"), _binary("Mod")
    __and__, __or__ = _binary("And"), _binary("Or")
    __lt__, __le__ = _binary("Less", BOOL), _binary("LessOrEqual", BOOL)
    __gt__, __ge__ = _binary("Greater", BOOL), _binary("GreaterOrEqual", BOOL)
    equals = _binary("Equal", BOOL)

    def __bool__(self) -> bool:
        raise TypeError("A value is known only when the graph runs. Use `where` or `branch`.")

    def __neg__(self) -> "Value":
        return op("Neg", self)

    def __invert__(self) -> "Value":
        return op("Not", self)

    def __abs__(self) -> "Value":
        return op("Abs", self)

    def __getitem__(self, keys: Any) -> "Value":
        """Slices and None, and indexes that are single numbers. The last key may be an array of indexes."""
        value, axis = self, 0
        for key in keys if isinstance(keys, tuple) else (keys,):
            if key is None:
                value = op("Unsqueeze", value, constant([axis], INT), rank=value.rank + 1)
            elif not isinstance(key, slice):
                value, axis = value.take(key, axis), axis - 1
            elif key.start is not None or key.stop is not None:
                start, stop = 0 if key.start is None else key.start, _END if key.stop is None else key.stop
                value = op("Slice", value, *(vector(bound, kind=INT) for bound in (start, stop, axis)))
            axis += 1
        return value

    def take(self, indexes: Operand, axis: int = -1) -> "Value":
        places = constant(indexes, INT)
        return op("Gather", self, places, axis=axis % self.rank, rank=self.rank - 1 + places.rank)

    def parts(self, number: int) -> list["Value"]:
        """Along the last axis."""
        return [self.take(index) for index in range(number)]

    def column(self) -> "Value":
        """With a further axis of 1 at the end."""
        return op("Unsqueeze", self, constant([self.rank], INT), rank=self.rank + 1)

    def to(self, kind: Kind) -> "Value":
        return self if kind == self.kind else op("Cast", self, gives=kind, to=helper.np_dtype_to_tensor_dtype(kind))

    def size(self, axis: int = 0) -> "Value":
        return op("Shape", self, gives=INT, rank=1).take(axis)

    def reshape(self, *sizes: "Value | int") -> "Value":
        return op("Reshape", self, vector(*sizes, kind=INT), rank=len(sizes))

    def transpose(self, *axes: int) -> "Value":
        return op("Transpose", self, perm=list(axes))

    def clip(self, low: Operand, high: Operand) -> "Value":
        return op("Min", op("Max", self, low), high)

    def sum(self, axis: int = -1) -> "Value":
        # ONNX Runtime 1.23 gives an empty tensor the wrong shape if the axis is negative.
        return op("ReduceSum", self, constant([axis % self.rank], INT), keepdims=0, rank=self.rank - 1)

    def max(self, axis: int = -1) -> "Value":
        return op("ReduceMax", self, axes=[axis % self.rank], keepdims=0, rank=self.rank - 1)

    def min(self, axis: int = -1) -> "Value":
        return op("ReduceMin", self, axes=[axis % self.rank], keepdims=0, rank=self.rank - 1)

    def argmax(self, axis: int = -1) -> "Value":
        return op("ArgMax", self, gives=INT, axis=axis % self.rank, keepdims=0, rank=self.rank - 1)

    def any(self, axis: int = -1) -> "Value":
        return self.to(FLOAT).sum(axis) > 0

    def places(self) -> "Value":
        """Where a vector is true."""
        return op("NonZero", self, gives=INT, rank=2)[0]

    def largest(self, number: "Value | int") -> list["Value"]:
        """So many along the last axis, the largest first, and their places. Equal ones keep their order."""
        return node("TopK", [self, vector(number, kind=INT)], [self, replace(self, kind=INT)])

    def described(self, shape: Sequence[int | str] | None = None) -> onnx.ValueInfoProto:
        kind = helper.np_dtype_to_tensor_dtype(self.kind)
        return helper.make_tensor_value_info(self.name, kind, shape or [None] * self.rank)


def vector(*numbers: Value | float, kind: Kind = FLOAT) -> Value:
    if not any(isinstance(number, Value) for number in numbers):
        return constant(numbers, kind)
    return stack(*numbers)


def stack(*operands: Operand) -> Value:
    """Along a new last axis."""
    kind = _kind_of(operands)
    return op("Concat", *(constant(operand, kind).column() for operand in operands), axis=-1)


def join(*operands: Operand, axis: int = 0) -> Value:
    return op("Concat", *operands, axis=axis)


def where(condition: Value, if_so: Operand, if_not: Operand) -> Value:
    kind = _kind_of([if_so, if_not])
    return op("Where", condition, constant(if_so, kind), constant(if_not, kind), gives=kind)


def count_to(number: Value) -> Value:
    return op("Range", 0, number, 1, rank=1)


def zeros(*sizes: Value | int, kind: Kind = FLOAT) -> Value:
    return op("Expand", constant(0, kind), vector(*sizes, kind=INT), rank=len(sizes))


def _body(scope: Scope, inputs: Sequence[onnx.ValueInfoProto], results: Sequence[Value]) -> onnx.GraphProto:
    # A body may not hand back a value from outside it.
    return scope.graph(inputs, [op("Identity", result).described() for result in results])


def branch(condition: Value, if_so: Callable[[], list[Value]], if_not: Callable[[], list[Value]]) -> list[Value]:
    """Only one of the two is run."""
    bodies = {}
    for name, build in (("then_branch", if_so), ("else_branch", if_not)):
        with new_scope() as scope:
            results = build()
            bodies[name] = _body(scope, [], results)
    return node("If", [condition], results, **bodies)


def loop(
    times: Value | int, step: Callable[..., list[Value]], *state: Value, as_long_as: Callable[..., Value] | None = None
) -> list[Value]:
    """`step` takes the round's number and the state, and gives the next state. `as_long_as` takes the state."""

    def goes_on(now: Sequence[Value]) -> Value:
        return as_long_as(*now) if as_long_as else constant(True, BOOL)

    def run() -> list[Value]:
        with new_scope() as scope:
            number, going = scope.new_value(INT, 0), scope.new_value(BOOL, 0)
            before = [scope.new_value(value.kind, value.rank) for value in state]
            after = step(number, *before)
            inputs = [value.described() for value in (number, going, *before)]
            body = _body(scope, inputs, [goes_on(after), *after])
        return node("Loop", [constant(times, INT), constant(True, BOOL), *state], state, body=body)

    # After a loop of no rounds, OpenVINO gives what an earlier one left, even of another image.
    return branch((constant(times, INT) > 0) & goes_on(state), run, lambda: list(state))
