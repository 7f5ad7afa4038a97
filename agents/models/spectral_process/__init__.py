"""The waves: a Gaussian process on products of polynomials, whose spectrum is learnt."""
