"""Pairing the boxes that were found with those that were labelled."""

from collections.abc import Sequence

from glyphsmith.media.rectangles import Rectangle

# The intersection over the union from which a box counts as found.
FOUND_FROM = 0.5


def matched_by_overlap(
    labelled: Sequence[Rectangle], found: Sequence[Rectangle], least: float = FOUND_FROM
) -> dict[int, int]:
    """For each labelled box that has a match, the place of that. The closest pairs go first, and each box once."""
    overlaps = (
        (box.overlap(find), ours, theirs) for ours, box in enumerate(labelled) for theirs, find in enumerate(found)
    )
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for _, ours, theirs in sorted((pair for pair in overlaps if pair[0] >= least), reverse=True):
        if ours not in pairs and theirs not in taken:
            pairs[ours] = theirs
            taken.add(theirs)
    return pairs
