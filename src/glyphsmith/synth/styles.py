"""The styles of rendered text. First come those on paper, then those that a camera meets."""

from dataclasses import replace

import numpy as np

from glyphsmith.media.loading import Canvas, Pixels
from glyphsmith.synth import clutter, effects
from glyphsmith.synth.context import RenderContext, StyledCrop, SurfaceView
from glyphsmith.synth.displays import DOT_CHARACTERS, SEGMENT_CHARACTERS, SegmentDisplay, dotted
from glyphsmith.synth.fonts import Kind, UnrenderableError
from glyphsmith.synth.ink import gathered, reweighted
from glyphsmith.synth.typesetting import RenderRow

_HANDS: dict[Kind, float] = {"hand": 1}


def clean_print(ctx: RenderContext) -> StyledCrop:
    rng = ctx.rng
    render_row = ctx.typesetter({"plain": 8, "mono": 1, "display": 1}, rng.triangular(-0.05, 0.1, 0))
    surface = ctx.surface(render_row, across=0.6, down=0.7 if ctx.chance(0.2) else 0.25)
    ctx.add_clutter(surface, {clutter.neighbouring_rows: 0.2, clutter.ruling: 0.08})
    view = ctx.view(surface, tilt=0.1, slant=ctx.sometimes(rng.uniform(0, 0.25), 0.1))
    picture = effects.softened(np.maximum(view.ink, view.clutter), rng, view.row, 0.045)
    if ctx.chance(0.15):
        picture = effects.thresholded(picture, rng, 0.1)
    if ctx.chance(0.4):
        picture = effects.unevenly_lit(picture, rng, 0.15)
    grey = effects.to_grey(effects.grainy(picture, rng, 0.12), rng, light_ink=0.15, faintest=0.5)
    return StyledCrop(effects.compressed(grey, rng) if ctx.chance(0.2) else grey, view.ink, 0.1)


def old_print(ctx: RenderContext) -> StyledCrop:
    rng = ctx.rng
    typeset = ctx.typesetter({"old": 3, "plain": 1}, rng.uniform(-0.04, 0.03), rng.uniform(0, 0.04))
    weight = rng.uniform(-0.1, 0.7)
    surface = ctx.surface(lambda row: reweighted(typeset(row), weight), across=0.5, down=0.2)
    ctx.add_clutter(surface, {clutter.neighbouring_rows: 0.3})
    view = ctx.view(surface, tilt=0.1, stretch=(0.75, 1.2))
    picture = effects.faded(np.maximum(view.ink, view.clutter), rng, rng.uniform(0, 0.6), rng.uniform(1.5, 5))
    if ctx.chance(0.5):
        picture = effects.thresholded(effects.spread(picture, 0.02 * view.row), rng, rng.uniform(0.1, 0.35))
    else:
        # The other side of the leaf shows through.
        behind = rng.uniform(0, 0.35) * effects.spread(effects.shifted(view.ink[:, ::-1], rng, view.row / 3), 1.2)
        picture = effects.over(behind + effects.mottling(picture.shape, rng, rng.uniform(0, 0.1)), picture)
        picture = effects.softened(effects.unevenly_lit(picture, rng, 0.1), rng, view.row, 0.03)
    if ctx.chance(0.4):
        picture = effects.over(picture, effects.specks(picture.shape, rng))
    grey = effects.to_grey(effects.grainy(picture, rng, 0.06), rng, light_ink=0, faintest=0.55)
    return StyledCrop(grey, view.ink, 0.15)


