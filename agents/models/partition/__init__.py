"""These random trees partition the cube, with a hierarchical Gaussian prior down each tree."""
