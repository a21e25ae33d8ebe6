"""HTML reports. They only show what was measured elsewhere."""
