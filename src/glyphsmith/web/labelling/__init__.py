"""Labelling a folder of crops or whole images with a model's help: its files, the order of work, and retraining."""
