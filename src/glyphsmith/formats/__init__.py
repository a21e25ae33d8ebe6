"""The files that hold pages: `parsers/` reads labels from them, and `writers/` writes readings to them."""

# Glyphsmith's own label files, for crops and for whole images.
LABELS_FILE, WHOLE_LABELS_FILE = "labels.tsv", "labels.jsonl"
