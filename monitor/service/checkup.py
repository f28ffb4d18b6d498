"""What a config would do against the real topics, in words."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

from monitor import files
from monitor.config.delivery import TopicSettings
from monitor.config.root import Config
from monitor.config.stream import StreamSettings
from monitor.core.batch import HARMLESS, Batch
from monitor.core.summarising.inference import covers, infer
from monitor.decoding import REASONS, Decoder, Paused
from monitor.errors import UserError, suggestion
from monitor.kafka.client import Client, Topic, connect
from monitor.kafka.sample import explained, sample
from monitor.labels import label_settings
from monitor.service.kafka_source import feeds_of
from monitor.service.replicas.topics import flaws_of, needed

SAMPLE = 2000  # records
MOST_NAMES = 40


class Problem(str):
    """A line about something that would keep the monitor from working."""


def checkup(config: Config) -> Iterator[str]:
    client = connect(config.kafka)
    read = sorted({feed.topic for feed in feeds_of(config.streams)})
    own = needed(config) if config.kafka.replicas else {}
    written = _written(config)
    with explained(config.kafka):
        with closing(client.admin()) as admin:
            topics = admin.describe({*read, *written, *own})
            made = (name for name in own if name in topics)
            flaws = [it for name in made for it in flaws_of(admin, name, topics[name], own[name])]
        yield f"Kafka at {config.kafka.servers} answers."
        for name, settings in config.streams.items():
            yield from ("", f"{name} ({settings.domain}, windows of {settings.window})")
            yield from _stream(client, config, settings, topics)

    group = config.kafka.group
    yield from ("", "Rights", f"  Read on the topics {', '.join(read)}")
    if written:
        yield f"  Write on the topics {', '.join(written)}"
    for name in (name for name in written if name not in topics):
        yield Problem(f"the topic {name} does not exist; create it")
    if own:
        yield f"  Read, Write and DescribeConfigs on the topics {', '.join(own)}"
        yield from map(Problem, flaws)
        yield f"  Read on the group {group}"
        yield f"  Write on the transactional ids that start with {group}."
        if absent := [name for name in own if name not in topics]:
            yield f"  Create on the topics {', '.join(absent)}, or run `drift-monitor topics` first"
    else:
        yield f"  optional, for lag tools: Read on the group {group}"
        folder = Path(config.state_dir).absolute()
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            yield Problem(f"the state folder {folder} cannot be written")


def _written(config: Config) -> list[str]:
    names = {it.topic for it in config.deliveries.values() if isinstance(it, TopicSettings)}
    for it in config.streams.values():
        outputs = it.input.dead_letter_topic, it.outliers.topic, it.outliers.cleaned_topic
        names.update(filter(None, outputs))
    return sorted(names)


def _stream(
    client: Client, config: Config, settings: StreamSettings, topics: Mapping[str, Topic]
) -> Iterator[str]:
    for reading in (settings, label_settings(settings)):
        if not (name := reading.topic):
            continue
        if not (topic := topics.get(name)):
            yield Problem(f"the topic {name} does not exist")
            continue
        kept = sum(topic.end.values()) - sum(topic.first.values())
        yield f"  topic {name}: partitions {len(topic.end)}, records about {kept:,}"
        if not (records := sample(client, name, topic, SAMPLE)):
            continue
        try:
            batch = Decoder(reading, config.schema_registry).decode(records)
        except Paused as outage:
            yield Problem(outage)
            continue
        yield from _rejections(batch)
        if not batch.accepted.any():
            yield from _absent(batch, reading.time) if batch.frame.width else ()
        elif reading is settings:
            yield from _fields(batch, settings)
            label = None if settings.labels.topic else settings.label
            roles = settings.time, settings.segment, settings.id, settings.prediction, label
            yield from _absent(batch, *roles, settings.target, *settings.features)
        else:
            yield from _absent(batch, settings.id, settings.label)
    if settings.reference:
        try:
            next(files.read(settings.reference, settings, need_time=False), None)
            yield f"  baseline from {settings.reference}"
        except UserError as error:
            yield Problem(error)


def _rejections(batch: Batch) -> Iterator[str]:
    reasons = Counter(batch.rejected.values())
    yield f"  sampled {len(batch):,} records, of which {reasons.total():,} would be set aside"
    for reason, count in reasons.most_common(5):
        row = min(row for row, why in batch.rejected.items() if why == reason)
        place = f"partition {batch.partition[row]}, offset {batch.offset[row]}"
        yield f"    {count:,} {reason}: {REASONS[reason]} (as at {place})"
    if sum(count for reason, count in reasons.items() if reason not in HARMLESS) > len(batch) / 2:
        yield Problem("most of the records cannot be read")


def _fields(batch: Batch, settings: StreamSettings) -> Iterator[str]:
    schema = infer([batch], settings)
    for title, names in schema.inventory().items():
        more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
        if names:
            yield f"  {title}: {', '.join(names[:MOST_NAMES])}{more}"
    if not schema.watched:
        yield Problem("no field would be watched; name some with `features`")


def _absent(batch: Batch, *named: str | None) -> Iterator[str]:
    columns = batch.frame.columns
    for name in filter(None, named):
        if not any(covers([name], column) for column in columns):
            yield Problem(f"no sampled record has the field {name!r}; {suggestion(name, columns)}")
