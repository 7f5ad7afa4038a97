"""These are the tuned constants of `auto`'s rule. docs/auto.md says what they were tuned on."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """The constants are in a named tuple so that kernels can read them."""

    # A fit is due when the window has grown by one of these factors.
    refit: float = 1.04  # while the process leads, which learns only at a fit
    lazy_refit: float = 1.09  # otherwise
    burst: float = 1.2  # or when one arm's pulls have grown by this factor, plus `least_burst`
    least_burst: int = 16
    rebuild: float = 1.6  # for new scales, terms and trees
    # These multiply the wait between the process's fits.
    idle_pace: int = 3  # while it has little weight
    wide_pace: int = 3  # with more than `few_axes`
    helped_pace: int = 2  # while the tabular models are active, past `slower_from` pulls
    slower_from: int = 700
    large_basis: int = 160  # terms, above which the multiplier is then one more
    warm_up: float = 0.1  # times √(horizon · arms): the random pulls before its first fit
    pulls_an_axis: int = 2  # with more than `few_axes`, it waits for these pulls too

    # The process's bonus; docs/auto.md has the formula.
    optimism: float = 0.75  # the coefficient of the logarithm in z²
    future: float = 1.24
    arms_power: float = 0.7
    ratio_power: float = 0.3  # of an arm's variance over the least
    caution: float = 0.9  # the coefficient of z²'s second term, at first
    caution_decay: float = 4000.0  # past this many pulls, that falls like their square root
    ample_rounds: float = 1500.0  # per arm; with fewer, the second term is smaller
    insurance: float = 0.25  # the second term's constant
    ratio_weight: float = 0.36
    most_log_ratio: float = 3.5
    greedy_factor: float = 1.12  # multiplies the bonus of the arm with the best estimate

    # Uncertainty sampling.
    uncertain_share: float = 0.028  # of the covariates
    known_pulls: float = 18.0  # a mean known as well as this many pulls would tell is not sampled
    sampling_rate: float = 100.0  # the probability is sampling_rate / (t + sampling_delay)
    sampling_delay: float = 500.0
    cusum_slack: float = 0.7  # in standard deviations of the noise, like the next two
    cusum_threshold: float = 0.3
    most_cusum: float = 3.0

    # The tabular models: the forests, the neighbours and the network.
    noise_range: tuple[float, float] = 0.15, 100.0  # of noise over signal
    steps: int = 8  # of the network, at each fit
    lazy_steps: int = 12
    catch_up_rows: int = 50  # a new network takes those steps again for each so many pulls
    most_catch_up: int = 10
    local_bonus: float = 0.25  # times the neighbours' standard deviation
    local_decay: float = 10_000.0  # past this many pulls, that falls like their square root
    miss_bonus: float = 1.2  # added to that, times the probability that the best arm misses
    count_bonus: float = 1.5  # over the square root of an arm's pulls
    multiclass_discount: float = 0.8  # of those bonuses, dropped where one of two arms pays

    # The mixture.
    few_axes: int = 12  # up to this dimension the process's prior weight is `leading`
    leading: float = 0.9
    trailing: float = 0.2
    resumed_weight: float = 0.02  # the prior weight of the models that resume after a pause
    discount: float = 0.94  # of the recorded errors, at each fit
    prior_strength: float = 3.0  # of the prior weights, in rounds' worth of squared error
    process_prior_strength: float = 20.0
    pause_process_below: float = 0.15  # of the weight, like the next
    pause_tabular_below: float = 0.25
    pause: float = 4.0  # a pause ends when the window has grown by this factor
    trusted: float = 0.3  # the weight above which the process's bonus begins to count
    trust_ramp: float = 0.25  # with this much more weight, it alone counts
    sharp: float = 0.33  # noise over signal, below which binary rewards pause the process
    exact: float = 0.0825  # noise over signal, below which the tabular models never pause
    review_after: int = 300  # pulls before a model can be paused, or the next share of the window
    review_share: float = 0.1

    # Abrupt changes.
    z_threshold: float = 5.0  # standard errors, for a fall in the rewards
    z_growth: float = 3.0  # in its square, for each e-fold of the window past `z_growth_from`
    z_growth_from: float = 3000.0
    rise: float = 1.5  # multiplies the threshold for a rise
    jump: float = 1.2  # the test against the earlier residuals is this much laxer
    shortest_span: int = 24
    look_back: int = 4  # each span is compared with this many times its length before it
    least_tested: int = 8  # pulls of an arm, both in the span and before it
    least_known: int = 100  # pulls of an arm in the window before the span
    unknowns: int = 4  # an estimate from n pulls has this times the variance of their mean
    least_shift: float = 0.08  # of the rewards' standard deviation, like the next
    least_sd: float = 0.2
    batch_allowance: float = 1.5  # residuals put down to feedback's order, per pull in a batch
    change_future: float = 4.0  # window lengths that are worth exploring for
    rewarming: float = 1.5  # random pulls after a change, over those at the start

    # Trends.
    trend_weight: float = 0.5  # that the process needs, for a trend to be tested
    trend_interval: float = 0.1  # of the window, between tests
    trend_terms: int = 16
    least_trend_rows: int = 150
    least_trend_pulls: int = 50  # of an arm
    trend_evidence: float = 6.0  # a log Bayes factor
    trend_confirmed: float = 3.0  # the same, for a difference between early and late pulls
    trend_again: float = 2.0  # the same, while a trend is being followed
    lag: float = 30.0  # the lag tested for: its variance over the noise's, times an arm's pulls
    trend_future: float = 0.1  # window lengths that are worth exploring for, under a trend
    kept: float = 0.6  # of the window, after a trend is found
    least_window: int = 200
    overrun: float = 1.15  # the window is cut back when it is this many times its limit
    regrowth: float = 5.0  # window lengths, over which that limit grows e-fold
    most_regrowth: float = 2.0  # e-folds, after which the limit is lifted


TUNED = Tuning()
