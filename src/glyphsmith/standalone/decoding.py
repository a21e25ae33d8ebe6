"""From a network's output to symbols, code points and confidence. Symbols count from 1, and 0 is none."""

from collections.abc import Callable
from unicodedata import bidirectional, category

import numpy as np

from glyphsmith.modelfile.calibration import MOST_LOG_ODDS, Calibration
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.standalone.direction import in_logical_order
from glyphsmith.standalone.geometry import sigmoid
from glyphsmith.standalone.values import (
    BOOL,
    FLOAT,
    INT,
    INT32,
    Value,
    constant,
    count_to,
    join,
    loop,
    op,
    stack,
    where,
    zeros,
)


def decoded(log_probs: Value, spec: ModelSpec) -> tuple[Value, Value]:
    """The likeliest symbols of a batch of one, and their probability."""
    scores = log_probs[0]
    if not spec.reads_text:
        return scores.argmax()[None] + 1, op("Exp", scores.max())
    best = scores.argmax()
    symbols = best[((best > 0) & ~best.equals(join([0], best[:-1]))).places()]
    return symbols, _probability(scores, symbols)


def _probability(log_probs: Value, symbols: Value) -> Value:
    """CTC's forward algorithm. Its states are the symbols between blanks, after one for the start."""
    padded = join([0], symbols)
    states = stack(padded, 0 * padded).reshape(-1)
    places = count_to(states.size())
    # No frame can stay at the start.
    emissions = op("Exp", log_probs.take(states)) * (places > 0).to(FLOAT)
    sources = op("Max", places[None] - [[0], [1], [2]], 0)
    may_skip = (states > 0) & ~states.equals(states[sources[2]])
    allowed = stack(places >= 0, places >= 1, may_skip).transpose(1, 0).to(FLOAT)

    def step(frame: Value, reached: Value) -> list[Value]:
        return [(reached[sources] * allowed).sum(0) * emissions[frame]]

    (reached,) = loop(log_probs.size(), step, places.equals(0).to(FLOAT))
    return reached[-2:].sum().clip(0, 1)


def calibrated(probability: Value, calibration: Calibration | None) -> Value:
    if not calibration:
        return probability
    log_odds = op("Log", op("Max", probability, 1e-37)) - op("Log", op("Max", 1 - probability, 1e-37))
    return calibration.ceiling * sigmoid(calibration.slope * op("Min", log_odds, MOST_LOG_ODDS) + calibration.bias)


def most_confidence(symbols: Value, spec: ModelSpec) -> Value:
    """For each row. `read` searches for a second order that looks alike. This doubts any mix that may have one."""

    def has(is_meant: Callable[[str], bool]) -> Value:
        return constant([False, *map(is_meant, spec.alphabet)], BOOL)[symbols].any()

    if spec.direction == "visual" or not spec.reads_text:
        return constant(1)
    is_mixed = has(lambda char: bidirectional(char[0]) in ("R", "AL"))
    is_mixed &= has(lambda char: bidirectional(char[0]) in ("EN", "AN") or category(char[0]) in ("Ps", "Pe"))
    if spec.direction != "ltr":
        is_mixed &= has(lambda char: bidirectional(char[0]) == "L")
    return where(is_mixed, 1 / 2, 1)


def code_points(symbols: Value, spec: ModelSpec) -> Value:
    """Of one text, in the order in which it is typed. There is always a last zero, so that it is never empty."""
    table = np.zeros((len(spec.alphabet) + 1, max(map(len, spec.alphabet))), np.int32)
    for row, symbol in zip(table[1:], spec.alphabet, strict=True):
        row[: len(symbol)] = list(map(ord, symbol))
    symbols = join(symbols, [0])
    if spec.reads_text:
        symbols = in_logical_order(symbols, spec.alphabet, spec.direction)
    return constant(table, INT32)[symbols].reshape(-1)


def without_outer_spaces(points: Value) -> Value:
    is_ink = (points > 0) & ~points.equals(ord(" "))
    before, after = (op("CumSum", is_ink.to(INT), constant(0, INT), reverse=reverse) for reverse in (0, 1))
    return where((before > 0) & (after > 0), points, 0)


def with_row(table: Value, row: Value) -> Value:
    """The shorter of the two is filled up with zeros."""
    width = op("Max", table.size(1), row.size())
    wider = join(table, zeros(table.size(0), width - table.size(1), kind=table.kind), axis=1)
    return join(wider, join(row, zeros(width - row.size(), kind=row.kind))[None])
