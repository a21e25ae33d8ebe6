"""Moved."""

from glyphsmith.formats.image_paths import ImageFile as ImageFile
from glyphsmith.formats.image_paths import PathRule as PathRule
from glyphsmith.formats.image_paths import existing as existing
from glyphsmith.formats.image_paths import path_rule_for as path_rule_for
