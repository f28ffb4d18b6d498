"""Which windows a tracker learns from, and when it is time to fit them again."""

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.core.arrays import Floats, Ints, Mask, kernel, picked
from monitor.core.drift.channels import POWERS, Reading, Rules
from monitor.core.drift.fit import LEAST_WINDOWS
from monitor.core.drift.history import MOST_WINDOWS, History, room
from monitor.core.drift.seasons import DAY, HOUR, is_weekend, slot_of

QUARANTINE = 16  # windows wait this long to be learned, since an alarm comes after its onset
BLIP = 6  # windows of an incident that was no more than a burst and its recovery
PINNED_WINDOWS, PINNED_SECONDS = 200, 4 * 7 * DAY  # a pinned baseline is then complete
YOUNG = 15 * DAY  # of history, before which a weekly season cannot be known
COSTLY = 250_000  # cells of history, beyond which a fit is made less often


class Past(msgspec.Struct):
    history: History
    moments: Floats  # the sum of the readings, then the squares within windows and their freedom
    fresh: list[History] = []  # learned, but not yet in `history`
    waiting: list[History] = []  # in quarantine, or in an open incident
    incident: Floats | None = None  # the moments of an open incident's windows
    incident_windows: int = 0
    windows: int = 0  # learned
    newest: int = 0  # how many of those came before the newest channel

    @classmethod
    def of(cls, channels: int) -> "Past":
        empty = History.of(np.zeros((POWERS, channels)), 0)[:0]
        return cls(empty, np.zeros((POWERS + 2, channels)))

    @property
    def young(self) -> bool:
        return self.history.seconds < YOUNG

    def learn(self, reading: Reading, time: float, rules: Rules) -> None:
        self.moments += _moments(reading)
        self.fresh.append(History.of(reading, time))
        self.windows += 1
        if len(self.fresh) >= self._room // 4:
            self.file(rules)

    def set_aside(self, reading: Reading, time: float) -> None:
        """Take a window of an incident, which also taints those in quarantine."""
        if self.incident is None:
            self._mark(suspect=True)
        self.incident = _moments(reading) + (0 if self.incident is None else self.incident)
        self.incident_windows += 1
        self.waiting.append(History.of(reading, time, suspect=True))
        del self.waiting[: -min(MOST_WINDOWS, self._room // 2)]

    def take(self, reading: Reading, time: float, rules: Rules, suspect: bool) -> None:
        """Take a calm window, and learn those that have waited long enough."""
        if 0 < self.incident_windows <= min(BLIP, self.windows // 10):
            self._mark(suspect=False)  # one such cannot move a fit; many are the stream's nature
        self.incident, self.incident_windows = None, 0
        self.waiting.append(History.of(reading, time, suspect))
        ripe, self.waiting = self.waiting[:-QUARANTINE], self.waiting[-QUARANTINE:]
        seasoned = not self.history.seconds or self.history.seconds >= PINNED_SECONDS
        if not rules.following and seasoned and self.windows - self.newest >= PINNED_WINDOWS:
            return
        self.moments += _moments(reading)
        sound = [line for line in ripe if not line.suspect[0]]
        if len(sound) < len(ripe) and HOUR < self.history.seconds < YOUNG + DAY:
            # Until seasons are known, a past incident may have been the first night or weekend.
            suspects = History.join([line for line in ripe if line.suspect[0]])
            self.fresh += [suspects.by_slot(self._slot(rules))]
        self.fresh += sound
        self.windows += len(sound)

    def due(self, rules: Rules, ready: Mask) -> bool:
        """Fits are frequent while they change much, and then rare enough to cost little."""
        due = max(4, min(self.windows, MOST_WINDOWS) // 6)
        if self.history.mean.size > COSTLY:
            due = min(self.windows // 2, 3 * len(self.history))
        if rules.window:
            due = min(due, max(24, int(DAY // rules.window)))
        if self.fresh and len(self.fresh) % LEAST_WINDOWS == 0:
            shown = sum(line.count[0] > 0 for line in self.fresh[-LEAST_WINDOWS:])
            if np.any(~ready & (shown >= LEAST_WINDOWS // 2)):
                return True
        return len(self.fresh) >= max(due, 1)

    def file(self, rules: Rules) -> None:
        if self.fresh:
            history = History.join([self.history, *self.fresh])
            history = history[~(history.time > history.time[-1] + DAY)]  # a wild clock's
            if history.seconds > DAY:  # a reference without times has served its turn
                history = history[~np.isnan(history.time)]
            self.history, self.fresh = history.bounded(self._slot(rules)), []

    def adopt_incident(self, moved: Mask, windows: int, rules: Rules) -> History:
        """End the open incident, whose noise these channels keep. Returns its later half."""
        self.file(rules)
        later = History.join(self.waiting[-max(1, (windows + 1) // 2) :])
        if self.incident is not None:
            self.moments = np.where(moved & (self.incident[0] > 0), self.incident, self.moments)
        self.history = self.history[~self.history.suspect | is_weekend(self.history.time)]
        self.waiting, self.incident, self.incident_windows = [], None, 0
        return later

    def backfill(self, channel: int, events: Mask, clump: float) -> None:
        """Give a channel that has read nothing these events, a stretch in each latest window."""
        parts = np.array_split(events, min(LEAST_WINDOWS, len(self.history), len(events)))
        for line, part in enumerate(parts, -len(parts)):
            reading = np.array([[len(part)]] + [[part.sum()]] * (POWERS - 1)) / clump
            self.moments[:, channel] += _moments(reading)[:, 0]
            self.history.count[line, channel] = reading[0, 0]
            self.history.mean[line, channel] = part.mean()

    def begin_again(self, windows: int) -> None:
        """Let the open incident's last windows be all that is known."""
        lines = History.join(self.waiting[-windows:])
        self.history = replace(lines, suspect=np.zeros(len(lines), bool))
        self.moments = self.moments if self.incident is None else self.incident
        self.fresh, self.waiting, self.incident, self.incident_windows = [], [], None, 0
        self.windows, self.newest = len(lines), 0

    def shift(self, by: Floats) -> None:
        self.history = replace(self.history, mean=(self.history.mean + by).astype(np.float32))

    def rechannel(self, which: Ints) -> None:
        self.history, self.moments = self.history.columns(which), picked(self.moments, which, 0)
        self.fresh = [line.columns(which) for line in self.fresh]
        self.waiting = [line.columns(which) for line in self.waiting]
        self.incident = None if self.incident is None else picked(self.incident, which, 0)
        self.newest = self.windows if (which < 0).any() else self.newest

    @property
    def _room(self) -> int:
        return room(self.moments.shape[1])

    def _slot(self, rules: Rules) -> int:
        return slot_of(rules.window, self.moments.shape[1])

    def _mark(self, suspect: bool) -> None:
        self.waiting = [replace(line, suspect=np.array([suspect])) for line in self.waiting]


@kernel
def _moments(reading: Reading) -> Floats:
    moments = np.empty((POWERS + 2, reading.shape[1]))
    for c in range(reading.shape[1]):
        for power in range(POWERS):
            moments[power, c] = reading[power, c]
        moments[POWERS, c] = max(reading[2, c] - reading[1, c] ** 2 / max(reading[0, c], 1e-9), 0)
        moments[POWERS + 1, c] = max(reading[0, c] - 1, 0)
    return moments
