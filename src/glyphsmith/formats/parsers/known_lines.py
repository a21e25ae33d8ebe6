from glyphsmith.formats.parsers.page_xml import SegmentationFile as SegmentationFile
