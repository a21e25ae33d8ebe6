"""Text on paper: print, old print, receipts and handwriting."""

from dataclasses import replace

import numpy as np

from glyphsmith.media.loading import Pixels
from glyphsmith.synth import clutter, finishes
from glyphsmith.synth.fonts import Kind
from glyphsmith.synth.ink import reweighted, wobbled
from glyphsmith.synth.job import Job, Picture

_HANDS: dict[Kind, float] = {"hand": 1}


def clean_print(job: Job) -> Picture:
    rng = job.rng
    pen = job.typesetter({"plain": 8, "mono": 1, "display": 1}, rng.triangular(-0.05, 0.1, 0))
    sheet = job.sheet(pen, across=0.6, down=0.7 if job.chance(0.2) else 0.25)
    if job.chance(0.2):
        clutter.neighbouring_rows(sheet, rng)
    if job.chance(0.08):
        clutter.ruling(sheet, rng)
    view = job.view(sheet, tilt=0.1, slant=rng.uniform(0, 0.25) * job.chance(0.1))
    picture = finishes.softened(np.maximum(view.ink, view.clutter), rng, view.row, 0.045)
    if job.chance(0.15):
        picture = finishes.thresholded(picture, rng, 0.1)
    if job.chance(0.4):
        picture = finishes.unevenly_lit(picture, rng, 0.15)
    grey = finishes.develop(finishes.grainy(picture, rng, 0.12), rng, light_ink=0.15, faintest=0.5)
    return Picture(finishes.compressed(grey, rng) if job.chance(0.2) else grey, view.ink, 0.1)


def old_print(job: Job) -> Picture:
    rng = job.rng
    typeset = job.typesetter({"old": 3, "plain": 1}, rng.uniform(-0.04, 0.03), rng.uniform(0, 0.04))
    weight = rng.uniform(-0.1, 0.7)
    sheet = job.sheet(lambda row: reweighted(typeset(row), weight), across=0.5, down=0.2)
    if job.chance(0.3):
        clutter.neighbouring_rows(sheet, rng)
    view = job.view(sheet, tilt=0.1, stretch=(0.75, 1.2))
    picture = finishes.faded(np.maximum(view.ink, view.clutter), rng, rng.uniform(0, 0.6), rng.uniform(1.5, 5))
    if job.chance(0.5):
        picture = finishes.thresholded(finishes.spread(picture, 0.02 * view.row), rng, rng.uniform(0.1, 0.35))
    else:
        # The other side of the leaf shows through.
        behind = rng.uniform(0, 0.35) * finishes.spread(finishes.shifted(view.ink[:, ::-1], rng, view.row / 3), 1.2)
        picture = finishes.over(behind + finishes.mottling(picture.shape, rng, rng.uniform(0, 0.1)), picture)
        picture = finishes.softened(finishes.unevenly_lit(picture, rng, 0.1), rng, view.row, 0.03)
    if job.chance(0.4):
        picture = finishes.over(picture, finishes.specks(picture.shape, rng))
    grey = finishes.develop(finishes.grainy(picture, rng, 0.06), rng, light_ink=0, faintest=0.55)
    return Picture(grey, view.ink, 0.15)


def receipt(job: Job) -> Picture:
    rng = job.rng
    sheet = job.sheet(job.typesetter({"mono": 3, "plain": 1}, rng.uniform(-0.04, 0.08)), across=0.6, down=0.35)
    if job.chance(0.3):
        clutter.neighbouring_rows(sheet, rng)
    if job.chance(0.2):
        clutter.scratches(sheet, rng, count=1, thickest=3, level=60)
    view = job.view(sheet, tilt=0.15, stretch=(0.6, 1.2))
    picture = finishes.thresholded(view.ink, rng, 0.25) if job.chance(0.5) else view.ink
    # A worn print head leaves pale columns, and the paper's feed pale rows.
    picture = finishes.faded(picture, rng, rng.uniform(0.2, 0.7), job.height, wide=1.5 / job.height)
    picture = finishes.faded(picture, rng, rng.uniform(0, 0.5), 1.5, wide=30)
    picture = finishes.unevenly_lit(np.maximum(picture, 0.8 * view.clutter), rng, 0.15)
    picture = finishes.grainy(finishes.softened(picture, rng, view.row, 0.04), rng, 0.1)
    return Picture(finishes.develop(picture, rng, light_ink=0, faintest=0.3), view.ink, 0.1)


def handwriting(job: Job) -> Picture:
    rng = job.rng
    typeset = job.typesetter(_HANDS, unevenness=rng.uniform(0.02, 0.09))
    typeset = replace(typeset, space=rng.uniform(0.2, 0.6), tracking=rng.triangular(-0.04, 0.08, 0))
    if not any(map(str.islower, job.text)) and job.chance(0.6):
        # Nobody writes a digit or a capital the same way twice.
        typeset = replace(typeset, fonts=[*typeset.fonts, *(job.fonts.pick(job.text, _HANDS, rng) for _ in range(2))])
    elif job.chance(0.1):
        typeset = replace(typeset, joined=True)
    weight, reach = rng.uniform(-0.7, 0.4), rng.uniform(0.5, 2.2)

    def pen(row: str) -> Pixels:
        return wobbled(reweighted(typeset(row), weight), rng, reach, reach * 4 + 5)

    sheet = job.sheet(pen, across=0.5, down=0.5 if job.chance(0.3) else 0.15)
    if job.chance(0.35):
        clutter.neighbouring_rows(sheet, rng)
    if job.chance(0.15):
        clutter.ruling(sheet, rng)
    view = job.view(sheet, tilt=0.2, slant=rng.triangular(-0.4, 0.7, 0), stretch=(0.75, 1.6))
    # The pen's pressure varies.
    picture = finishes.faded(np.maximum(view.ink, view.clutter), rng, rng.uniform(0, 0.65), rng.uniform(2, 12))
    strength = float(picture.max())
    texture = finishes.hatching if job.chance(0.15) else finishes.mottling
    picture = finishes.over(texture(picture.shape, rng, 0.12 * strength * rng.random()), picture)
    if job.chance(0.2):
        picture = picture + rng.uniform(0, 0.25) * finishes.spread(view.ink[:, ::-1], 1.2)
    picture = finishes.unevenly_lit(finishes.softened(picture, rng, view.row, 0.025), rng, 0.08 * strength)
    grey = finishes.develop(finishes.grainy(picture, rng, 0.06 * strength), rng, light_ink=0.02, faintest=0.35)
    return Picture(grey, view.ink, 0.2)
