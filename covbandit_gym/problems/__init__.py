"""The problem families, one a file."""
