"""The channels of number fields: location, spread, tails, and relations between them."""

from collections.abc import Sequence
from statistics import NormalDist

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Mask, kernel
from monitor.core.drift.channels import Channel

KNOTS = np.unique(
    [*np.linspace(0, 1, 25), *(NormalDist().cdf(z) for z in np.linspace(-3.3, 3.3, 23))]
)
TAIL = 0.01  # on each side
FURTHEST = 6.0  # the highest score, so that one wild value cannot move a window
FURTHEST_SLOW = 40.0  # a slow signal's windows are few readings' worth, so it must reach further
REFERENCE = 1001  # quantiles kept to describe the baseline
RELATED = 0.3  # the least correlation at which a field's best partner is watched
SPARE_PAIRS = 15  # the strongest pairs are watched however weak: all of them, up to six fields
FEWEST = 4  # records in a window, for it to have a spread
FEW = 8  # records in a window, below which its own spread says too little to scale by


class Ruler(msgspec.Struct, frozen=True):
    """Turns a field's values into scores with mean 0 and standard deviation 1 on the baseline.

    A score is half normal score of the rank, which tames heavy tails, and half plain distance,
    which still sees a move inside a gap between two modes.
    """

    knots: Floats
    scores: Floats
    scale: float  # of distances beyond the outer knots
    tails: tuple[float, float]
    furthest: float = FURTHEST

    @classmethod
    def of(cls, values: Floats) -> "Ruler":
        ordered = np.sort(values)
        knots = np.unique(_quantiles(ordered, KNOTS))
        below, up_to = (np.searchsorted(ordered, knots, side) for side in ("left", "right"))
        ranks = np.array([NormalDist().inv_cdf(p) for p in (below + up_to) / (2 * len(ordered))])
        low, high = _quantiles(ordered, np.array([TAIL, 1 - TAIL]))
        trimmed = np.clip(ordered, low, high)
        scale = float(trimmed.std() or ordered.std() or abs(knots[0]) / 100 or 1)
        scores = ranks + np.clip((knots - trimmed.mean()) / scale, -4, 4)
        seen = np.interp(ordered, knots, scores)
        scores = np.clip((scores - seen.mean()) / max(seen.std(), 1), -FURTHEST, FURTHEST)
        return cls(knots, scores, scale, (float(low), float(high)))

    def score(self, values: Floats) -> Floats:
        return _scores(values[:, None].copy(), *stack([self]))[:, 0]

    def value(self, scores: Floats) -> Floats:
        beyond = scores - np.clip(scores, self.scores[0], self.scores[-1])
        beyond = np.sinh(beyond / self.furthest * FURTHEST) * self.furthest / FURTHEST
        result: Floats = np.interp(scores, self.scores, self.knots) + beyond * self.scale
        return result


def reference(values: Floats) -> Floats:
    """Enough quantiles of the values to stand for them."""
    ordered = np.sort(values)
    if len(ordered) <= REFERENCE:
        return ordered
    return _quantiles(ordered, (np.arange(REFERENCE) + 0.5) / REFERENCE)


def _quantiles(ordered: Floats, shares: Floats) -> Floats:
    return ordered.take((shares * len(ordered)).astype(int), mode="clip")


def stack(rulers: Sequence[Ruler]) -> tuple[Floats, Floats, Floats]:
    """Rulers as the arrays that `score_all` takes."""
    knots, scores = np.empty((2, len(rulers), 64))
    for j, ruler in enumerate(rulers):
        knots[j], scores[j] = ruler.knots[-1], ruler.scores[-1]
        knots[j, : len(ruler.knots)], scores[j, : len(ruler.knots)] = ruler.knots, ruler.scores
    return knots, scores, np.array([(r.scale, r.furthest) for r in rulers], float).reshape(-1, 2)


def score_all(numbers: Floats, stacked: tuple[Floats, Floats, Floats]) -> Floats:
    return _scores(np.ascontiguousarray(numbers), *stacked)


def channels(name: str) -> list[Channel]:
    return [
        Channel(name, "location", unit=1.0),
        Channel(name, "spread", unit=0.8),
        Channel(name, "tails", share=True, rises=True),
    ]


def related(scores: Floats) -> list[tuple[int, int, float]]:
    """The pairs of columns worth watching, with their correlations."""
    centred = np.nan_to_num(scores)
    centred = centred - centred.mean(axis=0)
    size = np.linalg.norm(centred, axis=0)
    # Fields with two values are left out: their correlation moves whenever their mean does.
    varied = np.array([len(np.unique(column[:2000])) > 3 for column in centred.T], bool)
    centred = centred / np.where(varied & (size > 0), size, np.inf)
    correlation = centred.T @ centred
    strength = np.abs(correlation) * (1 - np.eye(len(size)))
    pairs = {
        (min(a, b), max(a, b))
        for a, b in enumerate(strength.argmax(axis=1).tolist() if len(size) else [])
        if strength[a, b] >= RELATED
    }
    for place in np.argsort(-np.triu(strength), axis=None)[:SPARE_PAIRS].tolist():
        a, b = divmod(place, len(size))
        if a < b and strength[a, b] > 0:
            pairs.add((a, b))
    return [(a, b, float(correlation[a, b])) for a, b in sorted(pairs)]


