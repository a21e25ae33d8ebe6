"""A run: its folder, its checkpoints, its progress, and publishing its model."""
