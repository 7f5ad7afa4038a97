"""`adaptive-partition`, and its trees with a Gaussian prior down each."""