def clumps(scores: Floats, window: Ints) -> Floats:
    """For each column, how many neighbouring records are worth one independent record."""
    same = (window[1:] == window[:-1])[:, None]
    centred = np.nan_to_num(scores)
    starts = np.flatnonzero(np.diff(window, prepend=np.nan) != 0)
    sizes = np.diff(starts, append=len(window))
    centred = centred - np.repeat(np.add.reduceat(centred, starts) / sizes[:, None], sizes, axis=0)
    lag = (centred[1:] * centred[:-1] * same).sum(0) / np.maximum(np.square(centred).sum(0), 1e-9)
    lag = np.clip(lag - 3 / np.sqrt(len(scores)), 0, 0.999)
    result: Floats = (1 + lag) / (1 - lag)
    return result


@kernel
def _scores(numbers: Floats, knots: Floats, scores: Floats, scale: Floats) -> Floats:
    result = np.empty(numbers.shape)
    for i in range(len(numbers)):
        for j in range(numbers.shape[1]):
            x, k = numbers[i, j], 0
            if knots[j, 0] < x < knots[j, 63]:
                for step in (32, 16, 8, 4, 2, 1):
                    k += step * (knots[j, k + step] <= x)
                part = (x - knots[j, k]) / (knots[j, k + 1] - knots[j, k])
                result[i, j] = scores[j, k] + part * (scores[j, k + 1] - scores[j, k])
            elif np.isnan(x):
                result[i, j] = np.nan
            else:
                k = 0 if x <= knots[j, 0] else 63
                furthest = scale[j, 1]
                bend = furthest / FURTHEST  # distances are linear up to about this many scales
                beyond = bend * np.arcsinh((x - knots[j, k]) / scale[j, 0] / bend)
                result[i, j] = min(max(scores[j, k] + beyond, -furthest), furthest)
    return result


@kernel
def measure(
    numbers: Floats, scores: Floats, tails: Floats, slow: Mask, pairs: Floats, out: Floats
) -> None:
    """Fill `out` with three values for each field, then one for each pair (a, b, sign).

    Spread and relation are taken about the window's own means, so that a shift leaves them be.
    """
    n, p = scores.shape
    count, mean, sd = np.zeros(p), np.zeros(p), np.zeros(p)
    for i in range(n):
        for j in range(p):
            if not np.isnan(scores[i, j]):
                count[j] += 1
                mean[j] += scores[i, j]
                sd[j] += scores[i, j] ** 2
    mean /= count
    sd = np.sqrt(np.maximum(sd / count - mean**2, 1e-12))
    unbias = np.where(count >= FEWEST, np.sqrt(count / (count - 1)), np.nan)
    lean = np.zeros(p)  # how the spread answers to an error in the mean, where values are skewed
    for i in range(n):
        for j in range(p):
            lean[j] += (scores[i, j] < mean[j]) - 1.0 * (scores[i, j] > mean[j])
    lean /= count
    for i in range(n):
        for j in range(p):
            z, x = scores[i, j], numbers[i, j]
            out[i, 3 * j] = z
            out[i, 3 * j + 1] = (abs(z - mean[j]) + lean[j] * (z - mean[j])) * unbias[j]
            out[i, 3 * j + 2] = (x < tails[j, 0]) + (x > tails[j, 1]) + 0 * z
    for j in range(p):
        # A slow signal's spread rests on few independent readings, and is skewed like a
        # chi-squared. Its cube root is not (Wilson and Hilferty).
        if slow[j]:
            spread = out[:, 3 * j + 1]
            usual = float(np.nanmean(spread))
            spread[:] = np.cbrt(usual) * (2 + spread / (usual + 1e-12))
    for k in range(len(pairs)):
        a, b, sign, column = int(pairs[k, 0]), int(pairs[k, 1]), pairs[k, 2], 3 * p + k
        if sign:  # windows are small: how far apart the two scores lie
            for i in range(n):
                out[i, column] = sign * (1 - (scores[i, a] - sign * scores[i, b]) ** 2 / 2)
            continue
        both, r, per_a, per_b = 0, 0.0, 1 / sd[a], 1 / sd[b]
        for i in range(n):
            product = (scores[i, a] - mean[a]) * (scores[i, b] - mean[b])
            if not np.isnan(product):
                both, r = both + 1, r + product
        r = r * per_a * per_b / both if both >= FEW and min(sd[a], sd[b]) > 1e-4 else np.nan
        for i in range(n):  # each record's influence on the window's correlation
            u, v = (scores[i, a] - mean[a]) * per_a, (scores[i, b] - mean[b]) * per_b
            out[i, column] = r + u * v - r * (u * u + v * v) / 2
