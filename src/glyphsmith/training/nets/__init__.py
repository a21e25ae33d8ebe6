"""Encoders, heads, and the bases that training starts from."""
