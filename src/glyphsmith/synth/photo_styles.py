"""Text as a camera meets it: signs, plates, displays and distorted codes."""

from dataclasses import replace

import numpy as np

from glyphsmith.media.loading import Pixels
from glyphsmith.media.text_changes import Canvas
from glyphsmith.synth import clutter, finishes
from glyphsmith.synth.displays import DOT_CHARACTERS, SEGMENT_CHARACTERS, DotMatrix, SegmentDisplay
from glyphsmith.synth.font_case import UndrawableError
from glyphsmith.synth.ink import gathered, reweighted, wobbled
from glyphsmith.synth.job import Job, Picture
from glyphsmith.synth.layouts import Pen
from glyphsmith.synth.sheet import View


def _photographed(job: Job, picture: Canvas, view: View, *, blur: float, glare: float, light_ink: float) -> Picture:
    rng = job.rng
    if job.chance(glare):
        picture = finishes.glared(picture, rng)
    if job.chance(0.6):
        picture = finishes.unevenly_lit(picture, rng, 0.4 * rng.random())
    picture = finishes.grainy(finishes.softened(picture, rng, view.row, blur), rng, 0.14)
    grey = finishes.develop(picture, rng, light_ink=light_ink, faintest=0.25)
    return Picture(finishes.compressed(grey, rng) if job.chance(0.25) else grey, view.ink, 1)


def sign(job: Job) -> Picture:
    rng = job.rng
    tracking = rng.uniform(0.05, 0.45) if job.chance(0.12) else rng.triangular(-0.06, 0.1, 0)
    typeset = job.typesetter({"plain": 10, "display": 7, "hand": 1.5, "mono": 0.7, "old": 0.3}, tracking)
    weight = rng.uniform(0.2, 0.9) * job.chance(0.25)
    sheet = job.sheet(
        lambda row: reweighted(typeset(row), weight) if weight else typeset(row),
        across=0.45,
        down=0.7 if job.chance(0.12) else 0.25,
    )
    for add, share in (
        (clutter.neighbouring_rows, 0.2),
        (clutter.neighbouring_letters, 0.12),
        (clutter.frame, 0.12),
        (clutter.ruling, 0.04),
    ):
        if job.chance(share):
            add(sheet, rng)
    slant = rng.uniform(-0.25, 0.35) * job.chance(0.25)
    view = job.view(sheet, tilt=0.35 if job.chance(0.3) else 0.06, slant=slant, stretch=(0.65, 1.4))
    ground, ink, look = view.clutter, view.ink, rng.random()
    if job.chance(0.5):
        texture = finishes.artwork if job.chance(0.35) else finishes.mottling
        ground = ground + texture(ink.shape, rng, rng.random() * (0.55 if texture is finishes.artwork else 0.2))
    if look < 0.12:
        ground = ground + rng.uniform(-0.9, 0.5) * finishes.shifted(ink, rng, 0.1 * view.row)
    elif look < 0.24:
        ground = ground - rng.uniform(0.4, 2) * (3 * finishes.spread(ink, 0.04 * view.row)).clip(0, 1)
    elif look < 0.28:
        # Hollow letters: only their outline differs from the ground.
        ink = (2.5 * finishes.spread(ink, 0.035 * view.row)).clip(0, 1) - rng.uniform(0.7, 1) * ink
    if job.chance(0.25):
        ink = finishes.faded(ink, rng, 0.55, rng.uniform(2, job.height), rng.uniform(1, 4))
    return _photographed(job, finishes.over(ground, ink), view, blur=0.06, glare=0.12, light_ink=0.45)


