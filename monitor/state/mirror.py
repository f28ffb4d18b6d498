"""The replicas' checkpoints: named parts in a compacted topic, of which each keeps a live copy."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, TypeVar

from monitor.core.packing import unpack
from monitor.errors import UserError
from monitor.kafka.client import TRANSACTION_SECONDS, Client, Fault
from monitor.records import Headers, Outgoing
from monitor.state import FORMAT

T = TypeVar("T")

STAMP: Headers = [("format", b"%d" % FORMAT)]
STUCK_SECONDS = 4 * TRANSACTION_SECONDS  # by then the broker has ended an abandoned transaction


def check_format(topic: str, headers: Headers) -> None:
    stamp = dict(headers).get("format") or b""
    if not stamp.isdigit():
        raise UserError(f"the topic {topic} holds another program's records; change kafka.group")
    if int(stamp) > FORMAT:
        hint = "run that release, or change kafka.group"
        raise UserError(f"the topic {topic} was written by a newer release; {hint}")


def as_records(topic: str, parts: Mapping[str, bytes]) -> list[Outgoing]:
    return [Outgoing(topic, data, name.encode(), STAMP, 0) for name, data in parts.items()]


class Mirror:
    """One thread polls it. Any thread may read `parts`, which is replaced and never changed."""

    def __init__(self, client: Client, topic: str) -> None:
        self.parts: Mapping[str, bytes] = {}
        self._client, self._topic = client, topic
        self._unpacked: dict[str, tuple[bytes, Any]] = {}
        first = self._extent()[0]
        self._consumer = client.consumer()
        self._consumer.assign({(topic, 0): first})

    def get(self, name: str, kind: type[T]) -> T | None:
        """The same object for as long as the part is the same."""
        data = self.parts.get(name)
        if data is None:
            return None
        known, value = self._unpacked.get(name, (None, None))
        if known is not data:
            value = unpack(data, kind)
            self._unpacked[name] = data, value
        return value

    def poll(self, timeout: float) -> None:
        if records := self._consumer.poll(timeout).get(self._topic):
            parts = dict(self.parts)
            for key, value, headers in zip(
                records.keys, records.values, records.headers, strict=True
            ):
                check_format(self._topic, headers)
                parts[(key or b"").decode()] = value or b""
            self.parts = parts

    def catch_up(self, go_on: Callable[[], bool]) -> bool:
        """Reads to the true end of the log, and so waits for the transactions that are open."""
        end = self._extent()[1]
        position, moved = -1, 0.0
        while position < end and go_on():
            self.poll(0.05)
            if position != (position := self._consumer.positions()[self._topic, 0]):
                moved = time.monotonic()
            elif time.monotonic() - moved > STUCK_SECONDS:
                raise Fault(f"the topic {self._topic} cannot be read to its end")
        return position >= end

    def close(self) -> None:
        self._consumer.close()

    def _extent(self) -> tuple[int, int]:
        with closing(self._client.admin()) as admin:
            topic = admin.describe([self._topic], committed=False).get(self._topic)
        if not topic:
            raise Fault(f"the topic {self._topic} does not exist")
        return topic.first[0], topic.end[0]
