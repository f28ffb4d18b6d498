"""What each channel is expected to read, and how far it really strays when nothing is wrong."""

from collections.abc import Sequence
from statistics import NormalDist

import msgspec
import numpy as np

from monitor.core import robust
from monitor.core.arrays import Floats, Ints, Mask, kernel
from monitor.core.drift import seasons
from monitor.core.drift.channels import Channel, Rules
from monitor.core.drift.evidence import WEIGHTS, effect, surprise
from monitor.core.drift.history import History

LEAST_WINDOWS = 20  # before a channel that joined late is judged
LEAST_SD = 0.005  # of a window's mean, so that a perfect signal does not divide by zero
LEAST_FREEDOM = 5.0
USUAL = 0.9  # the share of the history that is surely not incidents
OUTLYING = 2.0  # beyond this many times that quantile, a window is cut back
STRETCHES, PEAK = 20, 4  # see `_wildness`
DOUBT = 1.5  # standard errors of an excess in variance that are put down to chance


class Fit(msgspec.Struct, frozen=True):
    """The last axis of every member is the channel."""

    ready: Mask
    season: Ints
    profile: Floats  # the expected value, by slot of the week
    hourly: Floats  # the variance's factor, by hour of the day
    within: Floats  # a window's variance is within / records + between
    between: Floats
    noise: Floats  # within / records, for the average window
    jump: Floats  # how far one record can move a sum: 0 for a normal variable, 1 for a rare event
    variance: Floats  # of one record, for the size of an effect
    sd: Floats  # of each moving average of the standardised residuals
    freedom: Floats  # degrees of freedom of each `sd`
    wildness: Floats  # how much further each has strayed, again and again, than all that allows

    @property
    def level(self) -> Floats:
        return np.asarray(self.profile.mean(axis=0))

    @property
    def doubt(self) -> Floats:
        """How far the slowest moving average strays, in the channel's own units."""
        return np.asarray(self.sd[-1] * np.sqrt(self.noise + self.between))

    @property
    def wanders(self) -> Mask:
        """Whether a channel moves more than its noise, and slowly."""
        return np.asarray((self.between > self.noise) & (self.sd[2] > 0.6 * self.sd[0]))

    def effects(self, shift: Floats) -> Floats:
        return effect(shift, self.variance + 1e-30, self.jump)

    def expected(self, time: float) -> Floats:
        result: Floats = self.profile[_line(time, 7 * seasons.DAY, len(self.profile))]
        return result

    def hour_factor(self, time: float) -> Floats:
        result: Floats = self.hourly[_line(time, seasons.DAY, len(self.hourly))]
        return result