def plate(job: Job) -> Picture:
    rng = job.rng
    typeset = job.typesetter({"plain": 5, "mono": 2, "display": 1}, rng.uniform(0, 0.12))
    typeset = replace(typeset, space=rng.uniform(0.3, 0.6))
    weight, has_emblem, is_whole = rng.uniform(0, 0.7), job.chance(0.3), job.chance(0.5)

    def pen(row: str) -> Pixels:
        left, space, right = row.partition(" ")
        if not (space and has_emblem and row.isascii()):
            return reweighted(typeset(row), weight)
        first, second = (reweighted(typeset(group), weight) for group in (left, right))
        badge = clutter.emblem(len(first), rng)
        x = first.shape[1] + 3
        return gathered([(first, 0, 0), (badge, x, (len(first) - len(badge)) // 2), (second, x + len(badge) + 3, 0)])

    sheet = job.sheet(pen, 0.7, 0.65, least_down=0.3) if is_whole else job.sheet(pen, 0.6, 0.3)
    for side in ("above", "below") if is_whole else ():
        if job.chance(0.8):
            clutter.caption(sheet, job.small_print(14), rng, side)
    if job.chance(0.7):
        clutter.frame(sheet, rng)
    if job.chance(0.6):
        clutter.fittings(sheet, rng)
    view = job.view(sheet, tilt=0.3, slant=rng.triangular(-0.3, 0.3), stretch=(0.5, 0.9) if is_whole else (0.6, 1.2))
    ground = view.clutter * rng.uniform(0.6, 1.2) + finishes.mottling(view.ink.shape, rng, 0.1 * rng.random())
    if is_whole and job.chance(0.6):
        ground += finishes.artwork(ground.shape, rng, rng.uniform(0.1, 0.6))
    if job.chance(0.3):
        ground -= rng.uniform(0.2, 0.6) * finishes.shifted(view.ink, rng, 0.06 * view.row)
    ink = finishes.faded(view.ink, rng, 0.5 * rng.random(), rng.uniform(2, 10))
    return _photographed(job, finishes.over(ground, ink), view, blur=0.07, glare=0.2, light_ink=0.4)


def _display(job: Job, pen: Pen, slant: float) -> Picture:
    rng = job.rng
    sheet = job.sheet(pen, across=2 if job.chance(0.4) else 0.5, down=0.45)
    for side, share in (("after", 0.4), ("below", 0.25), ("above", 0.15)):
        if job.chance(share):
            clutter.caption(sheet, job.small_print(4), rng, side)
    if job.chance(0.5):
        clutter.frame(sheet, rng)
    if job.chance(0.15):
        clutter.scratches(sheet, rng, count=2, thickest=1, level=110)
    view = job.view(sheet, tilt=0.25, slant=slant, stretch=(0.75, 1.6))
    ground = view.clutter * rng.uniform(-1, 1.8) + finishes.mottling(view.ink.shape, rng, 0.15 * rng.random())
    if job.chance(0.25):
        # Liquid crystal casts a shadow on its backing.
        ground += rng.uniform(0.1, 0.4) * finishes.spread(finishes.shifted(view.ink, rng, 0.1 * view.row), 1)
    elif job.chance(0.15):
        ground += finishes.spread(view.ink, 0.1 * view.row) * rng.uniform(0.3, 1.2)
    ink = finishes.faded(view.ink, rng, 0.5 * rng.random(), job.height / 2, rng.uniform(1, 4))
    picture = finishes.unevenly_lit(ground + ink, rng, 0.9 * rng.random() ** 2)
    return _photographed(job, picture, view, blur=0.075, glare=0.45, light_ink=0.25)


def seven_segment(job: Job) -> Picture:
    if not SEGMENT_CHARACTERS.issuperset(job.text):
        raise UndrawableError(job.text)
    return _display(job, SegmentDisplay(job.rng), job.rng.triangular(-0.15, 0.35, 0.08))


def dot_matrix(job: Job) -> Picture:
    rng = job.rng
    is_drawn = DOT_CHARACTERS.issuperset(job.text)
    typeset = None if is_drawn else job.typesetter({"plain": 1, "mono": 1}, tracking=0.08)
    ghost = rng.uniform(0.03, 0.15) * job.chance(0.35)
    return _display(job, DotMatrix(rng.uniform(0.36 if is_drawn else 0.5, 0.65), ghost, typeset), 0)


def code(job: Job) -> Picture:
    rng = job.rng
    typeset = job.typesetter({"plain": 4, "mono": 1}, rng.uniform(-0.07, 0.08), rng.uniform(0.02, 0.12))
    weight, reach = rng.uniform(0, 0.6), rng.uniform(0.5, 2)
    sheet = job.sheet(lambda row: wobbled(reweighted(typeset(row), weight), rng, reach, 16), across=1.2, down=0.5)
    clutter.scratches(sheet, rng, count=rng.randint(1, 3), thickest=3)
    view = job.view(sheet, tilt=0.2, slant=rng.triangular(-0.3, 0.3))
    picture = np.maximum(view.ink, view.clutter)
    if job.chance(0.3):
        picture = finishes.over(picture, finishes.specks(picture.shape, rng))
    return _photographed(job, picture, view, blur=0.04, glare=0, light_ink=0.15)
