"""Bandits that leave the regression to another library."""