def _line(time: float, period: int, lines: int) -> int:
    return int(time // (period / lines)) % lines if time == time else 0


def fit(
    history: History, moments: Floats, channels: Sequence[Channel], rules: Rules, least: int
) -> Fit:
    """A channel is ready once it has had `least` windows."""
    within, jump, variance = _record_noise(moments, channels)
    usual = history[~history.suspect]
    flat = _centre(usual.mean, usual.count)
    season = seasons.learn(history, flat, seasons.slot_of(rules.window, len(channels)))
    residual = (history.mean - season.expected)[~history.suspect]

    lines = np.cumsum(usual.windows[::-1]) <= (rules.memory if rules.following else np.inf)
    recent = slice(-max(int(lines.sum()), 1), None)
    level = _centre(residual[recent], usual.count[recent])
    residual = residual - _centre(residual, usual.count)

    noise = within / np.where(usual.count > 0, usual.count, np.nan)
    hourly = _hourly(residual / np.sqrt(noise + LEAST_SD**2), usual.time, season.kind)
    hour = (np.nan_to_num(usual.time) // 3600).astype(int) % len(hourly)
    residual = residual / np.sqrt(hourly[hour])
    single = usual.windows == 1
    single |= ~single.any()
    between = _between(residual[single], noise[single])
    standard = residual / np.sqrt(noise + between)
    measured = between / (between + robust.mean(noise))
    sd, freedom = _spreads(standard, usual.windows, measured, robust.count(residual[recent]))
    lumps = np.nan_to_num(jump / np.maximum(usual.count, 1e-9) / np.sqrt(noise + between))
    wildness = _wildness(standard, usual.windows, lumps, sd, freedom)

    ready = (robust.count(residual) >= least) | (usual.windows @ (usual.count > 0) >= least)
    profile = (season.profile + level).astype(np.float32)
    usual_noise = within / np.maximum(robust.mean(usual.count), 1e-9)
    window = within, between, usual_noise
    return Fit(ready, season.kind, profile, hourly, *window, jump, variance, sd, freedom, wildness)


def _record_noise(moments: Floats, channels: Sequence[Channel]) -> tuple[Floats, Floats, Floats]:
    n = np.maximum(moments[0], 1e-9)
    m1, m2, m3, m4 = moments[1:5] / n
    variance = np.maximum(m2 - m1**2, 0)
    third = m3 - 3 * m1 * m2 + 2 * m1**3
    fourth = m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4

    # What has never happened may still be rare, not impossible: allow for one such record.
    share = np.array([channel.share for channel in channels], bool)
    reach = np.where(share, 1.0, np.where(variance < 1e-4, 3.0, 0.0))
    unseen = reach**2 / (n + 1)
    variance, fourth = variance + unseen, fourth + unseen * reach**2
    skew = np.abs(third) / variance**1.5
    lumpy = np.maximum(skew, np.sqrt(np.maximum(fourth / variance**2 - 3, 0)))

    # With one record a window there is no variance within windows, yet rare values are still rare.
    pooled = moments[5] / np.maximum(moments[6], 1e-9) + unseen
    within = np.where(moments[6] > 0.2 * n, pooled, np.where(share | (lumpy > 2), variance, 0))
    unit = np.array([channel.unit for channel in channels])
    return within, lumpy * np.sqrt(within), np.maximum(variance, unit**2)


def _cut_back(values: Floats) -> Floats:
    """Values with the outlying ones pulled in, so that an incident in the history cannot blind."""
    limit = OUTLYING * robust.quantile(np.abs(values), USUAL)
    limit = np.where(limit > 0, limit, np.inf)
    return np.clip(values, -limit, limit)


def _centre(values: Floats, weights: Floats) -> Floats:
    middle = np.nan_to_num(robust.quantile(values, 0.5))
    return middle + robust.mean(_cut_back(values - middle), weights)


def _hourly(standard: Floats, time: Floats, season: Ints) -> Floats:
    """A seasonal channel is noisier at some hours. Neighbouring hours share their evidence."""
    if not season.any():
        return np.ones((1, len(season)))
    hour = np.nan_to_num(time) // 3600 % 24
    squares = np.square(_cut_back(standard))
    overall = np.maximum(robust.mean(squares), 1e-12)
    apart = np.abs((hour - np.arange(24)[:, None] + 12) % 24 - 12)
    near = np.maximum(1 - apart / 2, 0)
    prior = 10  # windows' worth of the belief that all hours are alike
    factor = (near @ np.nan_to_num(squares / overall) + prior) / (near @ ~np.isnan(squares) + prior)
    return np.where(season > 0, factor, 1.0)


def _between(residual: Floats, noise: Floats) -> Floats:
    """The variance between windows that sampling noise does not explain (DerSimonian and Laird)."""
    weight = 1 / (noise + robust.quantile(noise, 0.5) + LEAST_SD**2)
    squares = np.square(_cut_back(residual * np.sqrt(weight)))
    n = np.maximum(robust.count(squares), 2)
    excess = robust.mean(squares) * n / (n - 1) - robust.mean(noise * weight)
    between: Floats = np.maximum(excess / np.maximum(robust.mean(weight), 1e-12), 0)
    return between + LEAST_SD**2 / 100


def _spreads(
    standard: Floats, windows: Ints, measured: Floats, level_lines: Floats
) -> tuple[Floats, Floats]:
    """How far each moving average strays: by a model of the residuals' memory, or as far as it was
    seen to, whichever is more. `measured` is the share of the variance that is not known noise."""
    n = np.maximum(robust.count(standard), 2)
    cut = _cut_back(standard)
    lag = robust.mean(cut[1:] * cut[:-1]) / np.maximum(robust.mean(cut**2), 1e-12)
    lag = lag + (1 + 4 * lag) / n  # the estimate's bias (Kendall)
    lag = np.clip(lag - DOUBT * (1 - measured) / np.sqrt(n), 0, 1 - 1 / n)
    memory = (1 + lag) / (1 - lag)
    # A history too short for the memory has seen only a part of the range.
    unseen = 1 / np.maximum(1 - (memory - 1) / n, 0.25)

    sd, freedom = np.empty((2, len(WEIGHTS), len(n)))
    excess, squares = np.ones(len(n)), cut * cut
    # Heavy tails are those of Student's t with the same kurtosis, if it is beyond chance.
    kurtosis = robust.mean(squares * squares) / np.maximum(robust.mean(squares), 1e-12) ** 2
    tails = np.maximum(kurtosis - 3 - np.sqrt(24 / n), 0) * measured
    for j, weight in enumerate(WEIGHTS):
        keep = (1 - weight) * lag
        independent = weight / (2 - weight)
        model = unseen * independent * (1 + keep) / (1 - keep)
        averages = _averaged(np.ascontiguousarray(standard, np.float64), windows, weight)
        samples = np.maximum(n / (1 / independent + memory - 1), 1)
        seen = robust.mean(np.square(_cut_back(averages)) if j else squares) / model
        tails = tails * np.sqrt(1 - weight / 2) if j else tails  # averaging thins them
        excess = np.maximum(excess, seen / (1 + DOUBT * (1 - measured) * np.sqrt(1 / samples)))
        level = np.minimum(memory / np.maximum(level_lines, 1), 1)
        sd[j] = np.sqrt((model + level) * excess)
        learned = 1 - (1 - measured) * independent / (model * excess)
        # Variance that the model explains is known as well as the model is.
        evidence = n * (1 - lag**2) / (1 + lag**2)
        doubt = (learned / excess) ** 2 / evidence + (1 - 1 / excess) ** 2 / (2 * samples)
        doubt += tails / (6 + 4 * tails)
        freedom[j] = np.clip(1 / np.maximum(doubt, 1e-6), LEAST_FREEDOM, None)
    return sd, freedom


def _wildness(
    standard: Floats, windows: Ints, lumps: Floats, sd: Floats, freedom: Floats
) -> Floats:
    """Bursts that keep coming back are the stream's nature. The measure is a channel's fourth
    highest peak in separate stretches, so that a few incidents in the history do not count."""
    wildness, length = np.ones(sd.shape), max(len(standard) // STRETCHES, 1)
    if len(standard) < 2 * STRETCHES:
        return wildness
    usual = -NormalDist().inv_cdf(PEAK / len(standard) / 2)  # that peak, for a normal variable
    standard, lump = np.ascontiguousarray(standard, np.float64), robust.quantile(lumps, 0.5)
    for j, weight in enumerate(WEIGHTS[:3]):
        sizes = np.abs(np.nan_to_num(_averaged(standard, windows, weight)))
        peaks = np.sort(np.maximum.reduceat(sizes, np.arange(0, len(sizes), length)), axis=0)
        seen = _surprises(peaks[-PEAK] / sd[j], weight * lump / sd[j], freedom[j])
        # The excess grows with the depth of the tail, and the threshold is about twice as deep.
        wildness[j:] = np.maximum((seen - DOUBT / (usual * np.sqrt(PEAK))) / usual, 1) ** 2
    return wildness


@kernel
def _surprises(z: Floats, jump: Floats, freedom: Floats) -> Floats:
    return np.array([surprise(z[c], jump[c], freedom[c]) for c in range(len(z))])


@kernel
def _averaged(values: Floats, windows: Ints, weight: float) -> Floats:
    averages, state = np.empty(values.shape), np.zeros(values.shape[1])
    for t in range(len(values)):
        step = 1 - (1 - weight) ** windows[t]
        for c in range(len(state)):
            known = values[t, c] == values[t, c]
            state[c] += step * (values[t, c] - state[c]) if known else 0.0
            averages[t, c] = state[c] if known else np.nan
    return averages
