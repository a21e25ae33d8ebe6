"""Alphabets, text direction, patterns, n-grams and error rates."""
