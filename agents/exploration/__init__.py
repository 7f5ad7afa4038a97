"""Ways to explore that several agents share."""
