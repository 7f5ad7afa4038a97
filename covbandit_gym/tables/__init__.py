"""From a file or a DataFrame to features in the unit cube and class numbers."""
