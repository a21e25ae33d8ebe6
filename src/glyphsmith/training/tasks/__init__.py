"""What the loop can learn. A task gives it batches, a loss and a validation."""
