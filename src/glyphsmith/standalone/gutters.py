"""Parting finds that have run across a narrow gutter, as in `pipeline/detection/gutters.py`."""

from glyphsmith.pipeline.detection import gutters as original
from glyphsmith.standalone.cells import SCORE, no_finds
from glyphsmith.standalone.geometry import Rectangles, direction
from glyphsmith.standalone.pixels import cut_level
from glyphsmith.standalone.sorting import median, nth
from glyphsmith.standalone.values import BOOL, FLOAT, Value, branch, constant, join, loop, op, stack, vector, where


def parted_at_gutters(finds: Value, image: Value) -> Value:
    def part_all(_: Value, finds: Value, before: Value) -> list[Value]:
        texts = Rectangles.of(finds)
        gaps, has_gap = _gaps_after(texts)

        def part(number: Value, parted: Value) -> list[Value]:
            return [join(parted, _parts(finds[number], gaps, has_gap, texts.height, image))]

        return [*loop(finds.size(), part, no_finds()), finds.size()]

    def may_part(finds: Value, before: Value) -> Value:
        return (finds.size() > before) & (_are_lines(Rectangles.of(finds)).to(FLOAT).sum() >= 2 * original.FEWEST_ROWS)

    def rounds() -> list[Value]:
        return loop(original.MOST_ROUNDS, part_all, finds, 0 * finds.size(), as_long_as=may_part)[:1]

    return branch(finds.size() >= 2 * original.FEWEST_ROWS, rounds, lambda: [finds])[0]


def _are_lines(texts: Rectangles) -> Value:
    return texts.length > original.LEAST_LINE * texts.height


def _gaps_after(texts: Rectangles) -> tuple[Value, Value]:
    """For each, the middle of the gap to the line beside it, and whether there is one."""
    half, each = direction(texts.angle) * texts.length.column() / 2, Rectangles(*(own.column() for own in texts))
    starts = texts.centre - half
    along, across = each.local(starts).parts(2)
    beyond = (along - each.length / 2) / each.height
    is_next = (beyond > -1) & (beyond < original.WIDEST_GUTTER) & (abs(across) < original.SAME_ROW * each.height)
    is_next &= _are_lines(texts)
    return (starts[is_next.to(FLOAT).argmax()] + texts.centre + half) / 2, is_next.any() & _are_lines(texts)


def _parts(find: Value, gaps: Value, has_gap: Value, heights: Value, image: Value) -> Value:
    line = Rectangles.of(find)
    along, across = (line.local(gaps) / line.height).parts(2)
    reach = line.length / line.height / 2 - original.LEAST_PART
    near = has_gap & (abs(across) < original.NEIGHBOURHOOD) & (abs(along) < reach)
    places = (near & (abs(across) < original.NEXT_ROW) & (line.height < original.HEADING * heights)).places()

    def attempt(number: Value, *_: Value) -> list[Value]:
        in_line = (near & (abs(along - along[places[number]]) < original.SAME_PLACE)).to(FLOAT)
        span, is_clear = _clear_span(line, median(along, in_line), image)
        return [span, is_clear & (in_line.sum() >= original.FEWEST_ROWS)]

    untried = vector(0, 0), constant(False, BOOL)
    span, is_parted = loop(places.size(), attempt, *untried, as_long_as=lambda _, is_parted: ~is_parted)
    halves = _between(line, -line.length / 2, span[0]), _between(line, span[1], line.length / 2)
    both = join(*(join(stack(*half), find[SCORE:])[None] for half in halves))
    return branch(is_parted, lambda: [both], lambda: [find[None]])[0]


def _between(line: Rectangles, start: Value, end: Value) -> Rectangles:
    x, y = (line.centre + direction(line.angle) * (start + end) / 2).parts(2)
    return line._replace(x=x, y=y, length=end - start)


def _clear_span(line: Rectangles, place: Value, image: Value) -> tuple[Value, Value]:
    """Its two ends, and whether there is one."""
    window = _between(line, (place - 2) * line.height, (place + 2) * line.height).widened(0, -original.INSET)
    strip = (cut_level(image, window, original.STRIP_HEIGHT).sum() / 3)[None]
    highest, negated = (op("MaxPool", own, kernel_shape=[3], pads=[1, 1]) for own in (strip, -strip))
    contrast = (highest + negated)[0].max(0)
    columns = contrast.size().to(FLOAT)
    rank = original.INK_QUANTILE * (columns - 1)
    below, above = (nth(contrast, 0 * contrast + 1, rank + more) for more in (0, 1))
    ink = below + (above - below) * (rank - op("Floor", rank))
    # With a last stretch beyond the strip, so that there is always one.
    is_clear = join([0], (contrast < original.CLEAR_SHARE * ink).to(FLOAT), [0, 1, 0])
    spans = (~is_clear[1:].equals(is_clear[:-1])).places().to(FLOAT).reshape(-1, 2) * 4 / columns - 2
    starts, ends = spans.parts(2)
    widths = where((starts < original.OFF_PLACE) & (ends > -original.OFF_PLACE), ends - starts, 0)
    start, end = ((place + spans[widths.argmax()]) * line.height).parts(2)
    reach = (line.length - line.height) / 2
    return stack(op("Max", start, -reach), op("Min", end, reach)), widths.max() >= original.LEAST_CLEAR