def receipt(ctx: RenderContext) -> StyledCrop:
    rng = ctx.rng
    surface = ctx.surface(ctx.typesetter({"mono": 3, "plain": 1}, rng.uniform(-0.04, 0.08)), across=0.6, down=0.35)
    ctx.add_clutter(surface, {clutter.neighbouring_rows: 0.3})
    if ctx.chance(0.2):
        clutter.scratches(surface, rng, count=1, thickest=3, level=60)
    view = ctx.view(surface, tilt=0.15, stretch=(0.6, 1.2))
    picture = effects.thresholded(view.ink, rng, 0.25) if ctx.chance(0.5) else view.ink
    # A worn print head leaves pale columns, and the paper's feed pale rows.
    picture = effects.faded(picture, rng, rng.uniform(0.2, 0.7), ctx.height, wide=1.5 / ctx.height)
    picture = effects.faded(picture, rng, rng.uniform(0, 0.5), 1.5, wide=30)
    picture = effects.unevenly_lit(np.maximum(picture, 0.8 * view.clutter), rng, 0.15)
    picture = effects.grainy(effects.softened(picture, rng, view.row, 0.04), rng, 0.1)
    return StyledCrop(effects.to_grey(picture, rng, light_ink=0, faintest=0.3), view.ink, 0.1)


def handwriting(ctx: RenderContext) -> StyledCrop:
    rng = ctx.rng
    typeset = ctx.typesetter(_HANDS, unevenness=rng.uniform(0.02, 0.09))
    typeset = replace(typeset, space=rng.uniform(0.2, 0.6), tracking=rng.triangular(-0.04, 0.08, 0))
    if not any(map(str.islower, ctx.text)) and ctx.chance(0.6):
        # Nobody writes a digit or a capital the same way twice.
        typeset = replace(typeset, fonts=[*typeset.fonts, *(ctx.fonts.pick(ctx.text, _HANDS, rng) for _ in range(2))])
    elif ctx.chance(0.1):
        typeset = replace(typeset, joined=True)
    weight, reach = rng.uniform(-0.7, 0.4), rng.uniform(0.5, 2.2)

    def render_row(row: str) -> Pixels:
        return effects.wobbled(reweighted(typeset(row), weight), rng, reach, reach * 4 + 5)

    surface = ctx.surface(render_row, across=0.5, down=0.5 if ctx.chance(0.3) else 0.15)
    ctx.add_clutter(surface, {clutter.neighbouring_rows: 0.35, clutter.ruling: 0.15})
    view = ctx.view(surface, tilt=0.2, slant=rng.triangular(-0.4, 0.7, 0), stretch=(0.75, 1.6))
    # The pen's pressure varies.
    picture = effects.faded(np.maximum(view.ink, view.clutter), rng, rng.uniform(0, 0.65), rng.uniform(2, 12))
    return scanned_writing(ctx, picture, view)


def scanned_writing(ctx: RenderContext, picture: Canvas, view: SurfaceView) -> StyledCrop:
    """On paper with a grain, through which the other side may show."""
    rng, strength = ctx.rng, float(picture.max())
    texture = effects.hatching if ctx.chance(0.15) else effects.mottling
    picture = effects.over(texture(picture.shape, rng, 0.12 * strength * rng.random()), picture)
    if ctx.chance(0.2):
        picture = picture + rng.uniform(0, 0.25) * effects.spread(view.ink[:, ::-1], 1.2)
    picture = effects.unevenly_lit(effects.softened(picture, rng, view.row, 0.025), rng, 0.08 * strength)
    grey = effects.to_grey(effects.grainy(picture, rng, 0.06 * strength), rng, light_ink=0.02, faintest=0.35)
    return StyledCrop(grey, view.ink, 0.2)


def _photographed(
    ctx: RenderContext, picture: Canvas, view: SurfaceView, *, blur: float, glare: float, light_ink: float
) -> StyledCrop:
    rng = ctx.rng
    if ctx.chance(glare):
        picture = effects.glared(picture, rng)
    if ctx.chance(0.6):
        picture = effects.unevenly_lit(picture, rng, 0.4 * rng.random())
    picture = effects.grainy(effects.softened(picture, rng, view.row, blur), rng, 0.14)
    grey = effects.to_grey(picture, rng, light_ink=light_ink, faintest=0.25)
    return StyledCrop(effects.compressed(grey, rng) if ctx.chance(0.25) else grey, view.ink, 1)


