"""These are the built-in agents, with one decision rule in each file."""
