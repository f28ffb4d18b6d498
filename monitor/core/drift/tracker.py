"""Follows a set of channels from window to window: their baseline, and which are in alarm."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from statistics import NormalDist

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Mask, picked
from monitor.core.drift import evidence as ev
from monitor.core.drift import robust, seasons
from monitor.core.drift.channels import POWERS, Channel, Reading, Rules, means
from monitor.core.drift.fit import LEAST_WINDOWS, Fit, fit
from monitor.core.drift.gradual import FIRST_DAYS, LONGEST_WINDOW, LOOK_BACK, is_gradual
from monitor.core.drift.history import MOST_WINDOWS, History, room
from monitor.core.drift.river_detectors import RiverDetectors

QUARANTINE = 16  # windows wait this long to be learned, since an alarm comes after its onset
BLIP = 6  # windows of an incident that was no more than a burst and its recovery
TESTS = 3  # independent chances of a false alarm that a channel's moving averages amount to
PINNED_WINDOWS, PINNED_SECONDS = 200, 4 * 7 * seasons.DAY  # a pinned baseline is then complete
COSTLY = 250_000  # cells of history, beyond which a fit is made less often
SEASONAL = ("drift", "novelty")  # the kinds that a time of day can account for
YOUNG = 15 * seasons.DAY  # of history, before which a weekly season cannot be known
CREEP = {False: 0.25, True: 0.5}  # standard deviations that a pinned or following level may move


class Alarm(msgspec.Struct, frozen=True):
    index: int  # among the tracker's channels
    channel: Channel
    shift: float  # of the channel's mean, in its own units
    expected: float
    effect: float
    age: int  # windows since the onset
    fading: bool  # the latest windows look normal again
    seasonal: bool


class Tracker(msgspec.Struct, dict=True):
    """Call `learn` for each window of the warm-up, then `refit`, then `step` for each window."""

    channels: list[Channel]
    history: History
    moments: Floats
    state: Floats  # see `evidence`
    anchor: Floats  # each channel's agreed level, how well that is known, and 1 if it was given
    fit: Fit | None = None
    learned: list[History] = []  # since the last fit
    waiting: list[History] = []  # in quarantine, or in an open incident
    incident: Floats | None = None  # the moments of the windows of an open incident
    blip: int = 0  # its windows
    windows: int = 0  # learned
    lately: list[Floats] | None = None  # in the first days, the latest windows' means
    moving: set[str] = set()  # and the fields that have been seen to move smoothly
    river: RiverDetectors | None = None

    @classmethod
    def of(cls, channels: Sequence[Channel]) -> "Tracker":
        n = len(channels)
        empty = History.of(np.zeros((POWERS, n)), 0)[:0]
        state, anchor = np.zeros((ev.LINES, n)), np.full((3, n), np.nan)
        return cls(list(channels), empty, np.zeros((POWERS + 2, n)), state, anchor)

    def learn(self, reading: Reading, time: float, rules: Rules) -> None:
        """`time` is the local time of the window's middle, or NaN."""
        self.moments += _moments(reading)
        self.learned.append(History.of(reading, time))
        if not self.windows:
            self.unfold(rules)
        if self.fit is None:
            self._note(reading)
        self.windows += 1
        if len(self.learned) >= room(len(self.channels)) // 4:
            self._file(rules)

    def unfold(self, rules: Rules) -> None:
        """The stream's first days begin here."""
        self.lately = [] if rules.unfolding and rules.window <= LONGEST_WINDOW else None

    def refit(self, rules: Rules) -> None:
        self._file(rules)
        if self.history.suspect.all():
            return
        old, least = self.fit, math.ceil(0.75 * min(LEAST_WINDOWS, self.windows))
        self.fit = new = fit(self.history, self.moments, self.channels, rules, least)
        level = new.profile.mean(axis=0)
        records = np.maximum(robust.mean(self.history.count), 1e-9)
        known, was = (f.sd[-1] * np.sqrt(f.within / records + f.between) for f in (new, old or new))
        reseasoned = new.season != (old or new).season
        # Evidence that was gathered against a much rougher fit says nothing about this one.
        self.clear((reseasoned | (known < 0.6 * was)) & (self.state[ev.SHIFT] == 0))
        fresh = np.isnan(self.anchor[0]) | reseasoned
        fresh |= (new.season > 0) & (self.history.seconds < YOUNG)  # its week is still filling in
        self.anchor[1] = np.where(
            (fresh | np.isnan(self.anchor[1])) & new.ready, known, self.anchor[1]
        )
        self.anchor[0] = np.where(fresh & new.ready & (self.anchor[2] != 1), level, self.anchor[0])
        if self.history.seconds >= FIRST_DAYS:
            self.lately, self.moving = None, set()
        if self.lately is not None:
            wanders = (new.between > new.within / records) & (new.sd[2] > 0.6 * new.sd[0])
            located = (self.channels[c] for c in np.flatnonzero(wanders))
            self.moving |= {c.field for c in located if c.change == "location" and not c.segment}
        new.ready[self._idle_tails(new)] = False
        if self.lately is None:
            self._check_creep(new, level - self.anchor[0], rules)

    def step(self, reading: Reading, time: float, rules: Rules) -> None:
        """Judge a window. Read `alarms` after it, then call `settle`."""
        if self.fit is None:
            return
        state = self.state = np.asfortranarray(self.state)  # a channel at a time is quicker
        alarmed = np.flatnonzero(state[ev.SHIFT])
        self._weigh(state, self.fit, reading, time, rules)
        self._follow_location(alarmed)
        raised = state[ev.EVIDENCE] >= 1
        if rules.detector != "ewma":
            if self.river is None or self.river.name != rules.detector:
                self.river = RiverDetectors(rules.detector)
            state[ev.BEST] = np.where(state[ev.SHIFT], state[ev.BEST], state[ev.PLAIN + 2])
            raised = self.river.update(state[ev.SCORE]) & ~(self._rises & (state[ev.BEST] < 0))
            raised &= self._effects(self.fit, state[ev.BEST]) >= rules.min_effect
        raised &= state[ev.SHIFT] == 0
        self._note(reading)
        if self.lately is not None:
            self._excuse_gradual(raised, self.lately, self.fit, rules)
        state[ev.SHIFT, raised] = state[ev.BEST, raised]

    def settle(self, reading: Reading, time: float, rules: Rules, calm: bool) -> None:
        """Let the baseline have the window, unless it turns out to be part of an incident."""
        if not calm:
            if self.incident is None:
                self.waiting = [_marked(line, suspect=True) for line in self.waiting]
            self.incident = _moments(reading) + (0 if self.incident is None else self.incident)
            self.waiting.append(History.of(reading, time, suspect=True))
            self.blip += 1
            del self.waiting[: -min(MOST_WINDOWS, room(len(self.channels)) // 2)]
            return
        if self.incident is not None and self.blip <= min(BLIP, self.windows // 10):
            # It passed at once. One such cannot move a fit, and many are the stream's nature.
            self.waiting = [_marked(line, suspect=False) for line in self.waiting]
        self.incident, self.blip = None, 0
        if not rules.following and self.complete:
            self.waiting = [*self.waiting[-QUARANTINE:], History.of(reading, time)]
            return
        self.moments += _moments(reading)
        self.waiting.append(History.of(reading, time))
        ripe, self.waiting = self.waiting[:-QUARANTINE], self.waiting[-QUARANTINE:]
        sound = [line for line in ripe if not line.suspect[0]]
        if len(sound) < len(ripe) and self.history.seconds < YOUNG:
            # Until seasons are known, a past incident may have been the first night or weekend.
            past = History.join([line for line in ripe if line.suspect[0]])
            self.learned += [past.by_slot(self._slot(rules))] if past.seconds >= 1800 else []
        self.learned += sound
        self.windows += len(sound)
        if self._due(rules):
            self.refit(rules)

    def _due(self, rules: Rules) -> bool:
        """Fits are frequent while they change much, and then rare enough to cost little."""
        due = max(4, min(self.windows, MOST_WINDOWS) // 6)
        if self.history.mean.size > COSTLY:
            due = min(self.windows // 2, 3 * len(self.history))
        if rules.window:
            due = min(due, max(24, int(seasons.DAY // rules.window)))
        if self.fit and self.learned and len(self.learned) % LEAST_WINDOWS == 0:
            shown = sum(line.count[0] > 0 for line in self.learned[-LEAST_WINDOWS:])
            due *= not np.any(~self.fit.ready & (shown >= LEAST_WINDOWS // 2))  # a new channel
        return len(self.learned) >= max(due, 1)

    @property
    def complete(self) -> bool:
        """Whether there is history enough for a pinned baseline, late channels included."""
        seconds = self.history.seconds
        seasonal = not seconds or seconds >= PINNED_SECONDS
        return self.windows >= PINNED_WINDOWS and seasonal

    @property
    def evidence(self) -> Floats:
        result: Floats = np.maximum(self.state[ev.EVIDENCE], self.state[ev.SHIFT] != 0)
        return result

    def alarms(self, time: float) -> list[Alarm]:
        return self._alarms(self.state, np.flatnonzero(self.state[ev.SHIFT]), ev.SHIFT, time)

    def peek(self, reading: Reading, time: float, rules: Rules) -> list[Alarm]:
        """The alarms that a reading would raise on its own. Nothing is remembered."""
        if self.fit is None:
            return []
        state = np.zeros_like(self.state, order="F")
        self._weigh(state, self.fit, reading, time, rules)
        return self._alarms(state, np.flatnonzero(state[ev.EVIDENCE] >= 1), ev.BEST, time)

    def residuals(self, reading: Reading, time: float) -> Floats:
        if self.fit is None:
            return np.full(len(self.channels), np.nan)
        return np.where(self.fit.ready, means(reading) - self.fit.expected(time), np.nan)

    def clear(self, which: Mask | Ints | list[int]) -> None:
        """Forget what these channels have seen lately, since something else accounts for it."""
        self.state[:, which] = 0

    def accept(self, rules: Rules, windows: int, which: Mask | None = None) -> None:
        """Move the baseline to the level of the latest windows. Seasons keep their shape."""
        if self.fit is None or not self.waiting:
            return
        self._file(rules)
        lately = History.join(self.waiting[-max(1, (windows + 1) // 2) :])
        moved = (self.evidence >= 0.5) & (True if which is None else which)
        if self.incident is not None:
            self.moments = np.where(moved & (self.incident[0] > 0), self.incident, self.moments)
        self.history = self.history[~self.history.suspect]
        self.moving = set()
        self.waiting, self.incident, self.river, self.lately = [], None, None, None
        self.clear(moved)
        self.anchor[:, moved] = np.nan
        self.refit(rules)  # it may have been held at its anchor, away from its history
        residual = lately.mean - np.array([self.fit.expected(time) for time in lately.time])
        mean = self.history.mean + np.where(moved, robust.mean(residual, lately.count), 0)
        self.history = msgspec.structs.replace(self.history, mean=mean.astype(np.float32))
        self.anchor[:, moved] = np.nan
        self.refit(rules)

    def rechannel(self, channels: Sequence[Channel], forget: Collection[str] = ()) -> None:
        """Follow other channels, keeping the past of those that stay."""
        places = {c: i for i, c in enumerate(self.channels) if c.field not in forget}
        which = np.array([places.get(channel, -1) for channel in channels], np.int64)
        self.channels, self.history = list(channels), self.history.columns(which)
        self.learned = [line.columns(which) for line in self.learned]
        self.waiting = [line.columns(which) for line in self.waiting]
        self.moments, self.state = picked(self.moments, which, 0), picked(self.state, which, 0)
        self.anchor = picked(self.anchor, which, np.nan)
        if self.incident is not None:
            self.incident = picked(self.incident, which, 0)
        self.lately = self.lately and [picked(line, which, np.nan) for line in self.lately]
        if self.fit:
            self.fit = Fit(*[picked(part, which, 0) for part in msgspec.structs.astuple(self.fit)])
        if (which < 0).any():  # even a pinned baseline must now learn these
            self.windows = min(self.windows, PINNED_WINDOWS // 2)
        self.river = None
        self.__dict__.clear()

    @cached_property
    def drifts(self) -> Mask:
        return np.array([channel.kind == "drift" for channel in self.channels], bool)

    @cached_property
    def _rises(self) -> Mask:
        return np.array([channel.rises for channel in self.channels], bool)

    @cached_property
    def _plain(self) -> Mask:
        return np.array([c.change in ("location", "relation") for c in self.channels], bool)

    def _follow_location(self, alarmed: Ints) -> None:
        """A field that is back in its place is not kept waiting for what only followed from the move."""
        channels = {c: self.channels[c] for c in alarmed.tolist()}
        ended = [it for c, it in channels.items() if not self.state[ev.SHIFT, c]]
        if back := {(it.segment, it.field) for it in ended if it.change == "location"}:
            theirs = (c for c, it in channels.items() if (it.segment, it.field) in back)
            self.clear([c for c in theirs if self.state[ev.RECOVERY, c] > 0])

    def _note(self, reading: Reading) -> None:
        if self.lately is not None:
            kept = self.lately[1 - LOOK_BACK :]
            self.lately = [*kept, means(reading).astype(np.float32)]

    def _excuse_gradual(self, raised: Mask, lately: list[Floats], fit: Fit, rules: Rules) -> None:
        stirring = (self.state[ev.EVIDENCE] >= 0.6) & (self.state[ev.SHIFT] == 0)
        for c in np.flatnonzero(stirring & (fit.season == 0)):
            channel = self.channels[c]
            first = channel.change == "location" and channel.field not in self.moving
            asked = channel.kind in SEASONAL and (raised[c] or first)
            if asked and is_gradual(np.array([line[c] for line in lately]), rules.window):
                raised[c] = False
                self.moving |= {channel.field} if first and channel.segment is None else set()
        for c in np.flatnonzero(raised):  # a field on the move stretches its ruler
            channel = self.channels[c]
            raised[c] = channel.change != "spread" or channel.field not in self.moving

    def _idle_tails(self, fit: Fit) -> Mask:
        """A field that has or may have a season passes its old ends every day."""
        seasonal = {self.channels[c].field for c in np.flatnonzero((fit.season > 0) & self._plain)}
        unsure = self.lately is not None
        return np.array(
            [c.change == "tails" and (unsure or c.field in seasonal) for c in self.channels], bool
        )

    def _threshold(self, rules: Rules) -> float:
        """The normal score at which all the channels together spend the budget (Bonferroni)."""
        chances = rules.budget * max(len(self.channels), 1) * TESTS
        return -NormalDist().inv_cdf(min(0.1, 0.5 / chances))

    def _weigh(self, state: Floats, fit: Fit, reading: Reading, time: float, rules: Rules) -> None:
        count = np.maximum(reading[0], 1e-9)
        variance = (fit.within / count + fit.between) * fit.hour_factor(time)
        # A window whose own records scatter more is that much less sure of its mean (Welch).
        own = (reading[2] - reading[1] ** 2 / count) / np.maximum(count - 1, 1)
        noise = np.maximum(fit.within, own * (count >= 8) * self._plain) / count
        variance = np.maximum(variance, noise + fit.between * np.minimum(fit.hour_factor(time), 1))
        ev.weigh(
            state,
            self.residuals(reading, time),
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

    def _effects(self, fit: Fit, shift: Floats) -> Floats:
        size = np.abs(shift)
        return size / np.sqrt(fit.variance + fit.jump * size / 2 + 1e-30)

    def _alarms(self, state: Floats, which: Ints, line: int, time: float) -> list[Alarm]:
        if self.fit is None or not len(which):
            return []
        expected, effects = self.fit.expected(time), self._effects(self.fit, state[line])
        columns = (
            state[line],
            expected,
            effects,
            np.maximum(state[ev.AGE], 1).astype(int),
            state[ev.RECOVERY] > 0,
            self.fit.season > 0,
        )
        figures = zip(which.tolist(), *(part[which].tolist() for part in columns), strict=True)
        return [Alarm(c, self.channels[c], *rest) for c, *rest in figures]

    def _slot(self, rules: Rules) -> int:
        return seasons.slot_of(rules.window, len(self.channels))

    def _file(self, rules: Rules) -> None:
        if self.learned:
            history = History.join([self.history, *self.learned])
            history = history[~(history.time > history.time[-1] + seasons.DAY)]  # a wild clock's
            if history.seconds > seasons.DAY:  # a reference without times has served its turn
                history = history[~np.isnan(history.time)]
            self.history = history.bounded(self._slot(rules))
            self.learned = []

    def _check_creep(self, fit: Fit, moved: Floats, rules: Rules) -> None:
        """A level that has crept far from its anchor is wear: go back to the anchor, in alarm."""
        far = self._effects(fit, moved) >= max(CREEP[rules.following], rules.min_effect)
        far &= np.abs(moved) > self._threshold(rules) * self.anchor[1]
        far &= fit.ready & ~(self._rises & (moved < 0))
        fit.profile[:, far] -= moved[far]
        # Should it recover, only a further move is news again.
        self.anchor[1, far] = 1.5 * np.abs(moved[far]) / self._threshold(rules)
        self.state[ev.SHIFT, far], self.state[ev.AGE, far] = moved[far], self.windows


def _moments(reading: Reading) -> Floats:
    squares = np.maximum(reading[2] - reading[1] ** 2 / np.maximum(reading[0], 1e-9), 0)
    return np.vstack([reading, squares, np.maximum(reading[0] - 1, 0)])


def _marked(line: History, suspect: bool) -> History:
    return msgspec.structs.replace(line, suspect=np.array([suspect]))
