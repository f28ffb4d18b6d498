"""Where each channel's level was last agreed to be, so that learning cannot carry it off."""

from statistics import NormalDist

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Mask, picked
from monitor.core.drift.channels import Rules
from monitor.core.drift.fit import Fit

CREEP = {False: 0.25, True: 0.5}  # standard deviations that a pinned or following level may move
FURTHER = 1.5  # once a move has been reported, only one this many times as large is news again
CHANCE = 0.01  # that any field of a healthy stream starts as far from a reference as is reported


class Anchor(msgspec.Struct):
    level: Floats  # NaN until there is one
    doubt: Floats  # its standard error
    given: Mask  # by a reference, and so not renewed when a season is found

    @classmethod
    def of(cls, channels: int) -> "Anchor":
        return cls(np.full(channels, np.nan), np.full(channels, np.nan), np.zeros(channels, bool))

    def renew(self, which: Mask, fit: Fit) -> None:
        """Take these levels from the fit, and any that are still unknown."""
        which = which | np.isnan(self.level)
        unsure = which | self.given | np.isnan(self.doubt)
        self.doubt = np.where(unsure & fit.ready, fit.doubt, self.doubt)
        self.level = np.where(which & fit.ready & ~self.given, fit.level, self.level)

    def lift(self, which: Mask) -> None:
        self.level[which], self.given[which] = np.nan, False

    def hold(self, fit: Fit, rises: Mask, threshold: float, rules: Rules, sure: bool) -> Floats:
        """Put the levels that have crept too far back where they were. Returns their moves.
        Until the fit is `sure`, too far is where a reference has hardly a single record."""
        moved = fit.level - self.level
        creep = np.where(self.given, CREEP[False], CREEP[rules.following])
        far = sure & (fit.effects(moved) >= np.maximum(creep, rules.min_effect))
        far &= np.abs(moved) > threshold * self.doubt
        edge = -NormalDist().inv_cdf(CHANCE / max(self.given.sum(), 2))
        far |= self.given & (np.abs(moved) > edge)
        far &= fit.ready & ~(rises & (moved < 0))
        fit.profile[:, far] -= moved[far]
        self.doubt[far] = FURTHER * np.abs(moved[far]) / threshold
        return np.where(far, moved, 0)

    def rechannel(self, which: Ints) -> "Anchor":
        level, doubt = (picked(each, which, np.nan) for each in (self.level, self.doubt))
        return Anchor(level, doubt, picked(self.given, which, False))
