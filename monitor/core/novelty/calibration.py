"""One scale for every score: surprise, the -ln of the chance that a clean record scores as high."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats
from monitor.core.novelty.kernels import interpolate

KNOTS = 24
FEWEST_LOOKS = 8
FEWEST, MOST = 12, 60  # of the highest scores, that give the tail its slope


class Tail(msgspec.Struct, frozen=True):
    """The clean scores' own distribution, continued past its top by an exponential tail."""

    scores: Floats  # rising
    surprises: Floats  # at each of `scores`
    slope: float  # beyond the last, the rise in score for one unit of surprise
    looks: int  # how many independent scores the slope rests on

    @classmethod
    def fit(
        cls, unseen: Floats, seen: Floats, withheld: int, least_slope: float, depth: int = MOST
    ) -> "Tail":
        """From the baseline's scores, in order, by fits that had not seen them and by the real one.

        `withheld` more records are known only to have scored above all of these.
        """
        # The real fit may dislike a group that the others liked, so the higher of each rank holds.
        ordered, n = np.maximum(np.sort(unseen), np.sort(seen)), len(seen) + withheld
        # The very top counts as withheld too, so that a gross outlier cannot flatten the tail.
        wild = 1 + n // 1000 if len(ordered) > 2 * FEWEST else 0
        ordered, withheld = ordered[: len(ordered) - wild], withheld + wild
        support = min(int(np.clip(n // 20, FEWEST, MOST)), (len(ordered) + 1) // 2)
        ranks = np.geomspace(n, withheld + min(support, depth), KNOTS).round().astype(int)
        knots = np.unique(ordered[n - ranks])
        surprises = -np.log((n - np.searchsorted(ordered, knots) + 1) / (n + 1))
        excess = ordered[-support:] - ordered[-support]
        slope = (excess.sum() + withheld * excess[-1]) / support
        # High scores that come in a run, as a sensor's do, are one look at the tail between them.
        high = np.sort(np.argsort(unseen, kind="stable")[-support:])
        looks = max(1 + int((np.diff(high) > 1).sum()), FEWEST_LOOKS)
        return cls(knots, surprises, max(float(slope), least_slope), looks)

    def surprise(self, scores: Floats) -> Floats:
        [within] = interpolate(scores[None], self.scores[None], self.surprises[None])
        surprise: Floats = within + np.maximum(scores - self.scores[-1], 0) / self.slope
        return surprise

    def cautious(self, scores: Floats) -> Floats:
        """Surprise that allows for the slope being an estimate, as Student's t does for a scale."""
        plain, top = self.surprise(scores), self.surprises[-1]
        beyond = np.maximum(plain - top, 0)
        result: Floats = np.minimum(plain, top) + self.looks * np.log1p(beyond / self.looks)
        return result
