"""Labelled data, from a path to a split.

`discovery` tells what a path holds. A module of `formats` parses that into images with `regions`, and `cutting` makes
a sample of each region. `source` runs those steps. `checking` then opens the samples, and `splitting` holds some out.
`whole_images` keeps the images uncut instead, and gives each its boxes.
"""
