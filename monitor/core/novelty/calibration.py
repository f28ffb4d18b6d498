"""One scale for every score: surprise, the -ln of the chance that a clean record scores as high."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats
from monitor.core.novelty.kernels import interpolate

KNOTS = 24
FEWEST, MOST = 12, 60  # of the highest scores, that give the tail its slope


class Tail(msgspec.Struct, frozen=True):
    """The clean scores' own distribution, continued past its top by an exponential tail."""

    scores: Floats  # rising
    surprises: Floats  # at each of `scores`
    slope: float  # beyond the last, the rise in score for one unit of surprise
    support: int  # how many scores the slope rests on

    @classmethod
    def fit(cls, scores: Floats, withheld: int, least_slope: float) -> "Tail":
        """`withheld` more records are known only to have scored above all of these."""
        ordered, n = np.sort(scores), len(scores) + withheld
        # The very top counts as withheld too, so that a gross outlier cannot flatten the tail.
        wild = min(1 + n // 1000, len(ordered) - 1)
        ordered, withheld = ordered[: len(ordered) - wild], withheld + wild
        support = min(int(np.clip(n // 20, FEWEST, MOST)), (len(ordered) + 1) // 2)
        ranks = np.geomspace(n, withheld + support, KNOTS).round().astype(int)
        knots = np.unique(ordered[n - ranks])
        surprises = -np.log((n - np.searchsorted(ordered, knots) + 1) / (n + 1))
        excess = ordered[-support:] - knots[-1]
        slope = (excess.sum() + withheld * excess[-1]) / max(support - 1, 1)
        return cls(knots, surprises, max(float(slope), least_slope), support)

    def surprise(self, scores: Floats) -> Floats:
        [within] = interpolate(scores[None], self.scores[None], self.surprises[None])
        surprise: Floats = within + np.maximum(scores - self.scores[-1], 0) / self.slope
        return surprise

    def cautious(self, scores: Floats) -> Floats:
        """Surprise that allows for the slope being an estimate, as Student's t does for a scale."""
        plain, top = self.surprise(scores), self.surprises[-1]
        beyond = np.maximum(plain - top, 0)
        result: Floats = np.minimum(plain, top) + self.support * np.log1p(beyond / self.support)
        return result
