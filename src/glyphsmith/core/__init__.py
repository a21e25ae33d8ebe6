"""What every other package builds on: errors, files, settings and progress."""
