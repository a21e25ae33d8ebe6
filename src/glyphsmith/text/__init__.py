"""Alphabets, text direction and error rates."""