def sign(ctx: RenderContext) -> StyledCrop:
    rng = ctx.rng
    tracking = rng.uniform(0.05, 0.45) if ctx.chance(0.12) else rng.triangular(-0.06, 0.1, 0)
    typeset = ctx.typesetter({"plain": 10, "display": 7, "hand": 1.5, "mono": 0.7, "old": 0.3}, tracking)
    weight = ctx.sometimes(rng.uniform(0.2, 0.9), 0.25)
    down = 0.7 if ctx.chance(0.12) else 0.25
    surface = ctx.surface(
        lambda row: reweighted(typeset(row), weight) if weight else typeset(row), across=0.45, down=down
    )
    ctx.add_clutter(
        surface,
        {clutter.neighbouring_rows: 0.2, clutter.neighbouring_letters: 0.12, clutter.frame: 0.12, clutter.ruling: 0.04},
    )
    slant = ctx.sometimes(rng.uniform(-0.25, 0.35), 0.25)
    view = ctx.view(surface, tilt=0.35 if ctx.chance(0.3) else 0.06, slant=slant, stretch=(0.65, 1.4))
    ground, ink, look = view.clutter, view.ink, rng.random()
    if ctx.chance(0.5):
        texture, strength = (effects.artwork, 0.55) if ctx.chance(0.35) else (effects.mottling, 0.2)
        ground = ground + texture(ink.shape, rng, rng.random() * strength)
    if look < 0.12:
        # A shadow, or a raised edge.
        ground = ground + rng.uniform(-0.9, 0.5) * effects.shifted(ink, rng, 0.1 * view.row)
    elif look < 0.24:
        # A contrasting outline.
        ground = ground - rng.uniform(0.4, 2) * (3 * effects.spread(ink, 0.04 * view.row)).clip(0, 1)
    elif look < 0.28:
        # Hollow letters: only their outline differs from the ground.
        ink = (2.5 * effects.spread(ink, 0.035 * view.row)).clip(0, 1) - rng.uniform(0.7, 1) * ink
    if ctx.chance(0.25):
        ink = effects.faded(ink, rng, 0.55, rng.uniform(2, ctx.height), rng.uniform(1, 4))
    return _photographed(ctx, effects.over(ground, ink), view, blur=0.06, glare=0.12, light_ink=0.45)


