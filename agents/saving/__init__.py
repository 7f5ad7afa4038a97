"""Saving and loading agents: the file, the values in it, and migrations from earlier formats."""
