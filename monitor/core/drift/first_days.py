"""Tells a step from a smooth rise, for a stream's first days.

Until there are days enough to learn the daily season from, a smooth rise is more likely the
morning than a fault, and only a step is news.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from monitor.core import robust
from monitor.core.arrays import Floats, Ints, Mask, picked
from monitor.core.drift.channels import Channel, Reading, Rules, means
from monitor.core.drift.fit import Fit
from monitor.core.drift.seasons import DAY, HOUR

FIRST_DAYS = 2 * DAY
LEVELS = ("location", "share", "volume")  # the channels that show a field to be on the move
LONGEST_WINDOW = 1800  # seconds; twenty longer windows have seen most of a day
LOOK_BACK, LEAST_LOOK = 48, 16  # windows
STEP = 5.0  # times what a moving field has lately moved in as long
LEAST_STEP = 0.75  # standard deviations
# What a step must explain, in variances of the noise: more than a smooth curve, or on top of one.
INSTEAD, BESIDES = 9.0, 30.0


class FirstDays(msgspec.Struct):
    means: list[Floats] = []  # of the latest windows
    moving: set[str] = set()  # fields that have been seen to move smoothly

    @classmethod
    def of(cls, rules: Rules) -> "FirstDays | None":
        return cls() if rules.unfolding and rules.window <= LONGEST_WINDOW else None

    def note(self, reading: Reading) -> None:
        self.means = [*self.means[1 - LOOK_BACK :], means(reading).astype(np.float32)]

    def review(self, fit: Fit, channels: Sequence[Channel]) -> None:
        """A field may be on the move without ever surprising its fit."""
        found = (channels[c] for c in np.flatnonzero(fit.wanders).tolist())
        self.moving |= {c.field for c in found if c.change in LEVELS and not c.segment}

    def excuse(
        self, raised: Mask, stirring: Mask, channels: Sequence[Channel], window: float
    ) -> None:
        """Take back the alarms that the time of day could account for."""
        for c in np.flatnonzero(stirring).tolist():
            channel = channels[c]
            moving = channel.kind == "drift" and channel.field in self.moving
            first = channel.change in LEVELS and not moving
            asked = channel.kind in ("drift", "novelty") and (raised[c] or first)
            if asked and _is_gradual(np.array([line[c] for line in self.means]), window, moving):
                raised[c] = False
                self.moving |= {channel.field} if first and channel.segment is None else set()
        for c in np.flatnonzero(raised).tolist():  # a moving field stretches its ruler
            raised[c] = channels[c].change != "spread" or channels[c].field not in self.moving

    def steps(self, which: Mask) -> tuple[Ints, Floats]:
        """Those of these channels that stepped in the window before the last, and how far. A
        field on the move has a fit too wide to be surprised by that."""
        columns = np.flatnonzero(which)
        if len(self.means) < LEAST_LOOK or not len(columns):
            return columns[:0], np.empty(0)
        lines = np.array(self.means)[:, columns]
        moves = lines[2:] - lines[:-2]  # over two windows, since a step may fall inside one
        usual = robust.quantile(np.abs(moves[:-2]), 0.9)
        stepped = np.abs(moves[-1]) > np.maximum(STEP * usual, LEAST_STEP)
        stepped &= np.abs(lines[-1] - lines[-2]) < 0.9 * np.abs(moves[-1])
        return columns[stepped], moves[-1, stepped]

    def rechannel(self, which: Ints) -> None:
        self.means = [picked(line, which, np.nan) for line in self.means]


def _is_gradual(values: Floats, window: float, moving: bool) -> bool:
    """Whether a channel's latest windows lie on a smooth curve, as far as one can tell.
    Where its field is known to be `moving`, a step must stand out from the curve itself."""
    y = values[~np.isnan(values)].astype(np.float64)
    if len(y) < 8:
        return False
    y[0] = np.median(y[:3])  # or one odd window there would pass for a step
    t = np.arange(len(y), dtype=np.float64)
    since = t[:, None] - t[1:]  # a column for each window at which a change could have begun
    level, curve = np.vander(t, 1), np.vander(t, 4 if len(y) * window > 4 * HOUR else 3)
    steps = (since >= 0) * 1.0
    step, step_on_curve = _error(y, level, steps), _error(y, curve, steps)
    on_curve = _error(y, curve, level)
    # A ramp that began less than an hour ago is no time of day.
    ramp = _error(y, level, np.maximum(since[:, : max(len(y) - int(HOUR // window) - 2, 1)], 0))
    noise = min(step, step_on_curve, ramp) / (len(y) - 4) + 1e-12
    plain = not moving and min(on_curve, ramp) - step > INSTEAD * noise
    return not (plain or on_curve - step_on_curve > BESIDES * noise)


def _error(y: Floats, basis: Floats, options: Floats) -> float:
    """The least squared error of a fit of the basis and the best one of the options."""
    q = np.linalg.qr(basis)[0]
    y, options = y - q @ (q.T @ y), options - q @ (q.T @ options)
    gains = (y @ options) ** 2 / (np.sum(options**2, axis=0) + 1e-9)
    return float(y @ y - gains.max())
