"""The spectral process is a Gaussian process on products of polynomials, with a learnt spectrum."""
