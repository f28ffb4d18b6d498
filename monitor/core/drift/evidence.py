"""One window's step for every channel: weigh its residual, raise an alarm, or see it recover."""

from typing import TypeVar

import numpy as np

from monitor.core.arrays import Floats, Mask, kernel

Size = TypeVar("Size", float, Floats)

# The weight of the newest window in each of a channel's moving averages: from one window alone,
# for abrupt change, to about a hundred, for slight change.
WEIGHTS = np.array([1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 48])

# The lines of a tracker's state.
SHIFT = 0  # while in alarm, the size of the change in the channel's units; otherwise 0
SCORE = 1  # the last standardised residual
EVIDENCE = 2  # over the threshold: 1 or more raises an alarm
RECOVERY = 3  # the log likelihood ratio that the change is over
AGE = 4  # windows since the onset
UP, UP_AGE, DOWN, DOWN_AGE = range(5, 9)  # a CUSUM on each side, which dates the onset
BEST = 9  # the change that the strongest moving average sees
# Moving averages: of standardised residuals, of plain ones, and of the jumps, weighted by size.
STANDARD = 10
PLAIN = STANDARD + len(WEIGHTS)
JUMPS = PLAIN + len(WEIGHTS)
SIZES = JUMPS + len(WEIGHTS)
LINES = SIZES + len(WEIGHTS)

GROSS, LASTING = 4.0, 1 / 8  # standard deviations, in an average with this weight or less
BACK = 0.4  # of the change, below which a window speaks for recovery
FADED = 0.35  # of the evidence that an alarm needs
RECOVERED = 6.0  # the log likelihood ratio that ends an alarm
MOST_PER_WINDOW = 2.1  # of that, so that it takes three calm windows at the least


@kernel
def surprise(z: float, jump: float, freedom: float) -> float:
    """A deviation as a normal score, allowing for lumpy counts and for a doubtful variance.

    The first is Bennett's bound, which is the Poisson deviance for rare events. The second is
    Wallace's approximation to Student's t.
    """
    square, x = z * z, abs(z) * jump
    if x > 1e-3:
        square = 2 * ((1 + x) * np.log1p(x) - x) / (jump * jump)
    return float(np.sqrt((freedom - 0.5) * np.log1p(square / freedom)))


@kernel
def effect(shift: Size, variance: Size, jump: Size) -> Size:
    """A change in standard deviations of one record, halfway between before and after."""
    size: Size = np.abs(shift) / np.sqrt(variance + jump * np.abs(shift) / 2)
    return size


@kernel
def strongest(state: Floats, which: Mask) -> float:
    most = 0.0
    for c in range(len(which)):
        if which[c]:
            most = max(most, state[EVIDENCE, c], 1.0 if state[SHIFT, c] else 0.0)
    return most


@kernel
def residuals(
    reading: Floats,
    ready: Mask,
    expected: Floats,
    within: Floats,
    between: Floats,
    hour: Floats,
    plain: Mask,
) -> tuple[Floats, Floats, Floats]:
    """Each channel's residual or NaN, its number of records, and the variance of that residual."""
    residual, count, variance = np.empty(len(ready)), np.empty(len(ready)), np.empty(len(ready))
    for c in range(len(ready)):
        n = count[c] = max(reading[0, c], 1e-9)
        residual[c] = reading[1, c] / n - expected[c] if ready[c] and reading[0, c] > 0 else np.nan
        noise = within[c]
        if plain[c] and n >= 8:  # records that scatter more are less sure of their mean (Welch)
            noise = max(noise, (reading[2, c] - reading[1, c] ** 2 / n) / (n - 1))
        usual = (within[c] / n + between[c]) * hour[c]
        variance[c] = max(usual, noise / n + between[c] * min(hour[c], 1))
    return residual, count, variance


@kernel
def weigh(
    state: Floats,
    residual: Floats,
    count: Floats,
    window_variance: Floats,
    jump: Floats,
    variance: Floats,
    sd: Floats,
    freedom: Floats,
    wildness: Floats,
    rises: Mask,
    threshold: float,
    min_effect: float,
) -> None:
    for c in range(len(residual)):
        s, r = state[:, c], residual[c]
        if np.isnan(r):
            s[SCORE] = np.nan
            continue
        scale = np.sqrt(window_variance[c])
        z = s[SCORE] = r / scale
        s[EVIDENCE], reach = 0.0, 1.0  # how far back the strongest average looks
        for j, weight in enumerate(WEIGHTS):
            s[STANDARD + j] += weight * (z - s[STANDARD + j])
            s[PLAIN + j] += weight * (r - s[PLAIN + j])
            lump = jump[c] / (count[c] * scale)
            s[JUMPS + j] += weight * (abs(z) * lump - s[JUMPS + j])
            s[SIZES + j] += weight * (abs(z) - s[SIZES + j])
            average, shift = s[STANDARD + j] / sd[j, c], s[PLAIN + j]
            if average * shift <= 0 or (rises[c] and shift < 0):
                continue
            bar = min(threshold, GROSS) if weight <= LASTING else threshold
            if abs(average) <= s[EVIDENCE] * bar:
                continue  # it cannot be the strongest, so spare the logarithms
            lump = weight * s[JUMPS + j] / s[SIZES + j]
            sure = surprise(average, lump / sd[j, c], freedom[j, c]) / threshold / wildness[j, c]
            size = effect(shift, variance[c], jump[c])
            if weight <= LASTING:  # no doubt about the history excuses a change this large
                sure = max(sure, min(abs(average), size) / GROSS)
            evidence = min(sure, size / max(min_effect, 1e-9))
            if evidence > s[EVIDENCE]:
                s[EVIDENCE], s[BEST], reach = evidence, shift, 2 / weight

        # Long memory makes each window say less.
        worth = np.sqrt(WEIGHTS[2] / (2 - WEIGHTS[2])) / sd[2, c]
        if s[SHIFT]:
            s[AGE] += 1
            # A test of "as it was" against "as it has been", in units of the change.
            part = r / s[SHIFT]
            weight = min(
                (s[SHIFT] * worth) ** 2 / (scale**2 + abs(s[SHIFT] * jump[c]) / count[c]), 9
            )
            gain = min(weight * (BACK - abs(part) if part < -1 else BACK - part), MOST_PER_WINDOW)
            if s[EVIDENCE] < FADED:  # a slight change is slow to refute, but not to fade
                gain = max(gain, 0.5)
            s[RECOVERY] = max(0.0, s[RECOVERY] + gain)
            if s[RECOVERY] == 0 and r:
                s[SHIFT] += (r - s[SHIFT]) / min(s[AGE], 8)
            if s[RECOVERY] >= RECOVERED:
                s[:] = 0.0
            continue
        for side, sign in ((UP, 1.0), (DOWN, -1.0)):
            slack = max(0.75, sign * z * worth / 4)
            if s[side] < slack:
                s[side] = s[side + 1] = 0.0  # what came before is too little to be part of this
            s[side] = max(0.0, s[side] + sign * z * worth - slack)
            s[side + 1] = s[side + 1] + 1 if s[side] else 0.0
        s[AGE] = max(1.0, min(s[UP_AGE] if s[BEST] > 0 else s[DOWN_AGE], reach))
