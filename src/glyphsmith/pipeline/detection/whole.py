"""The constants by which the standalone graph judges a detection."""

# What counts for reading a text the way up that the detector gives, if it is sure of that.
FOR_UPRIGHT = 1.5
# A reading that is less sure is tried again, cut with so many more text heights along and across.
SURE, OTHER_CUTS = 0.9, ((0.1, 0.12), (-0.05, -0.05))
# The log-odds of a character in a text that is read as usual, and how far a reading can sway the detector's score.
USUAL_CHARACTER, MOST_AGAINST, MOST_FOR = 3.0, -3.0, 1.5
FOR_NOTHING = MOST_AGAINST - FOR_UPRIGHT
# Beside the widest of the training crops.
WIDEST_CHARACTER = 1.5
