"""The files that hold pages: `parsers/` reads labels from them, and `writers/` writes readings to them."""
