"""The replicas' own topics: making them, and filling them from one process's state folder."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from monitor.config.root import Config
from monitor.errors import UserError
from monitor.kafka.client import MESSAGE_BYTES, REQUEST_SECONDS, Admin, Client, Fault, Topic
from monitor.labels.store import Store as LabelStore
from monitor.records import Outgoing
from monitor.service.replicas.messages import Entry, addressed
from monitor.state.mirror import Mirror, as_records
from monitor.state.store import DATABASE, Store

JOIN_PARTITIONS = 6  # the most replicas that share the join; ids would part ways if it changed
SPARE_SECONDS = 7 * 86400  # of the labels topic, beyond the longest wait for a label


class Layout(NamedTuple):
    state: str
    summaries: str
    labels: str

    @classmethod
    def of(cls, config: Config) -> "Layout":
        return cls(*(f"{config.kafka.group}.{name}" for name in cls._fields))


class Plan(NamedTuple):
    partitions: int
    settings: dict[str, str]


def needed(config: Config) -> dict[str, Plan]:
    layout = Layout.of(config)
    topics: dict[str, tuple[int, dict[str, Any]]] = {
        # Small segments, since a starting replica reads all that is not compacted yet.
        layout.state: (1, {"cleanup.policy": "compact", "segment.bytes": 2 * MESSAGE_BYTES}),
        # By size and not by age: reports must outlast a time when every replica is stopped.
        layout.summaries: (
            1,
            {"retention.ms": -1, "retention.bytes": 4 << 30, "segment.bytes": 2 * MESSAGE_BYTES},
        ),
    }
    if waits := [it.labels.retention for it in config.streams.values() if it.labels.topic]:
        kept = {"retention.ms": int(1000 * (max(waits) + SPARE_SECONDS)), "retention.bytes": -1}
        topics[layout.labels] = (JOIN_PARTITIONS, kept)
    common = {"cleanup.policy": "delete", "max.message.bytes": MESSAGE_BYTES}
    return {
        name: Plan(partitions, {key: str(value) for key, value in (common | own).items()})
        for name, (partitions, own) in topics.items()
    }


def prepare(client: Client, config: Config) -> Iterator[str]:
    """Creates what is missing, and says what it does. Raises `Fault`."""
    wanted = needed(config)
    with closing(client.admin()) as admin:
        for name in sorted(wanted.keys() - admin.describe(wanted).keys()):
            try:
                admin.create(name, *wanted[name])
                yield f"created the topic {name}"
            except Fault as fault:
                if not _awaited(admin, name):  # unless another replica was quicker
                    raise type(fault)(f"cannot create the topic {name}: {fault}") from None
        for name in wanted:
            if not (topic := _awaited(admin, name)):
                raise Fault(f"the topic {name} is not ready")
            if flaws := list(flaws_of(admin, name, topic, wanted[name])):
                raise UserError("; ".join(flaws))
    if (Path(config.state_dir) / DATABASE).exists():
        yield _move_in(client, config)


def flaws_of(admin: Admin, name: str, topic: Topic, plan: Plan) -> Iterator[str]:
    """What would lose state in a topic that was made by hand, or for an earlier config."""
    if len(topic.end) != plan.partitions:
        hint = f"it must have {plan.partitions}; let `drift-monitor topics` create it"
        yield f"the topic {name} has {len(topic.end)} partitions, but {hint}"
    for key, value in admin.settings(name).items():
        wanted = plan.settings.get(key, value)
        short = key.startswith("retention.") and _limit(value) < _limit(wanted)
        if short or (key == "cleanup.policy" and value != wanted):
            yield f"the topic {name} would lose state with {key}={value}; set it to {wanted}"


def _limit(retention: str) -> float:
    return math.inf if int(retention) < 0 else int(retention)


def _awaited(admin: Admin, name: str) -> Topic | None:
    deadline = time.monotonic() + REQUEST_SECONDS / 2
    while time.monotonic() < deadline:
        with suppress(Fault):
            if topic := admin.describe([name]).get(name):
                return topic
        time.sleep(0.1)
    return None


def _move_in(client: Client, config: Config) -> str:
    layout, folder = Layout.of(config), Path(config.state_dir)
    # The producer comes first: it aborts an earlier attempt, which the mirror would wait for.
    with (
        closing(client.producer(f"{config.kafka.group}.move-in")) as producer,
        closing(Mirror(client, layout.state)) as mirror,
    ):
        mirror.catch_up(lambda: True)
        if mirror.parts:
            return f"the state in {folder} is not used, since {layout.state} has one already"
        with Store(folder) as store, closing(client.producer()) as plain:
            for name in (name for name, it in config.streams.items() if it.labels.topic):
                for rows in LabelStore(store.db, name).everything():
                    if plain.write(_pending(layout.labels, name, rows)):
                        raise Fault(f"a record is too large for the topic {layout.labels}")
            producer.transact(as_records(layout.state, store.saved), {}, None)
    return f"copied the baselines, incidents and offsets in {folder} to {layout.state}"


def _pending(topic: str, stream: str, rows: pl.DataFrame) -> list[Outgoing]:
    shares = ((p, rows.filter(rows["key"] % JOIN_PARTITIONS == p)) for p in range(JOIN_PARTITIONS))
    return [addressed(topic, stream, Entry(None, pending=part), p) for p, part in shares]
