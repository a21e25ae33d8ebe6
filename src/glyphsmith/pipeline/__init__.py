"""From images to pages that have been read, by stages. Nothing here needs torch."""
