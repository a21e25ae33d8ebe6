"""The command line: one short module per command, each a thin layer over the Python functions."""
