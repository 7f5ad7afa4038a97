"""The model behind `auto`: a basis, a prior over its coefficients, and their posterior."""
