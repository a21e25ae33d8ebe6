"""Styles that only pretraining renders. They are harder than those of `synth`, and slower."""

import math
from dataclasses import replace
from random import Random

import cv2
import numpy as np

from glyphsmith.media.loading import Canvas, Pixels
from glyphsmith.synth import clutter, effects
from glyphsmith.synth.context import RenderContext, StyledCrop, Surface, SurfaceView
from glyphsmith.synth.fonts import EM, Kind
from glyphsmith.synth.ink import gathered, reweighted, scaled, stamp, trimmed
from glyphsmith.synth.styles import scanned_writing
from glyphsmith.synth.typesetting import RenderRow
from pretraining.non_text import icon
from pretraining.pen import Writer


def _wandering(length: int, cell: float, rng: Random) -> Canvas:
    """Of about unit size, changing over `cell` places."""
    coarse = np.array([[rng.gauss(0, 1) for _ in range(int(length / cell) + 2)]], np.float32)
    return np.asarray(cv2.resize(coarse, (length, 1), interpolation=cv2.INTER_CUBIC)[0], dtype=np.float32)


def _scrawled(ink: Pixels, rng: Random) -> Pixels:
    """A font's small letters made flatter beside its tall ones, with an uneven pace, size and slant."""
    height, width = ink.shape
    density = ink.mean(axis=1)
    is_core = density > 0.45 * density.max()
    places = np.cumsum(np.where(is_core, rng.uniform(0.55, 1.1), rng.uniform(0.9, 1.4)))
    middle, haste = float(places[is_core].mean()), rng.uniform(0.3, 1)
    y = np.arange(-8, places[-1] + 8, dtype=np.float32)[:, None] - middle
    pace, size, slant, rise = (haste * _wandering(width + 24, cell, rng) for cell in (18, 25, 30, 70))
    columns = np.arange(-12, width + 12, dtype=np.float32) + 2.5 * pace + 0.09 * slant * y
    rows = np.interp(y * (1 + 0.12 * size) + middle + 2 * rise, places, np.arange(height), -2, height + 2)
    warped = cv2.remap(ink, columns.astype(np.float32), rows.astype(np.float32), cv2.INTER_LINEAR)
    return trimmed(np.asarray(warped, dtype=np.uint8), height * 2 // 3)


def _sloping(ink: Pixels, rng: Random) -> Pixels:
    """The line climbs or sags."""
    height, width = ink.shape
    climb = min(0.07 * width, height) * rng.uniform(-1, 0.5)
    matrix = np.array([[1, 0, 0], [climb / width, 1, max(0, -climb)]])
    return np.asarray(cv2.warpAffine(ink, matrix, (width, height + math.ceil(abs(climb)))), dtype=np.uint8)


def _crowding_lines(surface: Surface, rng: Random, reach: float = 0) -> None:
    """Lines above and below. Their tails and loops `reach` so far into the text's own height."""
    _, top, _, bottom = surface.window
    height, width = surface.text.shape
    above = min(top + height * rng.uniform(0.15, 0.45), surface.top + height * reach - 2) - height
    below = max(bottom - height * rng.uniform(0.15, 0.45), surface.bottom - height * reach + 2)
    for y in (above, below):
        if rng.random() < 0.7:
            stamp(surface.clutter, np.roll(surface.text, rng.randrange(width), axis=1), surface.left, round(y))


def _on_paper(ctx: RenderContext, render_row: RenderRow) -> StyledCrop:
    rng = ctx.rng
    is_sloping = ctx.chance(0.3)
    surface = ctx.surface(
        lambda row: _sloping(render_row(row), rng) if is_sloping else render_row(row),
        across=0.5,
        down=0.4 if ctx.chance(0.3) else 0.1,
    )
    ctx.add_clutter(surface, {clutter.ruling: 0.12})
    if ctx.chance(0.3):
        _crowding_lines(surface, rng, 0.25 if any(map(str.islower, ctx.text)) else 0)
    if ctx.chance(0.08):
        clutter.scratches(surface, rng, count=1, thickest=1, level=rng.randint(60, 200))
    view = ctx.view(surface, tilt=0.1, slant=rng.triangular(-0.35, 1, 0.2), stretch=(0.75, 1.5))
    picture = effects.faded(np.maximum(view.ink, view.clutter), rng, rng.uniform(0, 0.7), rng.uniform(2, 12))
    if ctx.chance(0.2):
        # Wet ink closes the loops.
        picture = effects.thresholded(effects.spread(picture, 0.022 * view.row * rng.random()), rng, 0.2)
    return scanned_writing(ctx, picture, view)


def penned(ctx: RenderContext) -> StyledCrop:
    return _on_paper(ctx, Writer(ctx.rng, ctx.typesetter({"hand": 1})))


def scrawled_font(ctx: RenderContext) -> StyledCrop:
    rng = ctx.rng
    typeset = ctx.typesetter({"hand": 1}, unevenness=rng.uniform(0.02, 0.07))
    typeset = replace(typeset, space=rng.uniform(0.2, 0.7), tracking=rng.triangular(-0.04, 0.06, 0))
    weight = rng.uniform(-0.7, 0.4)
    return _on_paper(ctx, lambda row: effects.wobbled(_scrawled(reweighted(typeset(row), weight), rng), rng, 1, 9))


def counter(ctx: RenderContext) -> StyledCrop:
    """Digits on wheels. The last may have turned by up to two fifths, and shows a part of its neighbour."""
    rng = ctx.rng
    digits = {digit: trimmed(ctx.typesetter({"plain": 4, "mono": 1})(digit)) for digit in "0123456789"}
    height, width = len(digits["8"]), max(ink.shape[1] for ink in digits.values())
    window = round(height * rng.uniform(1.15, 1.6)), round(width * rng.uniform(1.1, 1.7))
    step, divider, level = round(height * rng.uniform(1.2, 1.5)), rng.randint(1, width), rng.randint(0, 255)

    def wheel(digit: str, turn: float) -> Pixels:
        ink = np.zeros(window, np.uint8)
        for place in (-1, 0, 1):
            glyph = digits[str((int(digit) + place) % 10)]
            x, y = (window[1] - glyph.shape[1]) // 2, (window[0] - len(glyph)) // 2 + round((place + turn) * step)
            stamp(ink, glyph, x, y)
        return np.pad(ink, ((0, 0), (0, divider)), constant_values=level)

    def render_row(row: str) -> Pixels:
        turns = [rng.gauss(0, 0.04) for _ in row]
        turns[-1] = rng.uniform(-0.4, 0.4)
        if ctx.chance(0.2):
            turns[rng.randrange(len(row))] = rng.uniform(-0.4, 0.4)
        return np.hstack([wheel(digit, turn) for digit, turn in zip(row, turns, strict=True)])

    surface = ctx.surface(render_row, across=0.5, down=0.3)
    ctx.add_clutter(surface, {clutter.frame: 0.7})
    view = ctx.view(surface, tilt=0.2, slant=rng.triangular(-0.15, 0.15))
    picture = effects.over(view.clutter + effects.mottling(view.ink.shape, rng, 0.2 * rng.random()), view.ink)
    return _in_poor_light(ctx, picture, view.ink, 0.7 * view.row)


def _lettering(ctx: RenderContext) -> RenderRow:
    """Bold, and at times with a large initial."""
    rng = ctx.rng
    kinds: dict[Kind, float] = {"plain": 8, "display": 8, "hand": 2, "old": 0.3}
    typeset = ctx.typesetter(kinds, rng.triangular(-0.08, 0.15, 0), ctx.sometimes(rng.uniform(0, 0.08), 0.2))
    weight, initial = rng.uniform(0, 0.9), 1 + ctx.sometimes(rng.uniform(0.15, 0.6), 0.25)

    def render_row(row: str) -> Pixels:
        if initial == 1 or not (len(row) > 2 and row.isalpha() and row.isupper()):
            return reweighted(typeset(row), weight)
        first, rest = scaled(typeset(row[0]), initial, initial), typeset(row[1:])
        return reweighted(gathered([(first, 0, -len(first)), (rest, first.shape[1] + EM // 24, -len(rest))]), weight)

    return render_row


def shop_sign(ctx: RenderContext) -> StyledCrop:
    """With other words close by."""
    rng = ctx.rng
    surface = ctx.surface(_lettering(ctx), across=0.4, down=0.5 if ctx.chance(0.25) else 0.15)
    ctx.add_clutter(surface, {_crowding_lines: 0.3, clutter.neighbouring_letters: 0.25, clutter.frame: 0.08})
    view = ctx.view(
        surface, tilt=0.5 if ctx.chance(0.4) else 0.1, slant=rng.triangular(-0.4, 0.5, 0), stretch=(0.6, 1.5)
    )
    return _painted(ctx, view)


def sloping_sign(ctx: RenderContext) -> StyledCrop:
    """An upright box round a sloping word, whose corners show the lines above and below."""
    rng = ctx.rng
    ink = _lettering(ctx)(ctx.text)
    height, width = ink.shape
    slope = rng.uniform(-1, 1) * min(0.6, 2.2 * height / width)
    # The letters stay upright on a sign that is seen from the side, and turn with one that is turned.
    shear = np.array([[1, -slope * rng.choice((0, 1, rng.random()))], [slope, 1]])
    corners = np.array([(0, 0), (width, 0), (width, height), (0, height)]) @ shear.T
    matrix, size = np.column_stack([shear, -corners.min(axis=0)]), np.ptp(corners, axis=0).astype(int) + 1

    def sloping(row: Pixels) -> Pixels:
        return np.asarray(cv2.warpAffine(row, matrix, size.tolist()), dtype=np.uint8)

    left, top, right, bottom = (0.3 * rng.random() ** 2 for _ in range(4))
    surface = Surface(sloping(ink), height, (left, top, right, bottom))
    for side in (-1, 1):
        if ctx.chance(0.35):
            y = surface.top + round(side * height * (1 + slope**2) * rng.uniform(1.4, 2))
            stamp(surface.clutter, sloping(np.roll(ink, rng.randrange(width), axis=1)), surface.left, y)
    return _painted(ctx, ctx.view(surface, tilt=0.3, slant=rng.triangular(-0.2, 0.3, 0), stretch=(0.55, 1.2)))


def _painted(ctx: RenderContext, view: SurfaceView) -> StyledCrop:
    """Letters in several tones, or with depth."""
    rng, ink, shape = ctx.rng, view.ink, view.ink.shape
    ground = view.clutter + 0.25 * rng.random() ** 2 * effects.roughness(shape, rng, rng.uniform(1, 4))
    if ctx.chance(0.25):
        ground += effects.artwork(shape, rng, rng.uniform(0.1, 0.7))
    if ctx.chance(0.3):
        side = effects.shifted(effects.spread(ink, 0.03 * view.row), rng, 0.12 * view.row)
        ground += rng.uniform(-1.3, 0.6) * (2 * side).clip(0, 1)
    elif ctx.chance(0.15):
        ground += rng.uniform(-1.5, 1.2) * effects.spread(ink, 0.12 * view.row)
    tone = np.ones(shape, np.float32)
    if ctx.chance(0.3):
        tone += 0.25 * _wandering(shape[1], view.row, rng).clip(-2, 2)
    if ctx.chance(0.3):
        tone += 0.25 * _wandering(shape[0], view.row / 2, rng).clip(-1.5, 2)[:, None]
    if ctx.chance(0.15):
        tone += 0.2 * effects.roughness(shape, rng, 1.5)
    return _in_poor_light(ctx, ground + ink * (tone - ground), ink, view.row)


def thermal(ctx: RenderContext) -> StyledCrop:
    """A till's print: few dots to a character, narrow or of double width, and photographed."""
    rng = ctx.rng
    typeset = ctx.typesetter({"mono": 5, "plain": 1}, rng.uniform(-0.03, 0.1))
    typeset = replace(typeset, space=rng.uniform(0.5, 0.9))
    across, down, level = rng.uniform(0.4, 0.7), rng.uniform(0.4, 0.8), rng.uniform(0.3, 0.55)

    def render_row(row: str) -> Pixels:
        ink = typeset(row)
        coarse = scaled(ink, across, down)
        dots = np.where(coarse > level * coarse.max(), 255, 0).astype(np.uint8)
        return np.asarray(cv2.resize(dots, ink.shape[::-1], interpolation=cv2.INTER_NEAREST), np.uint8)

    surface = ctx.surface(render_row, across=0.5, down=0.3)
    ctx.add_clutter(surface, {clutter.neighbouring_rows: 0.35})
    stretch = (1.1, 1.8) if ctx.chance(0.1) else (0.5, 1)
    view = ctx.view(surface, tilt=0.2, slant=rng.triangular(-0.2, 0.2), stretch=stretch)
    picture = effects.faded(np.maximum(view.ink, view.clutter), rng, rng.uniform(0, 0.6), ctx.height, 1.5 / ctx.height)
    picture += effects.mottling(picture.shape, rng, 0.08 * rng.random())
    return _in_poor_light(ctx, picture, view.ink, view.row, light_ink=0.03)


def on_screen(ctx: RenderContext) -> StyledCrop:
    """A few pixels high, and at times behind an icon."""
    rng = ctx.rng
    typeset = ctx.typesetter({"plain": 6, "mono": 1})

    def render_row(row: str) -> Pixels:
        ink = typeset(row)
        if not ctx.chance(0.2):
            return ink
        picture = icon(rng, round(EM * rng.uniform(0.7, 1.1)))
        gap = round(EM * rng.uniform(0.25, 0.6))
        x = -picture.shape[1] - gap if ctx.chance(0.8) else ink.shape[1] + gap
        return gathered([(ink, 0, 0), (picture, x, (len(ink) - len(picture)) // 2)])

    surface = ctx.surface(render_row, across=0.6, down=0.4)
    ctx.add_clutter(surface, {clutter.frame: 0.15, clutter.ruling: 0.08, clutter.neighbouring_rows: 0.15})
    view = replace(ctx, height=min(ctx.height, rng.randint(13, 26))).view(surface, tilt=0, stretch=(0.9, 1.1))
    grey = effects.to_grey(np.maximum(view.ink, view.clutter), rng, light_ink=0.35, faintest=0.35)
    return StyledCrop(effects.compressed(grey, rng, (50, 95)) if ctx.chance(0.25) else grey, view.ink, 0.5)


def cell_walls(surface: Surface, rng: Random) -> None:
    """A table's upright rules, which are no 1 and no bar."""
    left, _, right, _ = surface.window
    for x in (rng.uniform(left - 1, surface.left - 3), rng.uniform(surface.right + 3, right + 1)):
        if rng.random() < 0.6:
            ends = (round(x), 0), (round(x), len(surface.ink))
            cv2.line(surface.clutter, *ends, (rng.randint(120, 255),), rng.randint(1, 3))


def lines_beside(surface: Surface, rng: Random) -> None:
    """The first letters of the small lines that stand beside a drop capital."""
    pitch, left = surface.row / rng.uniform(2, 4), surface.right + rng.randint(1, 1 + surface.row // 8)
    small = scaled(surface.text, scale := 0.65 * pitch / len(surface.text), scale)
    for top in np.arange(surface.top, surface.bottom, pitch):
        stamp(surface.clutter, np.tile(small[:: rng.choice((1, -1))], 4), left, round(top))


def _in_poor_light(ctx: RenderContext, picture: Canvas, ink: Canvas, row: float, light_ink: float = 0.5) -> StyledCrop:
    rng = ctx.rng
    if ctx.chance(0.2):
        picture = effects.glared(picture, rng)
    picture = effects.softened(effects.unevenly_lit(picture, rng, 0.4 * rng.random() ** 2), rng, row, 0.06)
    grey = effects.to_grey(effects.grainy(picture, rng, 0.1), rng, light_ink=light_ink, faintest=0.2)
    return StyledCrop(grey, ink, 1)
