"""The tuned constants of `auto`. docs/auto.md says on what."""

from typing import NamedTuple


class Tuning(NamedTuple):
    # When to fit: after the pulls in memory have grown by these factors.
    refit: float = 1.04  # while the waves lead, which learn only at a fit
    lazy_refit: float = 1.09
    burst: float = 1.2  # or after one arm's have, by this
    least_burst: int = 16
    rebuild: float = 1.6  # scales, terms and trees
    idle_pace: int = 3  # the waves wait this much longer while they have little weight,
    wide_pace: int = 3  # with many axes,
    slower_from: int = 700  # and past so many pulls:
    helped_pace: int = 2  # while the learners fill in,
    large_basis_pace: int = 1  # and this is added with more than the next number of terms
    large_basis: int = 160
    warm_up: float = 0.1  # times √(horizon · arms): the random pulls before the first fit
    pulls_an_axis: int = 2  # with many axes, the waves wait for these too

    # The waves' optimism; docs/auto.md has the formula.
    future: float = 1.24
    caution: float = 0.9  # times the insurance and the neglect, at first
    caution_decay: float = 4000.0  # past this many pulls, that falls like their square root
    optimism: float = 0.75
    insurance: float = 0.25
    ratio_weight: float = 0.36
    greedy_factor: float = 1.12
    ratio_power: float = 0.3
    most_log_ratio: float = 3.5
    arms_power: float = 0.7
    ample_rounds: float = 1500.0  # for each arm; with fewer there is less insurance

    # The waves' scouts.
    uncertain_share: float = 0.028  # of the covariates
    known_pulls: float = 18.0  # a place known as well as this many pulls would tell is left alone
    sampling_rate: float = (
        100.0  # over the round plus the next: the chance of scouting such a place
    )
    sampling_delay: float = 500.0
    cusum_slack: float = 0.7  # in standard deviations of the noise, like the next two
    cusum_threshold: float = 0.3
    most_cusum: float = 3.0

    # The tabular models: forests, neighbours and the network.
    noise_range: tuple[float, float] = 0.15, 100.0  # of noise over signal
    steps: int = 8
    lazy_steps: int = 12
    catch_up_rows: int = 50  # a new network takes those steps again for each so many pulls
    most_catch_up: int = 10
    local_bonus: float = 0.25
    local_decay: float = 10_000.0  # past this many pulls, that falls like their square root
    miss_bonus: float = 1.2  # added to that, times the chance that the best arm misses
    count_bonus: float = 1.5
    multiclass_discount: float = (
        0.8  # the share of those bonuses dropped where one of two arms pays
    )

    # The mixture.
    few_axes: int = 12  # up to here the waves start in the lead
    leading: float = 0.9
    trailing: float = 0.2
    resumed_weight: float = 0.02  # the prior weight of a side that wakes
    discount: float = 0.94  # of the record, at each fit
    prior_strength: float = 3.0  # of the prior weights, in rounds' worth of squared error
    process_prior_strength: float = 20.0
    pause_process_below: float = 0.15
    pause_tabular_below: float = 0.25
    pause: float = 4.0  # a sleeper wakes when the pulls have grown by this factor
    trusted: float = 0.3  # of the weight, above which the waves' own bonus begins to count
    trust_ramp: float = 0.25  # with this much more, it alone counts
    sharp: float = 0.33  # noise over signal, below which hits and misses are left to the learners
    exact: float = 0.0825  # and below which the learners never sleep
    review_after: int = 300  # pulls, or the next share of the memory, before a side is judged
    review_share: float = 0.1

    # Abrupt changes.
    z_threshold: float = 5.0  # standard errors, for a fall in the rewards
    z_growth: float = 3.0  # in its square, for each e-fold of the memory past the next
    z_growth_from: float = 3000.0
    rise: float = 1.5  # times that, for a rise
    jump: float = 1.2  # the same test, of the change from the earlier surprises, is this much laxer
    shortest_span: int = 24
    look_back: int = 4  # each span is set against this many of its length before it
    least_tested: int = 8  # pulls of an arm, in the span and before it
    least_known: int = 100  # and in the memory before it
    unknowns: int = 4  # an estimate from n pulls errs like this many means of n rewards
    least_shift: float = 0.08  # of the rewards' spread, like the next
    least_sd: float = 0.2
    batch_allowance: float = (
        1.5  # surprises put down to the order of feedback, for each pull in a lump
    )
    change_future: float = 4.0  # memories that are worth exploring for
    rewarming: float = 1.5  # random pulls after a change, over those at the start

    # Trends.
    trend_weight: float = 0.5  # that the waves need, for one to be looked for
    trend_interval: float = 0.1  # of the memory, between looks
    trend_terms: int = 16
    least_trend_rows: int = 150
    least_trend_pulls: int = 50  # of an arm
    trend_evidence: float = 6.0  # a log Bayes factor
    trend_confirmed: float = 3.0  # the same, for a difference between early and late pulls
    trend_again: float = 2.0  # the same, while a trend is being followed
    lag: float = 30.0  # the lag looked for: its variance over the noise's, times an arm's pulls
    trend_future: float = 0.1  # memories that are worth exploring for, under a trend
    kept: float = 0.6  # of the memory, after a trend is found
    least_window: int = 200
    overrun: float = 1.15  # of the limit on the memory, before it is cut back
    regrowth: float = 5.0  # memories, over which the limit on the memory grows e-fold
    most_regrowth: float = 2.0  # e-folds, after which the limit is lifted


TUNED = Tuning()
