"""Training the embedded base, `mini`, on rendered text. docs/mini.md has the command."""
