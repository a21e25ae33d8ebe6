"""Sorting within a graph, and the figures that follow from it."""

from glyphsmith.standalone.values import FLOAT, INT, Value, constant, count_to, op


def sorted_by(*keys: Value) -> Value:
    """The places in ascending order. A later key decides where the earlier ones are equal."""
    # By counting what comes before each, since OpenVINO's TopK shuffles equal values.
    places = count_to(keys[0].size())
    comes_before = places < places.column()
    for key in reversed(keys):
        comes_before = (key < key.column()) | (key.equals(key.column()) & comes_before)
    return (-comes_before.to(FLOAT).sum()).largest(places.size())[1]


def nth(values: Value, times: Value, place: Value) -> Value:
    """What stands at this place when each value is repeated so many times, and they are sorted."""
    order = sorted_by(values)
    return values[order][(running_sum(times.take(order)) > place.column()).to(FLOAT).argmax()]


def median(values: Value, times: Value) -> Value:
    lower, upper = (nth(values, times, (times.sum() - less) / 2) for less in (1, 0))
    return (lower + upper) / 2


def running_sum(values: Value) -> Value:
    return op("CumSum", values, constant(values.rank - 1, INT))
