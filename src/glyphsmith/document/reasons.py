"""Why a reading is doubted: codes that stay as they are, and their words."""

from collections.abc import Iterable
from typing import Literal, get_args

# A reading with less confidence is doubted, unless the user names another threshold.
SURE = 0.9

Reason = Literal[
    "whole_image",
    "two_rows",
    "too_dark",
    "washed_out",
    "too_small",
    "blurred",
    "cut_off",
    "nothing_found",
    "not_text",
    "unusual_length",
    "missed_text",
    "constraint",
    "unknown_script",
    "unlike_training",
    "ambiguous",
]

REASONS: tuple[Reason, ...] = get_args(Reason)
# Those that a better image would remove.
OF_THE_IMAGE = REASONS[: REASONS.index("nothing_found")]

WORDS: dict[Reason, str] = {
    "whole_image": (
        "it looks like a whole photograph or page, and the model reads crops of one text. "
        "Cut the text out, give its box with --crop, or add --whole to find it."
    ),
    "two_rows": "it seems to have two rows of text. Read each row alone, or train on such images too.",
    "too_dark": "the image is too dark. Add light, or lengthen the exposure.",
    "washed_out": "the image has too little contrast. Check for glare, fog or overexposure.",
    "too_small": "the text is too small. Move the camera nearer, or use more pixels.",
    "blurred": "the image is blurred. Check the focus and the lens, or shorten the exposure.",
    "cut_off": "the text may be cut off or partly covered. Get all of it into view.",
    "nothing_found": "no text was found, and one may have been missed.",
    "not_text": "what was found is most likely no text.",
    "unusual_length": "the text has an unusual length, or an unusual order of letters and digits.",
    "missed_text": "the number of texts is in doubt, so one may be missed or false.",
    "constraint": "what the network read does not meet the constraint.",
    "unknown_script": "the characters are unlike those that the model knows. Check their script, or train on them.",
    "unlike_training": "it is unlike the training images. Take it as those were taken, or train on such images too.",
    "ambiguous": "a character could be read in another way.",
}


def in_words(reasons: Iterable[Reason], notes: Iterable[str] = ()) -> str | None:
    """With the `notes` on what had to be guessed or passed over in the image."""
    return " Also, ".join([*map(WORDS.__getitem__, reasons), *notes]) or None


def worth_a_warning(reasons: Iterable[Reason], text: str) -> list[Reason]:
    """A doubtful character is no news, nor is a blank page, which has no contrast either."""
    routine = {"ambiguous", "missed_text", "nothing_found"} | (set() if text.strip() else {"washed_out"})
    return [reason for reason in reasons if reason not in routine]
