"""These scripts measure time and memory."""
