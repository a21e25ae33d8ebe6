"""Pages and their regions: the one type for labels and for readings."""
