"""Training the built-in models on rendered text. The manual's card for each has the command."""
