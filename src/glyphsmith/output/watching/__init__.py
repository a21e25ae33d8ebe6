"""What `watch` writes besides its lines: pictures, a video, and messages to a broker."""
