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
from monitor.kafka.client import Admin, Client, Fault, Refused, Topic

log = logging.getLogger(__name__)

PROBE_SECONDS = 1.0
RECOVERY_SECONDS = 15.0  # that producers get to reconnect and send what they have kept


class Sighting(NamedTuple):
    topics: dict[str, Topic]
    troubled: dict[str, str]  # why each of these topics cannot be read, while the others can
    asked: float  # on the monotonic clock; what it says is no older than this
    recovering: bool


class Probe:
    def __init__(self, client: Client, topics: Collection[str]) -> None:
        self.sighting: Sighting | None = None  # None while the broker does not answer
        self.fatal: UserError | None = None  # only before the first answer
        self._client, self._topics = client, topics
        self._admin: Admin | None = None
        self._answered, self._failing, self._recovered = False, False, 0.0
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
        while not self._stopping:
            began = time.monotonic()
            try:
                self.sighting = self._look(began)
                if self._failing:
                    log.info("Kafka answers again")
                self._failing, self._answered = False, True
            except (Fault, UserError) as error:
                if not self._answered and isinstance(error, Refused | UserError):
                    refusal = UserError(f"Kafka refused the monitor: {error}")
                    self.fatal = error if isinstance(error, UserError) else refusal
                    return
                self._lose(str(error))
            with self._news:
                self._news.notify_all()
            self._wake.wait(PROBE_SECONDS)
            self._wake.clear()
        if self._admin:
            self._admin.close()

    def _look(self, now: float) -> Sighting:
        self._admin = self._admin or self._client.admin()
        troubled: dict[str, str] = {}
        while True:
            try:
                topics = self._admin.describe([it for it in self._topics if it not in troubled])
                break
            except Fault as fault:
                if not fault.topic or (isinstance(fault, Refused) and not self._answered):
                    raise
                troubled[fault.topic] = str(fault)
        if self.sighting and self.sighting.troubled.keys() - troubled.keys():
            self._recovered = now + RECOVERY_SECONDS
        return Sighting(topics, troubled, now, recovering=now < self._recovered)

    def _lose(self, fault: str) -> None:
        if not self._failing:
            log.error("Kafka does not answer, and the monitor keeps trying: %s", fault)
        self.sighting, self._failing = None, True
        self._recovered = time.monotonic() + RECOVERY_SECONDS
        if self._admin:
            self._admin.close()
            self._admin = None
