"""When a checkpoint is due, if no alert calls for one at once. It is handed the time."""

CALM_SECONDS = 5.0  # a trickle of records is cheap to read again, and not worth the disk's wear
BUSY_SECONDS = 0.25
BUSY_RECORDS = 1000
MOST_SHARE = 0.04  # of the time goes to checkpoints
LONGEST_SECONDS = 30.0


class Pace:
    def __init__(self, calm_seconds: float = CALM_SECONDS) -> None:
        self._calm = calm_seconds
        self.records = 0  # since the last checkpoint
        self._before = 0  # in the last one, so that the tail of a burst is saved as promptly
        self._last = self._cost = 0.0

    def is_due(self, now: float) -> bool:
        least = BUSY_SECONDS if max(self.records, self._before) >= BUSY_RECORDS else self._calm
        return now - self._last >= min(max(least, self._cost / MOST_SHARE), LONGEST_SECONDS)

    def done(self, began: float, ended: float) -> None:
        self._before, self.records = self.records, 0
        self._last, self._cost = ended, ended - began
