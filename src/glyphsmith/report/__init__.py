"""HTML pages and advice. They only render what was measured elsewhere."""
