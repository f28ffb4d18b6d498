"""A sensor that stops sending, while the rest of its stream goes on."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, Ints, Mask
from monitor.core.findings import Finding
from monitor.core.quality.silence import MARGIN, no_data

OVERDUE = 25  # records that a segment should have sent by now
SUSPECT = 8
SEEN, SINCE, WINDOWS, HABIT, LAST_TIME = range(5)  # absences are counted in the stream's records


class Absence(msgspec.Struct):
    segments: Floats = msgspec.field(default_factory=lambda: np.zeros((5, 0)))

    def follow(self, group: Ints, count: int, judging: bool) -> None:
        self.segments = np.pad(self.segments, [(0, 0), (0, count - self.segments.shape[1])])
        s, heard = self.segments, np.bincount(group, minlength=count)
        # An absence that was reported becomes a habit only when it has happened twice.
        reported = (heard > 0) & self._overdue(OVERDUE) & judging
        length = np.where(reported, np.minimum(s[SINCE], s[LAST_TIME]), s[SINCE])
        s[HABIT] = np.maximum(s[HABIT], length * (heard > 0))
        s[LAST_TIME] = np.where(reported, s[SINCE], s[LAST_TIME])
        s[SEEN] += heard
        away = (heard == 0) & (s[SEEN] > 0)
        s[SINCE], s[WINDOWS] = (s[SINCE] + len(group)) * away, (s[WINDOWS] + 1) * away

    @property
    def suspected(self) -> bool:
        return bool(self._overdue(SUSPECT).any())

    def findings(self, names: list[str | None]) -> list[Finding]:
        gone = np.flatnonzero(self._overdue(OVERDUE))
        return [no_data(0, names[g], int(self.segments[WINDOWS, g])) for g in gone]

    def accept(self) -> None:
        self.segments *= ~self._overdue(OVERDUE)

    def _overdue(self, records: int) -> Mask:
        s = self.segments
        due = s[SINCE] * s[SEEN] / np.maximum(s[SEEN].sum() - s[SINCE], 1)
        return np.asarray((due >= records) & (s[SEEN] >= 100) & (s[SINCE] > MARGIN * s[HABIT]))
