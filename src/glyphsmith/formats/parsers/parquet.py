from glyphsmith.formats.parsers.tables import require_pyarrow as require_pyarrow
