"""The tuned constants of the spectral process."""

from typing import NamedTuple


class SpectralSettings(NamedTuple):
    # The waves' spectrum: prior standard deviations of the corrections to its logarithm.
    level: float = 1.05
    slope: float = 0.65
    bends: float = 0.5
    interaction: float = 1.15
    relevance: float = 1.0
    roughness: float = 0.65
    term: float = 0.75
    own_level: float = 1.15
    own_slope: float = 0.4
    shared: float = -1.9  # the shared component's default, against an arm's
    most_terms: int = 400
    few_axes: int = 12
    most_wide_terms: int = 256  # with more than `few_axes`
    terms: float = 3.0  # times t^0.3 and up to √3 for the axes: the fewest terms
    worth: float = 0.15  # the prior variance that earns a term its place, over the data's
    sharing: float = 0.9  # the prior of the loadings' sum
    loading_precision: float = 2.4

    # The waves' noise.
    pooled_pulls: float = 30.0  # an arm's noise is the pooled one until it has about this many
    quiet_pulls: float = 200.0  # the same, for an arm that seems quieter
    skew_allowance: float = 0.5  # extra copies of the greatest reward, in each arm's noise
    long_tail: float = 4.0  # an arm's greatest reward over its mean
    skew_power: float = (
        3.0  # such an arm's noise grows like this power of the best mean over its own
    )
    enough_payouts: float = 40.0  # to halve that power


SETTINGS = SpectralSettings()
