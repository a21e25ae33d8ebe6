"""Alphabets, text direction, patterns, n-grams, transcripts and error rates."""
