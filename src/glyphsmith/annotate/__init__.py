"""Labels that a model gives: boxes for texts that have none, pseudo-labels, and the labelling page's proposals."""
