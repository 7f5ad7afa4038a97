"""Decisions on raw rows, with no env."""
