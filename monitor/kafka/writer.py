"""Writing to topics, at least once, with a producer that exists only while it is needed."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from monitor.errors import UserError
from monitor.kafka.client import Client, Fault, Producer
from monitor.records import Outgoing

log = logging.getLogger(__name__)


class Writer:
    """Each write in progress has a producer to itself, so a topic that fails holds up no other."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._idle: list[Producer] = []

    def write(self, records: Sequence[Outgoing]) -> None:
        """Returns once the broker has them. Otherwise raises `UserError`, and some may be there."""
        producer = None
        with suppress(IndexError):
            producer = self._idle.pop()
        try:
            producer = producer or self._client.producer()
            too_large = producer.write(records)
        except Fault as fault:
            if producer:
                producer.close()
            topics = ", ".join(sorted({record.topic for record in records}))
            raise UserError(f"cannot write to {topics}: {fault}") from None
        self._idle.append(producer)
        for record in too_large:
            log.error(
                "a record of %d bytes is left out of %s: raise the topic's max.message.bytes",
                *(len(record.value or b""), record.topic),
            )

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
