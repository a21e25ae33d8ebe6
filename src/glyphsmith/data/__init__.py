"""Labelled data, from what a caller gives to a split.

`formats` parses each of the `sources` into pages as their label files have them. `crops` cuts those up, or
`whole_images` gives each image its boxes, and either is a `dataset` of pages. `splitting` holds some of them out.
"""
