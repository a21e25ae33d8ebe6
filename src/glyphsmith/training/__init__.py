"""Batches, the loop, and what watches over it."""
