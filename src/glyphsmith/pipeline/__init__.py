"""Reading crops with an exported model. Nothing here needs torch."""
