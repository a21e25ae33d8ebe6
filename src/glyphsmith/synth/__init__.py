"""Rendered text."""
