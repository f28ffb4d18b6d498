"""Writing to topics, at least once, with a producer that exists only while it is needed."""

import logging
import threading
from collections.abc import Sequence

from monitor.errors import UserError
from monitor.kafka.client import Client, Fault, Producer
from monitor.records import Outgoing

log = logging.getLogger(__name__)


class Writer:
    """Each thread has a producer of its own, so a topic that fails holds up no other."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._producers: dict[int, Producer] = {}

    def write(self, records: Sequence[Outgoing]) -> None:
        """Returns once the broker has them. Otherwise raises `UserError`, and some may be there."""
        thread = threading.get_ident()
        try:
            if thread not in self._producers:
                self._producers[thread] = self._client.producer()
            too_large = self._producers[thread].write(records)
        except Fault as fault:
            if failed := self._producers.pop(thread, None):
                failed.close()
            topics = ", ".join(sorted({record.topic for record in records}))
            raise UserError(f"cannot write to {topics}: {fault}") from None
        for record in too_large:
            log.error(
                "a record of %d bytes is left out of %s: raise the topic's max.message.bytes",
                *(len(record.value or b""), record.topic),
            )

    def close(self) -> None:
        for producer in list(self._producers.values()):
            producer.close()
