"""Follows a set of channels from window to window, and knows which are in alarm."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from statistics import NormalDist

import msgspec
import numpy as np

from monitor.core import robust
from monitor.core.arrays import Floats, Ints, Mask, picked
from monitor.core.drift import evidence as ev
from monitor.core.drift.anchor import Anchor
from monitor.core.drift.channels import Channel, Reading, Rules
from monitor.core.drift.first_days import FIRST_DAYS, FirstDays
from monitor.core.drift.first_weeks import FirstWeeks
from monitor.core.drift.fit import LEAST_WINDOWS, Fit, fit
from monitor.core.drift.leaps import LEAST
from monitor.core.drift.past import Past
from monitor.core.drift.river_detectors import RiverDetectors
from monitor.core.drift.seasons import DAY, is_weekend

TESTS = 3  # independent chances of a false alarm that a channel's moving averages amount to


class Alarm(msgspec.Struct, frozen=True):
    index: int  # among the tracker's channels
    channel: Channel
    shift: float  # of the channel's mean, in its own units
    expected: float
    effect: float
    age: int  # windows since the onset
    fading: bool  # the latest windows look normal again
    seasonal: bool

    def is_drift_of(self, fields: Collection[tuple[str | None, str]]) -> bool:
        """`fields` are each a segment, or None for the whole stream, and a name."""
        return self.channel.kind == "drift" and (self.channel.segment, self.channel.field) in fields


class Tracker(msgspec.Struct, dict=True):
    """Call `learn` for each window of the warm-up, then `refit`. After that, for each window:
    `step`, `alarms`, `settle`. A `time` is the local time of the window's middle, or NaN."""

    channels: list[Channel]
    past: Past
    anchor: Anchor
    state: Floats  # see `evidence`
    fit: Fit | None = None
    first_days: FirstDays | None = None
    river: RiverDetectors | None = None
    first_weeks: FirstWeeks | None = None

    @classmethod
    def of(cls, channels: Sequence[Channel]) -> "Tracker":
        n = len(channels)
        return cls(list(channels), Past.of(n), Anchor.of(n), np.zeros((ev.LINES, n)))

    @property
    def windows(self) -> int:
        return self.past.windows

    @property
    def evidence(self) -> Floats:
        """Over the threshold: 1 or more is an alarm."""
        return np.asarray(np.maximum(self.state[ev.EVIDENCE], self.state[ev.SHIFT] != 0))

    @property
    def drift(self) -> float:
        """The strongest evidence of drift."""
        return ev.strongest(self.state, self.drifts)

    def unmet(self, time: float) -> bool:
        """Whether this is a kind of day that the baseline hardly knows."""
        return bool(self.first_weeks and self.first_weeks.part(time))

    def may_be_season(self, time: float) -> bool:
        """Whether a change at this time could be a part of the day or week that is still new."""
        first_day = self.past.history.seconds < DAY
        return self.past.young and bool(first_day or is_weekend(time) or self.unmet(time))

    def excused(self, time: float) -> set[str]:
        """The fields whose strange values the time of day or week could account for."""
        fields = self.first_days.moving if self.first_days else set()
        if self.first_weeks and self.unmet(time):
            return fields | self._fields_of(self.first_weeks.allowance > 0)
        return fields

    def learn(self, reading: Reading, time: float, rules: Rules) -> None:
        if not self.windows:
            self.first_days = FirstDays.of(rules)
        if self.first_days:
            self.first_days.note(reading)
        self.past.learn(reading, time, rules)

    def refit(self, rules: Rules) -> None:
        past, old = self.past, self.fit
        past.file(rules)
        if past.history.suspect.all():
            return
        least = math.ceil(0.75 * min(LEAST_WINDOWS, past.windows))
        self.fit = new = fit(past.history, past.moments, self.channels, rules, least)
        reseasoned, sharper = (
            new.season != (old or new).season,
            new.doubt < 0.6 * (old or new).doubt,
        )
        # Evidence that was gathered against a much rougher fit says nothing about this one.
        self.clear((reseasoned | sharper) & (self.state[ev.SHIFT] == 0))
        self.anchor.renew(reseasoned | ((new.season > 0) & past.young), new)
        self.first_days = self.first_days if past.history.seconds < FIRST_DAYS else None
        # A field that has or may have a season passes its old ends every day.
        too_soon = 0 < past.history.seconds < FIRST_DAYS
        rhythmic = self._fields_of((new.season > 0) | (new.wanders & too_soon))
        for c, channel in enumerate(self.channels):
            if channel.change == "tails" and (self.first_days or channel.field in rhythmic):
                new.ready[c] = False
        young = past.young and rules.window < DAY
        self.first_weeks = (
            FirstWeeks.of(past.history, new, self.channels, rhythmic) if young else None
        )
        if self.first_days:
            self.first_days.review(new, self.channels)
        self._hold(new, rules)

    def _hold(self, fit: Fit, rules: Rules) -> None:
        anchor = self.anchor
        if anchor.given.any() and not self.first_days:
            # A shuffled reference's spread includes the wandering, if there turns out to be any.
            moving = self._fields_of((fit.season > 0) | fit.wanders)
            theirs = [c.change == "spread" and c.field in moving for c in self.channels]
            anchor.lift(anchor.given & theirs)
        crept = anchor.hold(fit, self._rises, self._threshold(rules), rules, not self.first_days)
        worn = crept != 0
        self.state[ev.SHIFT, worn], self.state[ev.AGE, worn] = crept[worn], self.windows

    def step(self, reading: Reading, time: float, rules: Rules) -> None:
        if self.fit is None:
            return
        state = self.state = np.asfortranarray(self.state)  # a channel at a time is quicker
        alarmed = state[ev.SHIFT].nonzero()[0]
        self._weigh(state, self.fit, reading, time, rules)
        if len(alarmed):
            self._follow_location(alarmed)
        raised = (
            state[ev.EVIDENCE] >= 1 if rules.detector == "ewma" else self._by_river(self.fit, rules)
        )
        raised &= state[ev.SHIFT] == 0
        if self.first_days:
            self.first_days.note(reading)
            stirring = (state[ev.EVIDENCE] >= 0.6) & (state[ev.SHIFT] == 0) & (self.fit.season == 0)
            self.first_days.excuse(raised, stirring, self.channels, rules.window)
        state[ev.SHIFT, raised] = state[ev.BEST, raised]
        if self.first_days:
            self.confirm(*self.first_days.steps(self._located & self.fit.wanders))

    def confirm(self, which: Ints, leaps: Floats) -> None:
        """Raise an alarm where a leap in the window before has left a channel far from usual."""
        residual = self.state[ev.PLAIN, which]
        far = (np.sign(leaps) * residual >= LEAST) & (np.abs(self.state[ev.SCORE, which]) >= LEAST)
        far &= self.state[ev.SHIFT, which] == 0
        self.state[ev.SHIFT, which[far]], self.state[ev.AGE, which[far]] = residual[far], 2

    def alarms(self, time: float) -> list[Alarm]:
        return self._alarms(self.state, self.state[ev.SHIFT].nonzero()[0], ev.SHIFT, time)

    def settle(self, reading: Reading, time: float, rules: Rules, calm: bool) -> None:
        """Let the baseline have the window, unless it turns out to be part of an incident."""
        if not calm:
            self.past.set_aside(reading, time)
            return
        self.past.take(reading, time, rules, self.unmet(time))
        if self.past.due(rules, self.fit.ready if self.fit else np.ones(1, bool)):
            self.refit(rules)

    def peek(self, reading: Reading, time: float, rules: Rules) -> list[Alarm]:
        """The alarms that a reading would raise on its own. Nothing is remembered."""
        if self.fit is None:
            return []
        state = np.zeros_like(self.state, order="F")
        self._weigh(state, self.fit, reading, time, rules)
        return self._alarms(state, np.flatnonzero(state[ev.EVIDENCE] >= 1), ev.BEST, time)

    def clear(self, which: Mask | Ints | list[int]) -> None:
        """Forget what these channels have seen lately, since something else accounts for it."""
        self.state[:, which] = 0

    def accept(self, rules: Rules, windows: int, which: Mask | None = None) -> None:
        """Move the baseline to the level of the latest windows. Seasons keep their shape."""
        if self.fit is None or not self.past.waiting:
            return
        moved = (self.evidence >= 0.5) & (True if which is None else which)
        self.river = None
        self.clear(moved)
        self.anchor.lift(moved)
        if self.first_days and min(windows, len(self.past.waiting)) > self.windows:
            # The incident has seen more of the day than the baseline. Its first window is mixed.
            self.past.begin_again(windows - 1)
            self.anchor.lift(~self.anchor.given)
            self.refit(rules)
            return
        later = self.past.adopt_incident(moved, windows, rules)
        self.refit(rules)  # it may have been held at its anchor, away from its history
        residual = later.mean - np.array([self.fit.expected(time) for time in later.time])
        trust = np.array([[0.01 if self.unmet(time) else 1.0] for time in later.time])
        self.past.shift(np.where(moved, robust.mean(residual, later.count * trust), 0))
        self.anchor.lift(moved)
        self.refit(rules)

    def rechannel(self, channels: Sequence[Channel], forget: Collection[str] = ()) -> None:
        """Follow other channels, keeping the past of those that stay, but not of these fields."""
        places = {c: i for i, c in enumerate(self.channels) if c.field not in forget}
        which = np.array([places.get(channel, -1) for channel in channels], np.int64)
        self.channels, self.state, self.river = list(channels), picked(self.state, which, 0), None
        self.anchor = self.anchor.rechannel(which)
        self.past.rechannel(which)
        if self.first_days:
            self.first_days.rechannel(which)
        if self.first_weeks:
            self.first_weeks.rechannel(which)
        if self.fit:
            self.fit = Fit(*[picked(part, which, 0) for part in msgspec.structs.astuple(self.fit)])
        self.__dict__.clear()

    @cached_property
    def drifts(self) -> Mask:
        return np.array([channel.kind == "drift" for channel in self.channels], bool)

    @cached_property
    def _rises(self) -> Mask:
        return np.array([channel.rises for channel in self.channels], bool)

    @cached_property
    def _located(self) -> Mask:
        return np.array([channel.change == "location" for channel in self.channels], bool)

    @cached_property
    def _plain(self) -> Mask:
        return np.array([c.change in ("location", "relation") for c in self.channels], bool)

    def _fields_of(self, which: Mask) -> set[str]:
        """The fields whose level or mix is among these channels; "" stands for the volume."""
        chosen = (self.channels[c] for c in np.flatnonzero(which).tolist())
        return {c.field for c in chosen if c.change in ("location", "relation", "share", "volume")}

    def _threshold(self, rules: Rules) -> float:
        """The normal score at which all the channels together spend the budget (Bonferroni)."""
        chances = rules.budget * max(len(self.channels), 1) * TESTS
        return -NormalDist().inv_cdf(min(0.1, 0.5 / chances))

    def _weigh(self, state: Floats, fit: Fit, reading: Reading, time: float, rules: Rules) -> None:
        expected, hour = fit.expected(time), fit.hour_factor(time)
        residual, count, variance = ev.residuals(
            reading, fit.ready, expected, fit.within, fit.between, hour, self._plain
        )
        if self.first_weeks:
            residual = self.first_weeks.excess(residual, state[ev.SHIFT], time)
        ev.weigh(
            state,
            residual,
            count,
            variance,
            fit.jump,
            fit.variance,
            fit.sd,
            fit.freedom,
            fit.wildness,
            self._rises,
            self._threshold(rules),
            rules.min_effect,
        )

    def _by_river(self, fit: Fit, rules: Rules) -> Mask:
        if self.river is None or self.river.name != rules.detector:
            self.river = RiverDetectors(rules.detector)
        state = self.state
        state[ev.BEST] = np.where(state[ev.SHIFT], state[ev.BEST], state[ev.PLAIN + 2])
        raised = self.river.update(state[ev.SCORE]) & ~(self._rises & (state[ev.BEST] < 0))
        return np.asarray(raised & (fit.effects(state[ev.BEST]) >= rules.min_effect))

    def _follow_location(self, alarmed: Ints) -> None:
        """A field that is back in its place does not wait for alarms that its move had caused."""
        channels = {c: self.channels[c] for c in alarmed.tolist()}
        ended = [it for c, it in channels.items() if not self.state[ev.SHIFT, c]]
        if back := {(it.segment, it.field) for it in ended if it.change == "location"}:
            theirs = (c for c, it in channels.items() if (it.segment, it.field) in back)
            self.clear([c for c in theirs if self.state[ev.RECOVERY, c] > 0])

    def _alarms(self, state: Floats, which: Ints, line: int, time: float) -> list[Alarm]:
        if self.fit is None or not len(which):
            return []
        columns = (
            state[line],
            self.fit.expected(time),
            self.fit.effects(state[line]),
            np.maximum(state[ev.AGE], 1).astype(int),
            state[ev.RECOVERY] > 0,
            self.fit.season > 0,
        )
        figures = zip(which.tolist(), *(part[which].tolist() for part in columns), strict=True)
        return [Alarm(c, self.channels[c], *rest) for c, *rest in figures]
