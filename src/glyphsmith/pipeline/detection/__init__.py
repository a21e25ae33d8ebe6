"""Finding the texts in a whole image, and reading them."""
