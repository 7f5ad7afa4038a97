"""Forests of extremely randomised trees."""
