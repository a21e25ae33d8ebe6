"""Branches, loops, lists and calls of a network in a graph: the other side of `core/tracing.py`."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper

from glyphsmith.core import tracing
from glyphsmith.core.tracing import Array
from glyphsmith.standalone.values import (
    BOOL,
    INT,
    VERSIONS,
    Scope,
    Value,
    alike,
    is_traced,
    op,
    open_scope,
    value_like,
    value_of,
    version_of,
    wider,
)


@dataclass(frozen=True)
class Rows:
    """A list whose length is known only once the graph runs. `columns` is like one item, with a row for each."""

    columns: Any

    @classmethod
    def of(cls, items: Any) -> "Rows":
        return items if isinstance(items, Rows) else cls(_mapped(lambda *own: np.stack(alike(*own)), *items))

    def __getitem__(self, key: Array) -> Any:
        chosen = _mapped(lambda column: column[key], self.columns)
        return Rows(chosen) if isinstance(key, slice) or (is_traced(key) and key.ndim) else chosen

    def __add__(self, more: Any) -> "Rows":
        return Rows(_mapped(_stacked, self.columns, Rows.of(more).columns))

    def with_one(self, item: Any) -> "Rows":
        return self + Rows.of([item])


def _stacked(*tables: Array) -> Array:
    """One under the other. Short rows are filled up with zeros."""
    if tables[0].ndim == 2:
        width = np.maximum(*(own.shape[1] for own in tables))
        tables = tuple(op("Pad", own, (0, 0, 0, width - own.shape[1]), sizes=(None, None)) for own in tables)
    return np.concatenate(tables)


def _mapped(function: Callable[..., Any], *records: Any) -> Any:
    """Of what stands at the same place in each of some records, which are nested tuples and lists."""
    if isinstance(first := records[0], Rows | list):
        return Rows(_mapped(function, *(Rows.of(own).columns for own in records)))
    if not isinstance(first, tuple):
        return function(*records)
    return getattr(first, "_make", tuple)([_mapped(function, *own) for own in zip(*records, strict=True)])


def _leaves(record: Any) -> list[Array]:
    leaves: list[Array] = []
    _mapped(leaves.append, record)
    return leaves


def _body(scope: Scope, inputs: Sequence[Value], results: Sequence[Array], like: Sequence[Value]) -> onnx.GraphProto:
    with scope.opened():
        # A body may not hand back a value from outside it, or one value twice.
        outputs = [Value(own.dtype, own.sizes) for own in like]
        for result, output in zip(results, outputs, strict=True):
            scope.nodes.append(helper.make_node("Identity", [value_of(result, output.dtype).name], [output.name]))
    return scope.graph([own.described() for own in inputs], [own.described() for own in outputs])


def _add(name: str, inputs: Sequence[Array], outputs: Any, **bodies: Any) -> Any:
    taken, given = ([value_of(own).name for own in side] for side in (inputs, _leaves(outputs)))
    open_scope().nodes.append(helper.make_node(name, taken, given, **bodies))
    return outputs


def branch(condition: Array, if_so: Callable[[], Any], if_not: Callable[[], Any]) -> Any:
    """Only one of the two is run."""
    if not is_traced(condition):
        return if_so() if condition else if_not()
    scopes, results = (Scope(), Scope()), []
    for scope, compute in zip(scopes, (if_so, if_not), strict=True):
        with scope.opened():
            results.append(_mapped(value_of, compute()))

    def either(one: Value, other: Value) -> Value:
        sizes = tuple(size if size == same else None for size, same in zip(one.sizes, other.sizes, strict=True))
        return Value(wider(one.dtype, other.dtype), sizes)

    outputs = _mapped(either, *results)
    so, otherwise = (
        _body(scope, [], _leaves(own), _leaves(outputs)) for scope, own in zip(scopes, results, strict=True)
    )
    return _add("If", [condition], outputs, then_branch=so, else_branch=otherwise)


@version_of(tracing.choose)
def _choose(condition: Array, *both: Any) -> Any:
    return _mapped(lambda one, other: one if one is other else np.where(value_of(condition), one, other), *both)


@version_of(tracing.loop)
def _loop(
    times: Array, step: Callable[[Array, Any], Any], state: Any, as_long_as: Callable[[Any], Array] = lambda _: True
) -> Any:
    start = _mapped(value_of, state)

    def new_state() -> Any:
        return _mapped(lambda own: Value(own.dtype, (None, *own.sizes[1:])[: own.ndim]), start)

    def run() -> Any:
        with Scope().opened() as scope:
            number, going, before = Value(INT, ()), Value(BOOL, ()), new_state()
            inputs = [replace(own) for own in (number, going, *_leaves(before))]
            after = step(number, before)
            results = [value_of(own) for own in (as_long_as(after), *_leaves(after))]
        for old, new in zip(inputs[1:], results, strict=True):
            is_resized = any(size not in (None, now) for size, now in zip(old.sizes, new.sizes, strict=True))
            if is_resized or wider(old.dtype, new.dtype) != old.dtype:
                raise TypeError("A loop's state may change its length, but not its type or its other sizes.")
        return _add("Loop", [times, True, *_leaves(start)], new_state(), body=_body(scope, inputs, results, inputs[1:]))

    # After a loop of no rounds, OpenVINO gives what an earlier one left, even of another image.
    return branch(value_of(times > 0) & as_long_as(start), run, lambda: start)


@version_of(tracing.empty_list)
def _empty_list(like: Any) -> Rows:
    def column(own: Array) -> Array:
        return replace(value_of(np.zeros((0, *own.sizes), own.dtype)), sizes=(None,) * (1 + own.ndim))

    return Rows(_mapped(column, _mapped(value_of, like)))


VERSIONS |= {
    tracing.when: lambda condition, compute, otherwise: branch(condition, compute, lambda: otherwise),
    tracing.length: lambda items: len(items) if isinstance(items, list) else _leaves(items)[0].shape[0],
    tracing.picked: operator.getitem,
    tracing.each: lambda measure, items: value_of(measure(Rows.of(items).columns)),
}


class Subgraph:
    """A trained network within the graph. Each call copies its nodes, and all of them share its weights."""

    def __init__(self, content: bytes) -> None:
        self._graph, outermost = onnx.load_model_from_string(content).graph, open_scope().outermost
        self._weights = {tensor.name: outermost.new_name() for tensor in self._graph.initializer}
        for tensor in self._graph.initializer:
            tensor.name = self._weights[tensor.name]
            outermost.constants[tensor.name] = tensor

    def __call__(self, batch: Array) -> Array:
        scope, output = open_scope(), self._graph.output[0]
        # The empty name stands for an input that is left out.
        names = {"": "", self._graph.input[0].name: batch.name, **self._weights}
        for original in self._graph.node:
            names |= {name: scope.new_name() for name in original.output if name}
            inputs, outputs = ([names[name] for name in side] for side in (original.input, original.output))
            scope.nodes.append(onnx.NodeProto(op_type=original.op_type, input=inputs, output=outputs))
            scope.nodes[-1].attribute.extend(original.attribute)
        return value_like(output.type, names[output.name])
