"""The default `NonparamBandit-v0` is written out here for the bare numba and JAX loops."""

# The height, frequency and phase of three triangle waves: the base, the ripple and the gap.
COEFFICIENTS = (
    *(0.15368660435736306, 0.9, 0.3275195877047181),
    *(0.15, 0.63, 0.9966079790665568),
    *(0.2487413249714547, 2.0, 0.6938501606717318),
)


def middle_and_half_gap(x, c, floor):
    """Arm 0's mean at x is the sum of the two results, and arm 1's is their difference."""
    u, v, w = c[1] * x + c[2], c[4] * x + c[5], c[7] * x + c[8] + 0.25
    middle = 0.5 + c[0] * (1 - 4 * abs(u - floor(u) - 0.5))
    size = 1 + c[3] * (1 - 4 * abs(v - floor(v) - 0.5))
    return middle, c[6] * size * (1 - 4 * abs(w - floor(w) - 0.5))
