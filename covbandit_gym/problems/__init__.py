"""Each module here defines one family of problems, or the functions that one is built from."""
