"""Deriving a model's preprocessing: its input's height, and either one width or a rule for widths."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphsmith.core.messages import ImageError, RefusedError
from glyphsmith.core.settings.config import given
from glyphsmith.core.settings.schema import Settings
from glyphsmith.document.page import Page
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.media.preprocessing import DEFAULT_MAX_WIDTH, WIDTH_STEP, Preprocessing
from glyphsmith.media.straightening import Midline
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.engine.schedule import Budget
from glyphsmith.training.nets.network import ENCODERS
from glyphsmith.training.nets.parts import Encoder, Traits
from glyphsmith.training.tasks.recognition.learnable import columns_needed

Floats = NDArray[np.float64]

# OpenCV warps at most 32,766 columns, and this is the last width bucket below that.
_WIDEST = 30720
# The rule for widths is fitted to each run's own labels. The rest is given, or taken over from an earlier run.
_FITTED = {"stretch", "min_width", "max_width", "most_widening"}
_CHOSEN = Preprocessing.model_fields.keys() - {*_FITTED, "keep_marks", "straighten_from"}
# For each character of a long label, so that a decoder can tell neighbours apart.
_LEAST_COLUMNS = 8
_MOST_STRETCH, _LINE_CHARACTERS, _MOST_SQUEEZED = 1.5, 20, 0.75
_COMPACT_ASPECT, _MOST_STRETCH_IF_COMPACT = 3, 1.4
# Straightening enlarges a line, which then has more columns than it needs. The stretch takes some of them back.
_LEAST_FOR_ENLARGED = 0.8
_LONGEST_SHORT_LABEL = "0123456789abcdef"
# The typical label gets this many times the frames that it needs. With less, runs of one character
# lose the blanks between them, and a denser crop than training saw could not be read.
_SLACK = 2.1
_NARROWEST = 2 * WIDTH_STEP
# The most crowded labels may double the cost of reading if they are this share of all, and add less if they are fewer.
_SHARE_TO_DOUBLE = 0.05
_MOST_MEASURED = 100
# Shorter texts have too few strokes to show their midline, and often lie among other things.
_LEAST_LENGTH, _LEAST_ASPECT = 12, 4
_FULL_BAND, _UPRIGHT_SLANT, _LEAST_CROOKED = 0.75, 0.25, 0.25


def input_for(
    settings: Settings,
    train: Sequence[Page],
    encoder: type[Encoder],
    inherited: Preprocessing | None,
    can_afford_height: bool,
) -> Preprocessing:
    """A free width still needs `with_fitted_widths`."""
    traits, takes_any_colour = encoder.traits, "colours" in encoder.options_for({})
    # A threshold is a level of plain grey.
    values: dict[str, Any] = {"colour": traits.colour, "clearest_grey": traits.clearest_grey and not settings.threshold}
    values |= inherited.model_dump(include=_CHOSEN) if inherited else {}
    is_height_open = not (settings.height or (inherited and (inherited.width or len(traits.heights) == 1)))
    # The earlier run may have had no need of more rows, or no time for them.
    least_height = inherited.height if inherited else 0
    if is_height_open:
        values["height"] = max(least_height, height_for(train, traits, can_afford_height))
    values |= {key: value for key, value in given(settings).items() if key in _CHOSEN}
    shape = Preprocessing(**values, stretch=1, min_width=1, max_width=DEFAULT_MAX_WIDTH)
    if shape.height % traits.height_step:
        raise RefusedError(
            f"The setting `height` cannot be {shape.height}: this network needs a multiple of {traits.height_step}."
        )
    if shape.colour != traits.colour and not takes_any_colour:
        raise RefusedError(
            f"This network takes only {traits.colour} input. Leave `colour` unset, or choose a --recipe."
        )
    if shape.clearest_grey and shape.colour != "grey":
        raise RefusedError("This input keeps its colours, so `clearest_grey` has no effect. Leave it unset.")
    if shape.width is None and (traits.head.output != "ctc" or shape.crop_width or shape.crop_height):
        shape = shape.model_copy(update={"width": _one_width(shape, train, is_text=traits.head.output != "class")})
    for key, width in (("width", shape.width), ("crop_width", shape.crop_width)):
        if width and width % shape.views:
            raise RefusedError(f"A `{key}` of {width} does not divide into {shape.views} `views`. Change one of them.")
    if shape.width and (settings.stretch or settings.min_width):
        raise RefusedError("This input has one `width`, so `stretch` and `min_width` have no effect. Leave them unset.")
    if shape.straighten and shape.views > 1:
        raise RefusedError("`straighten` is for one line of text, not for several `views`. Leave it unset.")
    is_open = settings.straighten is None and not (settings.recipe or settings.whole)
    if is_open and not shape.width and shape.views == 1 and _are_crooked_lines(train, shape):
        shape = shape.model_copy(update={"straighten": True})
    if shape.straighten and is_height_open:
        # Text that was small in its crop no longer is.
        height = height_for(as_straightened(train, shape)[0], traits, can_afford_height)
        shape = shape.model_copy(update={"height": max(least_height, height)})
    return shape.model_copy(update={"keep_marks": shape.straighten or shape.clearest_grey})


def _character_aspects(train: Sequence[Page]) -> Floats:
    """For each crop, its width for each character over its height."""
    return np.array([item.aspect / max(1, len(item.text)) for item in train])


def affords_height(budget: Budget, characters: float) -> bool:
    """The height sets what reading costs, so it follows the budget as it was given, and not this machine's pace."""
    return characters <= (40 * budget.seconds if budget.seconds else 2 * (budget.steps or 0))


