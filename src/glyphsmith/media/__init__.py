"""Images, PDFs and videos: finding, decoding, cutting and preprocessing them."""
