"""Asks the broker about the topics, off the loop's thread.

A consumer whose broker is down just returns nothing, and its lag looks healthy. Only a question
that needs an answer tells the two apart.
"""

import logging
import threading
import time
from collections.abc import Collection
from typing import NamedTuple

from monitor.errors import UserError
from monitor.kafka.client import Admin, Client, Fault, Offsets, Refused, Topic

log = logging.getLogger(__name__)

PROBE_SECONDS = 1.0
COMMIT_SECONDS = 5.0
RECOVERY_SECONDS = 15.0  # that producers get to reconnect and send what they have kept


class Sighting(NamedTuple):
    topics: dict[str, Topic]
    asked: float  # on the monotonic clock; what it says is no older than this
    recovering: bool


class Probe:
    """Also commits the group's offsets where it may. They serve lag tools, and are never read."""

    def __init__(self, client: Client, topics: Collection[str]) -> None:
        self.sighting: Sighting | None = None  # None while the broker does not answer
        self.fault: str | None = None
        self.fatal: UserError | None = None  # only before the first answer
        self.to_commit: Offsets = {}
        self._client, self._topics = client, topics
        self._admin: Admin | None = None
        self._committed: Offsets = {}
        self._next_commit, self._may_commit = 0.0, True
        self._stopping, self._wake, self._news = False, threading.Event(), threading.Condition()
        self._thread = threading.Thread(target=self._run, name="probe", daemon=True)
        self._thread.start()

    def fresh(self, timeout: float) -> Sighting | None:
        """A sighting that is asked for now, or None if it does not come in time."""
        now = time.monotonic()
        self._wake.set()
        with self._news:
            came = self._news.wait_for(lambda: self.sighting and self.sighting.asked > now, timeout)
        return self.sighting if came else None

    def close(self) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(2)

    def _run(self) -> None:
        answered, recovered = False, 0.0
        while True:
            began = time.monotonic()
            try:
                self._admin = self._admin or self._client.admin()
                topics = self._admin.describe(self._topics)
                self.sighting = Sighting(topics, began, recovering=began < recovered)
                if self.fault:
                    log.info("Kafka answers again")
                self.fault, answered = None, True
            except (Fault, UserError) as error:
                if not answered and isinstance(error, Refused | UserError):
                    refusal = UserError(f"Kafka refused the monitor: {error}")
                    self.fatal = error if isinstance(error, UserError) else refusal
                    return
                self._lose(str(error))
                recovered = time.monotonic() + RECOVERY_SECONDS
            with self._news:
                self._news.notify_all()
            self._wake.wait(PROBE_SECONDS)
            self._wake.clear()
            stopping = self._stopping
            if self._admin and (stopping or began >= self._next_commit):
                self._commit(self._admin)
            if stopping:
                break
        if self._admin:
            self._admin.close()

    def _lose(self, fault: str) -> None:
        if not self.fault:
            log.error("Kafka does not answer, and the monitor keeps trying: %s", fault)
        self.sighting, self.fault = None, fault
        if self._admin:
            self._admin.close()
            self._admin = None

    def _commit(self, admin: Admin) -> None:
        offsets, self._next_commit = self.to_commit, time.monotonic() + COMMIT_SECONDS
        if self._may_commit and offsets != self._committed:
            try:
                admin.commit(offsets)
                self._committed = offsets
            except Refused:
                log.info("no right to commit offsets: lag tools will not see this monitor")
                self._may_commit = False
            except Fault as fault:
                log.debug("offsets were not committed: %s", fault)
