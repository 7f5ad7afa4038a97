"""These regressors and transforms estimate rewards, and know nothing of exploring."""
