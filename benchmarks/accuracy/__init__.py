"""These scripts measure the error and the coverage of estimates."""
