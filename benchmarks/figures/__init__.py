"""These scripts draw pictures for the docs."""
