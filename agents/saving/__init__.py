"""This package saves and loads agents, and migrates files of earlier formats."""
