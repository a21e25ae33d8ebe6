"""All that needs torch: networks, the training loop, its tasks, export and run folders."""
