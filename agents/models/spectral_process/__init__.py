"""The spectral process is a Gaussian process on products of polynomials, with a learnt spectrum.

docs/auto.md says what the constants in these modules were tuned on.
"""
