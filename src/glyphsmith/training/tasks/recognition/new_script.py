"""What a base learns from first, if the labels have no boxes and it cannot read their script: the labels, rendered.

Only then can it find where they stand.
"""

from contextlib import suppress
from dataclasses import replace
from random import Random

from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.checking import digest_of
from glyphsmith.data.splitting import Split
from glyphsmith.document.given import GivenImage
from glyphsmith.document.page import OneText, Page
from glyphsmith.media.image_formats import as_png
from glyphsmith.synth.fonts import UnrenderableError
from glyphsmith.synth.renderer import SynthOptions, make_renderer
from glyphsmith.synth.texts import lines_from
from glyphsmith.text.transcripts import is_transcript
from glyphsmith.training.engine.schedule import Budget
from glyphsmith.training.nets.bases import Base

_SHARE_OF_BUDGET, _MOST_SECONDS, _MOST_STEPS = 0.2, 150, 1500
# So many crops are rendered for each second or each ten steps, and so many more to validate on.
_CROPS_FOR_A_SECOND, _FEWEST_CROPS, _HELD_OUT = 15, 100, 20
_HEIGHT = 48
_ON_PAPER = ("print", "print", "old-print", "old-print", "handwriting")


def needs_script(split: Split, base: Base) -> bool:
    has_no_boxes = split.lacks_boxes and not split.train_crops
    return has_no_boxes and base.network.spec.output == "ctc" and not base.knows_script(split.labels())


def script_run(settings: Settings, split: Split, budget: Budget) -> tuple[Settings, Split]:
    """The settings and the data of a short run on crops."""
    seconds = budget.seconds and min(_MOST_SECONDS, _SHARE_OF_BUDGET * budget.seconds)
    steps = budget.steps and min(_MOST_STEPS, round(_SHARE_OF_BUDGET * budget.steps))
    size = max(_FEWEST_CROPS, round(_CROPS_FOR_A_SECOND * (seconds or (steps or 0) / 10)))
    crops = _rendered(settings, split, size + _HELD_OUT)
    kept = settings.model_dump(include={"seed", "device", "precision", "direction"}, exclude_none=True)
    own = Settings(**kept, time=seconds, steps=steps, validations=1, straighten=False, synth_share=0)
    return own, Split(crops[_HELD_OUT:], crops[:_HELD_OUT])


def _rendered(settings: Settings, split: Split, size: int) -> list[Page]:
    labels = split.labels()
    are_pages = any(is_transcript(page.unaligned) for page in split.train_pages)
    if are_pages:
        lines, rng = lines_from(" ".join(labels)), Random(settings.seed)
        labels = [lines(rng) for _ in range(size)]
    options = SynthOptions(labels=labels, fonts=settings.synth_fonts, styles=_ON_PAPER if are_pages else ())
    try:
        renderer = make_renderer(options, height=_HEIGHT, colour="grey", seed=settings.seed)
    except RefusedError as error:
        raise RefusedError(
            f"The base cannot read the labels' script, so the run must first learn it from rendered text. {error} "
            "The setting for that is `synth_fonts`. Or draw boxes in about twenty images."
        ) from error
    crops = []
    for number in range(size):
        with suppress(UnrenderableError):
            rendered = renderer.render(number)
            content, (height, width) = as_png(rendered.pixels[:, :, None]), rendered.pixels.shape
            crop = Page(f"rendered {number}", GivenImage(content), OneText(rendered.label))
            crops.append(replace(crop, width=width, height=height, digest=digest_of(content)))
    return crops
