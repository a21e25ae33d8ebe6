"""Rendered text. Start at `renderer`: it picks a text and a style, which sets it in a font and adds effects."""