def height_for(train: Sequence[Page], traits: Traits, can_afford_height: bool) -> int:
    """Cost grows with the square of the height, so take the lowest unless a higher one pays.

    It pays when many crops' characters are narrow beside their height, which means small or in two rows;
    when the images have the detail to fill it; and when the budget still allows many passes over the labels.
    """
    has_small_text = _character_aspects(train) < 0.45
    heights = np.array([item.height for item in train])
    is_compact = np.array([item.aspect < _COMPACT_ASPECT for item in train])
    chosen = traits.heights[0]
    for higher in traits.heights[1:]:
        if not can_afford_height or np.mean(has_small_text & (heights > chosen)) <= 0.25:
            break
        chosen = higher
        # A line's narrow characters fill its height. Only those of a compact crop, such as a whole plate, need more.
        has_small_text &= is_compact
    return chosen


def _one_width(shape: Preprocessing, train: Sequence[Page], is_text: bool) -> int:
    """The typical crop keeps its proportions."""
    aspects = [
        min(item.width, shape.crop_width or item.width) / min(item.height, shape.crop_height or item.height)
        for item in train
    ]
    for_text = _LEAST_COLUMNS * np.quantile([len(item.text) for item in train], 0.95) if is_text else 0
    view = max(np.median(aspects) * shape.height, for_text) / shape.views
    return shape.views * round(float(np.clip(view, shape.height / 2, DEFAULT_MAX_WIDTH // shape.views)))


def refuse_overlong(spec: ModelSpec, train: Sequence[Page]) -> None:
    for sample in (item for item in train if len(item.text) > 1000):
        if columns_needed(spec, sample.text) > _WIDEST:
            cause = f"its label of {len(sample.text):,} characters is more than a line. Cut the image into lines."
            raise RefusedError(str(sample.problem(cause)))


def with_fitted_widths(
    spec: ModelSpec,
    settings: Settings,
    train: Sequence[Page],
    inherited: Preprocessing | None,
    has_few_labels: bool,
) -> Preprocessing:
    longest = max(columns_needed(spec, item.text) for item in train)
    train, band = as_straightened(train, spec.preprocessing)
    natural: Floats = np.array([item.aspect * spec.preprocessing.height for item in train])
    needed: Floats = np.array([columns_needed(spec, item.text) for item in train], dtype=float)
    # Where even the fullest crops have unusually wide characters, squeezing them is faster and reads no worse.
    traits = ENCODERS[spec.architecture.name].traits
    # A box is often drawn loosely, round a whole plate, and its narrow characters then gain from more columns.
    # Not so a page's lines, whose reading takes most of its time.
    is_loose = settings.whole and np.median([len(item.text) for item in train]) < _LINE_CHARACTERS
    most = max(1, _MOST_STRETCH * traits.heights[0] / spec.preprocessing.height) if is_loose else 1
    # A whole plate, or the like, has a taller input for its narrow characters, and needs columns as much as rows.
    is_compact = np.median([item.aspect for item in train]) < _COMPACT_ASPECT
    if is_compact and spec.preprocessing.height > traits.heights[0] and not settings.whole:
        most = _MOST_STRETCH_IF_COMPACT
    if spec.preprocessing.straighten and not has_few_labels:
        most = max(band, _LEAST_FOR_ENLARGED)
    # It takes many labels to teach a base squeezed characters.
    least = 1 if has_few_labels else 2 / 3
    preferred = traits.character_aspect / float(np.quantile(_character_aspects(train), 0.05))
    if not settings.whole:
        # Small images are enlarged, and columns that they never had add nothing.
        own_columns = np.quantile([item.height for item in train], 0.95) / spec.preprocessing.height
        preferred = float(np.clip(own_columns, _MOST_SQUEEZED * preferred, preferred))
    preferred = float(np.clip(preferred, least, most))
    shape = spec.preprocessing
    if inherited and (inherited.height, inherited.straighten) == (shape.height, shape.straighten):
        # The network is used to this. The least width only served the earlier run's own labels.
        preferred = inherited.stretch
    short = columns_needed(spec, _LONGEST_SHORT_LABEL)
    stretch, min_width = fit_widths(natural, needed, preferred, settings.stretch, settings.min_width, short)
    max_width = min(_WIDEST, max(DEFAULT_MAX_WIDTH, 2 * longest))
    return spec.preprocessing.model_copy(update={"stretch": stretch, "min_width": min_width, "max_width": max_width})


def fit_widths(
    natural: Floats, needed: Floats, preferred: float, stretch: float | None, min_width: int | None, short: int
) -> tuple[float, int]:
    """The cheapest stretch and minimum width for crops of `natural` widths whose labels need `needed` columns.

    The stretch is at least `preferred`, and a value that is given is kept. The minimum width is at most `short`,
    since it distorts every shorter crop. A few labels far denser than the rest, most likely wrong ones, may not
    widen every crop by much; the run names those.
    """
    density = needed / natural
    least = max(preferred, _SLACK * float(np.median(density)))
    plausible = density <= min(3 * np.quantile(density, 0.9), np.quantile(density, 0.99))
    for_all, for_plausible = (
        _cheapest(natural[chosen], needed[chosen], least, stretch, min_width, short)
        for chosen in (np.ones_like(plausible), plausible)
    )
    left_out = np.mean(needed > _widths(natural, *for_plausible))
    allowed = (1 + min(1, left_out / _SHARE_TO_DOUBLE)) * _widths(natural, *for_plausible).sum()
    return for_all if _widths(natural, *for_all).sum() <= allowed else for_plausible


def _cheapest(
    natural: Floats, needed: Floats, least: float, stretch: float | None, min_width: int | None, short: int
) -> tuple[float, int]:
    """A higher minimum width takes care of more short crops, and leaves less for the stretch to do."""
    is_short = needed <= short
    if stretch is not None:
        return stretch, min_width or int(needed[is_short & (natural * stretch < needed)].max(initial=_NARROWEST))
    floors = np.unique(np.append(needed[is_short], 0).clip(min=_NARROWEST)).astype(int).tolist()
    options = [
        (math.ceil(100 * float((needed / natural)[needed > floor].max(initial=least))) / 100, floor)
        for floor in ([min_width] if min_width else floors)
    ]
    return min(options, key=lambda option: float(_widths(natural, *option).sum()))


def _widths(natural: Floats, stretch: float, min_width: int) -> Floats:
    return np.maximum(natural * stretch, min_width)


def _are_crooked_lines(train: Sequence[Page], shape: Preprocessing) -> bool:
    """Whether many lean, or leave much of their height empty. Others would only be blurred, and read more slowly."""
    length, aspect = np.median([(len(item.text), item.aspect) for item in train], axis=0)
    if length < _LEAST_LENGTH or aspect < _LEAST_ASPECT:
        return False
    are_crooked = []
    for _, line in _lines(train, shape):
        midline = Midline.of(line)
        are_crooked.append(midline.band < _FULL_BAND * len(line) or abs(midline.slant) > _UPRIGHT_SLANT)
    return sum(are_crooked) > _LEAST_CROOKED * len(are_crooked)


def as_straightened(train: Sequence[Page], shape: Preprocessing) -> tuple[list[Page], float]:
    """Some of them, each only as high as its band; and the share of its height that a typical one keeps."""
    if not shape.straighten:
        return list(train), 1.0
    bands = [(item, Midline.of(line).band / len(line)) for item, line in _lines(train, shape)]
    if not bands:
        return list(train), 1.0
    cut = [replace(item, height=math.ceil(item.height * share)) for item, share in bands]
    return cut, float(np.median([share for _, share in bands]))


def _lines(train: Sequence[Page], shape: Preprocessing) -> Iterator[tuple[Page, Pixels]]:
    for item in train[:: math.ceil(len(train) / _MOST_MEASURED)]:
        # Training names the images that cannot be read.
        with suppress(ImageError):
            yield item, shape.line_to_straighten(shape.turned(load_grey_or_rgb(item.image.read())))
