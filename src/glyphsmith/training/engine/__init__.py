"""The training loop and what it needs. It takes a task, and knows nothing of images or text."""
