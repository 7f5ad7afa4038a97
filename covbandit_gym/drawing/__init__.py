"""These modules draw a problem's true means, and the frames of a run."""
