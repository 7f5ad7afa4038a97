"""The model behind `adaptive-partition`: trees with a Gaussian prior down each."""
