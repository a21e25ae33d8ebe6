"""What lets a step of reading be written once, for numpy to run and for the standalone export to trace into ONNX.

The export calls the step with stand-ins for its arrays, and numpy hands their operations on to standalone/arrays.py.
Python itself cannot be traced, so whatever depends on the image goes through the functions here: `when` for `if`,
`loop` for `for`, and `&` and `|` for `and` and `or`. A plain `if` is still right for what the model's spec decides.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np

# A numpy array or a number, or what stands in for one.
Array: TypeAlias = Any
_P = ParamSpec("_P")
_T = TypeVar("_T")

# While a graph is traced, the version of each traceable function that adds to it.
graph_versions: ContextVar[dict[Any, Callable[..., Any]] | None] = ContextVar("graph_versions", default=None)


def traceable(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Marks what cannot be traced as it is written, and so has a second version in standalone/."""

    @wraps(function)
    def call(*arguments: _P.args, **options: _P.kwargs) -> _T:
        versions = graph_versions.get()
        return (function if versions is None else versions[call])(*arguments, **options)

    return call


# On a single number, numpy's own take ten times as long.
cos, sin, asin, atan, sqrt, exp = map(traceable, (math.cos, math.sin, math.asin, math.atan, math.sqrt, math.exp))
atan2, remainder, power = map(traceable, (math.atan2, math.remainder, math.pow))
log, hypot, length = traceable(math.log), traceable(math.hypot), traceable(len)
array: Callable[..., Array] = traceable(np.array)
arange: Callable[..., Array] = traceable(np.arange)


@traceable
def clamp(number: Array, low: Array = None, high: Array = None) -> Array:
    number = low if low is not None and number < low else number
    return high if high is not None and number > high else number


@traceable
def choose(condition: Array, if_so: _T, if_not: _T) -> _T:
    return if_so if condition else if_not


@traceable
def when(condition: Array, compute: Callable[[], _T], otherwise: _T) -> _T:
    """Unlike `choose`, it computes nothing in vain."""
    return compute() if condition else otherwise


@traceable
def loop(times: Array, step: Callable[[int, _T], _T], state: _T, as_long_as: Callable[[_T], Array] | None = None) -> _T:
    """`step` takes the round's number and the state, and gives the next state, whose arrays may grow in length."""
    for number in range(times):
        if as_long_as and not as_long_as(state):
            break
        state = step(number, state)
    return state


@traceable
def empty_list(like: _T) -> list[_T]:
    """A graph has to know what a list will hold."""
    return []


@traceable
def picked(items: Sequence[_T], places: Iterable[int]) -> list[_T]:
    return [items[place] for place in places]


@traceable
def each(measure: Callable[[_T], Array], items: Sequence[_T]) -> Array:
    """An array with a row for each. A graph measures all at once, so `measure` must work on arrays as on numbers."""
    return np.array([measure(item) for item in items])


def flat_map(replace: Callable[[_T], list[_T]], items: list[_T]) -> list[_T]:
    return loop(length(items), lambda at, done: done + replace(items[at]), items[:0])
