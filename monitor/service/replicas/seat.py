"""This replica's place in the consumer group, kept on a thread that nothing else holds up."""

import logging
import threading
from collections.abc import Collection
from contextlib import closing

from monitor.kafka.client import Client, Fault, Turn

log = logging.getLogger(__name__)


class Seat:
    def __init__(self, client: Client, topics: Collection[str]) -> None:
        self.turn: Turn | None = None  # None during a rebalance
        self.fault: Fault | None = None  # why there is no turn, if that is known
        self._client, self._topics = client, topics
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="seat", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Leaves the group, so that the others need not wait for the session to time out."""
        self._stop.set()
        self._thread.join(5)

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                with closing(self._client.member(self._topics, self._on_turn)) as member:
                    while not self._stop.is_set():
                        member.poll(0.1)
            except Fault as fault:
                if not self.fault:
                    log.error("out of the consumer group, and trying again: %s", fault)
                self.turn, self.fault = None, fault
                self._stop.wait(1)

    def _on_turn(self, turn: Turn | None) -> None:
        self.turn, self.fault = turn, None
