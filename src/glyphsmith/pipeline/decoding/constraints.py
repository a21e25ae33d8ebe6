"""From what a user allows to the guide that keeps a search within it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from unicodedata import bidirectional

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, lines_of, read_text
from glyphsmith.core.messages import list_names, log
from glyphsmith.modelfile.spec import Constraint, ModelSpec
from glyphsmith.pipeline.decoding.guides import Guide, LexiconGuide, PatternGuide
from glyphsmith.text.alphabet import Alphabet, normalise
from glyphsmith.text.direction import to_visual
from glyphsmith.text.patterns import Automaton, compile_pattern

Lexicon = PathLike | Iterable[str]

_SEE_INFO = "`glyphsmith info` shows what it has."


def constraint_from(allow: str | None, pattern: str | None, lexicon: Lexicon | None) -> Constraint | None:
    """`lexicon` is a file with an entry on each line, or the entries themselves."""
    if (allow, pattern, lexicon) == (None, None, None):
        return None
    for name, value, example in (("allow", allow, "0123456789"), ("pattern", pattern, "[A-Z]{2}[0-9]+")):
        if not isinstance(value, str | None):
            raise RefusedError(f'`{name}` must be one string, such as "{example}".')
    words = None
    if lexicon is not None:
        lines = lines_of(read_text(Path(lexicon))) if isinstance(lexicon, str | os.PathLike) else list(lexicon)
        if others := [line for line in lines if not isinstance(line, str)]:
            raise RefusedError(f"The lexicon has {others[0]!r}, which is no text. Give each entry as a string.")
        if not (words := tuple(dict.fromkeys(filter(None, (normalise(line.strip()) for line in lines))))):
            raise RefusedError("The lexicon is empty. Give a file with one word or phrase on each line.")
    return Constraint(allow=allow and normalise(allow), pattern=pattern and normalise(pattern), lexicon=words)


def guide_for(spec: ModelSpec) -> Guide:
    alphabet, constraint = Alphabet(spec.alphabet), spec.constraint
    if constraint is None:
        return Guide(alphabet)
    allowed = [char for char in spec.alphabet if constraint.allow is None or char in constraint.allow]
    if not allowed:
        raise RefusedError(f"The model has none of the allowed characters. {_SEE_INFO}")
    pattern = ".*" if constraint.pattern is None else constraint.pattern
    automaton = compile_pattern(pattern, allowed)
    if constraint.lexicon is None:
        is_order_free = constraint.pattern is None
        return PatternGuide(
            alphabet, automaton if is_order_free else _in_visual_order(automaton, pattern, allowed, spec)
        )
    known = set(spec.alphabet)
    words = _usable(constraint.lexicon, [word for word in constraint.lexicon if known.issuperset(word)])
    if (constraint.allow, constraint.pattern) != (None, None) and not (words := list(filter(automaton.accepts, words))):
        raise RefusedError("No entry of the lexicon fits the pattern and the allowed characters. Widen one of them.")
    return LexiconGuide(alphabet, [to_visual(word, spec.direction) for word in words])


def allowed_classes(spec: ModelSpec) -> list[bool]:
    if (constraint := spec.constraint) is None:
        return [True] * len(spec.alphabet)
    if constraint.lexicon is None or (constraint.allow, constraint.pattern) != (None, None):
        raise RefusedError("A classifier gives whole names, not characters. List the allowed classes in a lexicon.")
    known = set(spec.alphabet)
    names = set(_usable(constraint.lexicon, [name for name in constraint.lexicon if name in known]))
    return [name in names for name in spec.alphabet]


def _usable(lexicon: Sequence[str], usable: list[str]) -> list[str]:
    if not usable:
        raise RefusedError(f"The model can give no entry of the lexicon, such as `{lexicon[0]}`. {_SEE_INFO}")
    if len(usable) < len(lexicon):
        kept = set(usable)
        log.warning(
            "Lexicon entries that the model cannot give: %s.", list_names([w for w in lexicon if w not in kept], 5)
        )
    return usable


def _in_visual_order(automaton: Automaton, pattern: str, allowed: Sequence[str], spec: ModelSpec) -> Automaton:
    """A network reads from left to right, so a right-to-left pattern runs backwards."""
    classes = set(map(bidirectional, automaton.characters()))
    if spec.direction == "visual" or classes.isdisjoint({"R", "AL"}):
        return automaton
    if classes.isdisjoint({"L", "EN", "AN"}) and spec.direction != "ltr":
        return compile_pattern(pattern, allowed, backwards=True)
    raise RefusedError(
        f"The pattern `{pattern}` lets right-to-left letters mix with digits or other text, whose order on the page "
        "then varies. Narrow it to one direction, or give a lexicon or the allowed characters."
    )
