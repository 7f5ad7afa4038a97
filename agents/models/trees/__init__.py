"""These modules grow and evaluate forests of extremely randomised trees."""
