"""The names that stand for a model or a base, and for no path."""

MINI, TINY = "mini", "tiny"
PPOCR, RESNET18 = "ppocr-v6-small", "resnet18"
FROM_NOTHING = "none"
