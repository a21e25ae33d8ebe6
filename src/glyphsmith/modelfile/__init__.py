"""The model file's format: what it says about itself, and how it is opened and written."""
