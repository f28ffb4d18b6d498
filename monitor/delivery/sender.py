"""One thread for each destination, so that a dead one delays nothing else."""

import random
import threading
import time

from monitor.delivery.destinations.base import Destination, Failed, Gone, Refused
from monitor.delivery.outbox import Entry, Outbox

FIRST_WAIT, LONGEST_WAIT = 0.5, 60.0  # seconds between attempts
REPEAT_EVERY = 60.0  # seconds, as Prometheus does with its own alerts
GIVE_UP_AFTER = 1500  # refusals of one message, which take about a day


def backoff(failures: int) -> float:
    longest = min(LONGEST_WAIT, FIRST_WAIT * 2.0 ** min(failures - 1, 20))
    return longest * random.uniform(0.75, 1)


def _in_safe_words(error: Exception) -> str:
    """Its kind, and what the system said. A library's own text may quote an address with a key."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, OSError) and cause.strerror:
            return f"{type(error).__name__}: {cause.strerror}"
        cause = cause.__cause__ or cause.__context__
    return type(error).__name__


class Sender(threading.Thread):
    def __init__(self, destination: Destination, outbox: Outbox) -> None:
        super().__init__(name=f"delivery-{outbox.name}", daemon=True)
        self._destination, self._outbox = destination, outbox
        self._stopping = threading.Event()
        self._failures = 0  # in a row
        self._repeat_at = 0.0

    def stop(self) -> None:
        self._stopping.set()
        with self._outbox.changed:
            self._outbox.changed.notify_all()

    def run(self) -> None:
        while not self._stopping.is_set():
            with self._outbox.changed:
                entry = self._outbox.next()
                if entry is None and not self._stopping.is_set():
                    self._outbox.changed.wait(1)
            if entry:
                self._attempt(entry)
            if time.monotonic() >= self._repeat_at and not self._stopping.is_set():
                self._repeat_at = time.monotonic() + REPEAT_EVERY
                # Asking also clears out what has resolved, so every sender does.
                if self._outbox.standing() and self._destination.forgets:
                    self._attempt(None)
        self._destination.close()

    def _attempt(self, entry: Entry | None) -> None:
        """Sends the entry or, without one, all that is standing."""
        try:
            if entry:
                self._destination.send(entry.message)
            else:
                self._destination.repeat(self._outbox.standing())
        except Exception as error:  # whatever it is, the thread must outlive it
            failure = error if isinstance(error, Failed) else Failed(_in_safe_words(error))
            self._outbox.failed(str(failure))
            self._recover(entry, failure)
        else:
            self._failures = 0
            self._outbox.succeeded(entry)
            self._stopping.wait(self._destination.pause)

    def _recover(self, entry: Entry | None, failure: Failed) -> None:
        if isinstance(failure, Gone):
            self._stopping.set()
        elif isinstance(failure, Refused) and entry:
            entry.refusals += 1
            entry.not_before = time.monotonic() + backoff(entry.refusals)
            if entry.refusals >= GIVE_UP_AFTER:
                self._outbox.drop(entry, str(failure))
            self._stopping.wait(max(FIRST_WAIT, failure.retry_after))
        else:
            self._failures += 1
            self._stopping.wait(max(backoff(self._failures), failure.retry_after))
