"""Predictions, their scores, advice from them, and fitting a model's confidence to them."""
