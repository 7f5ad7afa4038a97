"""Bandits on a small network, compiled like the other agents. They do not need torch."""
