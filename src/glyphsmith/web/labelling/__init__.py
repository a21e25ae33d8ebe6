"""Labelling a folder of crops with a model's help: its files, the order of work, and retraining."""
