"""Several agents share these ways to explore."""
