"""From the regions of a video's frames to one event for each text that passed."""
