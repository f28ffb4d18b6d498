"""A look at a topic's newest records, which moves no offset."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from monitor.config.kafka import KafkaSettings
from monitor.errors import UserError
from monitor.kafka.client import Client, Fault, Refused, Topic, connect
from monitor.records import Records, chain

SECONDS = 15
MOST_BYTES = 64 << 20


@contextmanager
def explained(settings: KafkaSettings) -> Iterator[None]:
    """For commands that ask once, where the service would keep trying."""
    try:
        yield
    except Refused as refusal:
        raise UserError(f"Kafka refused the monitor: {refusal}") from None
    except Fault as fault:
        hint = "check kafka.bootstrap_servers, tls and sasl"
        raise UserError(f"cannot use Kafka at {settings.servers}: {fault}; {hint}") from None


def latest(settings: KafkaSettings, name: str, count: int) -> Records:
    client = connect(settings)
    with explained(settings), closing(client.admin()) as admin:
        if not (topic := admin.describe([name]).get(name)):
            raise UserError(f"the topic {name} does not exist")
        if not (records := sample(client, name, topic, count)):
            raise UserError(f"the topic {name} has no records to sample")
        return records


def sample(client: Client, name: str, topic: Topic, count: int) -> Records | None:
    """About `count` records over all partitions, or None if there are none."""
    filled = [p for p, end in topic.end.items() if end > topic.first[p]]
    share = -(-count // max(len(filled), 1))
    wanted = {(name, p): max(topic.first[p], topic.end[p] - share) for p in filled}
    parts: list[Records] = []
    size, deadline = 0, time.monotonic() + SECONDS
    with closing(client.consumer()) as consumer:
        while wanted and size < MOST_BYTES and time.monotonic() < deadline:
            consumer.assign(wanted)
            if polled := consumer.poll(0.5).get(name):
                parts.append(polled)
                size += sum(map(len, filter(None, polled.values)))
            places = consumer.positions().items()
            wanted = {place: at for place, at in places if at < topic.end[place[1]]}
    if not parts:
        return None
    records = chain(parts)
    return replace(records, values=list(records.values))
