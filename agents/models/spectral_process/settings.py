"""These are the spectral process's tuned constants. docs/auto.md says what they were tuned on."""

from typing import NamedTuple


class SpectralSettings(NamedTuple):
    """The settings give the priors of the spectrum and the noise, and the size of the basis."""

    # The prior standard deviations of the corrections to the log spectrum.
    level: float = 1.05
    slope: float = 0.65
    bends: float = 0.5
    interaction: float = 1.15
    relevance: float = 1.0
    roughness: float = 0.65
    term: float = 0.75
    own_level: float = 1.15
    own_slope: float = 0.4

    # The component that the arms share.
    shared: float = -1.9  # its default log variance, minus an arm's
    sharing: float = 0.9  # the prior mean of the loadings' sum
    loading_precision: float = 2.4

    # The number of terms.
    most_terms: int = 400
    few_axes: int = 12
    most_wide_terms: int = 256  # with more than `few_axes`
    terms: float = 3.0  # times t^0.3 and up to √3 for the axes: the fewest terms
    worth: float = 0.15  # the least prior variance of a term, over that of its estimate

    # The noise.
    pooled_pulls: float = 30.0  # an arm's noise is the pooled one until it has about this many
    quiet_pulls: float = 200.0  # the same, for an arm that seems less noisy
    skew_allowance: float = 0.5  # extra copies of the greatest reward, in each arm's noise
    long_tail: float = 4.0  # an arm is skewed if its greatest reward is this times its mean
    skew_power: float = 3.0  # its noise then grows like this power of the best mean over its own
    enough_payouts: float = 40.0  # halve that power


SETTINGS = SpectralSettings()
