"""From the lines of a page to its layout: blocks, baselines and words."""
