"""These scripts measure regret."""
