"""Running agents against each other, and showing what came out."""