def plate(ctx: RenderContext) -> StyledCrop:
    rng = ctx.rng
    typeset = ctx.typesetter({"plain": 5, "mono": 2, "display": 1}, rng.uniform(0, 0.12))
    typeset = replace(typeset, space=rng.uniform(0.3, 0.6))
    weight, has_emblem, is_whole = rng.uniform(0, 0.7), ctx.chance(0.3), ctx.chance(0.5)

    def render_row(row: str) -> Pixels:
        left, space, right = row.partition(" ")
        if not (space and has_emblem and row.isascii()):
            return reweighted(typeset(row), weight)
        first, second = (reweighted(typeset(group), weight) for group in (left, right))
        badge = clutter.emblem(len(first), rng)
        x = first.shape[1] + 3
        return gathered([(first, 0, 0), (badge, x, (len(first) - len(badge)) // 2), (second, x + len(badge) + 3, 0)])

    if is_whole:
        surface = ctx.surface(render_row, across=0.7, down=0.65, least_down=0.3)
        for side in ("above", "below"):
            if ctx.chance(0.8):
                clutter.caption(surface, ctx.small_print(14), rng, side)
    else:
        surface = ctx.surface(render_row, across=0.6, down=0.3)
    ctx.add_clutter(surface, {clutter.frame: 0.7, clutter.fittings: 0.6})
    view = ctx.view(surface, tilt=0.3, slant=rng.triangular(-0.3, 0.3), stretch=(0.5, 0.9) if is_whole else (0.6, 1.2))
    ground = view.clutter * rng.uniform(0.6, 1.2) + effects.mottling(view.ink.shape, rng, 0.1 * rng.random())
    if is_whole and ctx.chance(0.6):
        ground += effects.artwork(ground.shape, rng, rng.uniform(0.1, 0.6))
    if ctx.chance(0.3):
        ground -= rng.uniform(0.2, 0.6) * effects.shifted(view.ink, rng, 0.06 * view.row)
    ink = effects.faded(view.ink, rng, 0.5 * rng.random(), rng.uniform(2, 10))
    return _photographed(ctx, effects.over(ground, ink), view, blur=0.07, glare=0.2, light_ink=0.4)


def _display(ctx: RenderContext, render_row: RenderRow, slant: float) -> StyledCrop:
    rng = ctx.rng
    surface = ctx.surface(render_row, across=2 if ctx.chance(0.4) else 0.5, down=0.45)
    for side, share in (("after", 0.4), ("below", 0.25), ("above", 0.15)):
        if ctx.chance(share):
            clutter.caption(surface, ctx.small_print(4), rng, side)
    ctx.add_clutter(surface, {clutter.frame: 0.5})
    if ctx.chance(0.15):
        clutter.scratches(surface, rng, count=2, thickest=1, level=110)
    view = ctx.view(surface, tilt=0.25, slant=slant, stretch=(0.75, 1.6))
    ground = view.clutter * rng.uniform(-1, 1.8) + effects.mottling(view.ink.shape, rng, 0.15 * rng.random())
    if ctx.chance(0.25):
        # Liquid crystal casts a shadow on its backing.
        ground += rng.uniform(0.1, 0.4) * effects.spread(effects.shifted(view.ink, rng, 0.1 * view.row), 1)
    elif ctx.chance(0.15):
        ground += effects.spread(view.ink, 0.1 * view.row) * rng.uniform(0.3, 1.2)
    ink = effects.faded(view.ink, rng, 0.5 * rng.random(), ctx.height / 2, rng.uniform(1, 4))
    picture = effects.unevenly_lit(ground + ink, rng, 0.9 * rng.random() ** 2)
    return _photographed(ctx, picture, view, blur=0.075, glare=0.45, light_ink=0.25)


def seven_segment(ctx: RenderContext) -> StyledCrop:
    if not SEGMENT_CHARACTERS.issuperset(ctx.text):
        raise UnrenderableError(ctx.text)
    return _display(ctx, SegmentDisplay(ctx.rng), ctx.rng.triangular(-0.15, 0.35, 0.08))


def dot_matrix(ctx: RenderContext) -> StyledCrop:
    rng = ctx.rng
    has_dots = DOT_CHARACTERS.issuperset(ctx.text)
    typeset = None if has_dots else ctx.typesetter({"plain": 1, "mono": 1}, tracking=0.08)
    ghost, radius = ctx.sometimes(rng.uniform(0.03, 0.15), 0.35), rng.uniform(0.36 if has_dots else 0.5, 0.65)
    return _display(ctx, lambda row: dotted(row, radius, ghost, typeset), 0)


def code(ctx: RenderContext) -> StyledCrop:
    rng = ctx.rng
    typeset = ctx.typesetter({"plain": 4, "mono": 1}, rng.uniform(-0.07, 0.08), rng.uniform(0.02, 0.12))
    weight, reach = rng.uniform(0, 0.6), rng.uniform(0.5, 2)
    surface = ctx.surface(
        lambda row: effects.wobbled(reweighted(typeset(row), weight), rng, reach, 16), across=1.2, down=0.5
    )
    clutter.scratches(surface, rng, count=rng.randint(1, 3), thickest=3)
    view = ctx.view(surface, tilt=0.2, slant=rng.triangular(-0.3, 0.3))
    picture = np.maximum(view.ink, view.clutter)
    if ctx.chance(0.3):
        picture = effects.over(picture, effects.specks(picture.shape, rng))
    return _photographed(ctx, picture, view, blur=0.04, glare=0, light_ink=0.15)
