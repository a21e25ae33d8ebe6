"""From visual to logical order. `text/direction.py` searches for it, and these rules give what that usually finds."""

from collections.abc import Sequence
from unicodedata import bidirectional

from glyphsmith.standalone.values import BOOL, INT, Value, constant, count_to, where
from glyphsmith.text.direction import Direction

_RIGHT_TO_LEFT, _DIGITS = ("R", "AL"), ("EN", "AN")


def in_logical_order(symbols: Value, alphabet: Sequence[str], direction: Direction) -> Value:
    """`symbols` end with a zero."""
    classes = ["", *(bidirectional(symbol[0]) for symbol in alphabet)]
    if direction == "visual" or not set(classes) & set(_RIGHT_TO_LEFT):
        return symbols
    last = symbols.size() - 1
    places = count_to(last + 1)

    def has_class(*names: str, at: Value = places) -> Value:
        """The places before the start and after the end both hold the zero."""
        return constant([name in names for name in classes], BOOL)[symbols[at]]

    def nearest(is_wanted: Value) -> tuple[Value, Value]:
        """To the left and to the right, a place's own included."""
        left = where(is_wanted[None] & (places[None] <= places[:, None]), places[None], -1).max()
        return left, where(is_wanted[None] & (places[None] >= places[:, None]), places[None], last).min()

    def mirrored(is_in_run: Value) -> Value:
        """The places, with each run turned round."""
        return where(is_in_run, sum(nearest(~is_in_run), -places), places)

    left_letter, right_letter = nearest(has_class("L", *_RIGHT_TO_LEFT))
    left_other, right_other = nearest(~has_class("ET"))
    following = (places + 1).clip(0, last)
    # After Arabic letters, a sum or a share is not kept together as it is after Hebrew ones.
    is_european = ~has_class("AL", at=right_letter)
    in_number = has_class(*_DIGITS) | (
        has_class(*_DIGITS, at=places - 1)
        & has_class(*_DIGITS, at=following)
        & (has_class("CS") | (has_class("ES") & is_european & has_class("EN", at=following)))
    )
    in_number |= has_class("ET") & is_european & (has_class("EN", at=left_other) | has_class("EN", at=right_other))

    if direction != "ltr":
        _, next_sign = nearest(has_class("L", *_RIGHT_TO_LEFT) | in_number)
        in_phrase = has_class("L", at=left_letter) & (has_class("L", at=next_sign) | in_number[next_sign])
        turned, turned_back = places < last, in_number | in_phrase
    else:
        turned = has_class(*_RIGHT_TO_LEFT, at=left_letter) & has_class(*_RIGHT_TO_LEFT, at=right_letter)
        turned_back = turned & in_number
    order = where(has_class(*_RIGHT_TO_LEFT).any(), mirrored(turned_back)[mirrored(turned)], places)
    return symbols[order.to(INT)]
