"""This package is the `covbandit` command."""
