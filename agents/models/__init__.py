"""Regressors and transforms. They estimate rewards, and know nothing of exploring."""
