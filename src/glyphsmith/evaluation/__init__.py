"""Predictions, their scores, and fitting a model's confidence to them."""
