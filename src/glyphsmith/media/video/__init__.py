"""Frames from video files, cameras and streams, through PyAV."""
