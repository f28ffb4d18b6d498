"""A look at a topic's newest records, which moves no offset."""

import time
from contextlib import closing
from dataclasses import replace

from monitor.kafka.client import Client, Topic
from monitor.records import Records, chain

SECONDS = 15


def sample(client: Client, name: str, topic: Topic, size: int) -> Records | None:
    """About `size` records, or None if there are none. Raises `Fault`."""
    filled = [p for p, end in topic.end.items() if end > topic.first[p]]
    starts = {p: max(topic.first[p], topic.end[p] - size // len(filled) - 1) for p in filled}
    parts: list[Records] = []
    deadline = time.monotonic() + SECONDS
    with closing(client.consumer()) as consumer:
        wanted = {(name, p): start for p, start in starts.items()}
        while wanted and time.monotonic() < deadline:
            consumer.assign(wanted)
            parts += consumer.poll(0.5).values()
            wanted = {
                place: at for place, at in consumer.positions().items() if at < topic.end[place[1]]
            }
    if not parts:
        return None
    records = chain(parts)
    return replace(records, values=list(records.values))
