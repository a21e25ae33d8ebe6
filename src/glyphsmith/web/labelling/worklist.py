"""Which image comes next, and how many are in each state. A decision costs the same however many images there are."""

import math
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Literal

State = Literal["labelled", "skipped", "unreadable", "left"]

# An image that one tab holds is kept from the others for so long.
_LEASE_SECONDS = 300


class Worklist:
    """Images that were skipped at an earlier start come last. Those skipped now wait until they are asked for."""

    def __init__(self, names: Sequence[str], state_of: Callable[[str], State]) -> None:
        self._state_of = state_of
        self.states = {name: state_of(name) for name in names}
        self.counts = Counter(self.states.values())
        self._left = OrderedDict.fromkeys(self.names_in("left"))
        self._skipped = OrderedDict.fromkeys(self.names_in("skipped"))
        self._leases: dict[str, tuple[set[str], float]] = {}

    def names_in(self, state: State) -> list[str]:
        return [name for name, own in self.states.items() if own == state]

    def update(self, name: str) -> None:
        """After a decision about it."""
        if name not in self.states:
            return
        self.counts[self.states[name]] -= 1
        self.states[name] = state = self._state_of(name)
        self.counts[state] += 1
        self._skipped.pop(name, None)
        self._left.pop(name, None)
        if state == "left":
            self._left[name] = None
            self._left.move_to_end(name, last=False)

    def update_all(self) -> None:
        for name in [name for name, state in self.states.items() if self._state_of(name) != state]:
            self.update(name)

    def revisit_skipped(self) -> None:
        self._skipped = OrderedDict.fromkeys(self.names_in("skipped"))

    def reorder(self, keys: Mapping[str, float]) -> None:
        self._left = OrderedDict.fromkeys(sorted(self._left, key=lambda name: keys.get(name, math.inf)))

    def lease(self, tab: str, name: str | None, besides: str | None) -> str | None:
        """The named image, or else the next. `besides` is one that the tab still shows, and keeps."""
        now = time.monotonic()
        self._leases = {other: lease for other, lease in self._leases.items() if other != tab and lease[1] > now}
        if name is None:
            name = self._first_without({besides}.union(*(held for held, _ in self._leases.values())))
        if name is None and besides is None:
            # The tab that holds it may have been closed.
            name = self._first_without(set())
        self._leases[tab] = set(filter(None, (name, besides))), now + _LEASE_SECONDS
        return name

    def _first_without(self, held: set[str | None]) -> str | None:
        return next((name for name in chain(self._left, self._skipped) if name not in held), None)
