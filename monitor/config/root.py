"""The whole config, and the rules that hold between its settings."""

import re
from collections.abc import Iterator

import msgspec

from monitor.config.delivery import DeliverySettings, TopicSettings
from monitor.config.formats import RegistrySettings
from monitor.config.http import HttpSettings
from monitor.config.kafka import KafkaSettings
from monitor.config.stream import StreamSettings
from monitor.config.values import Section
from monitor.errors import suggestion

Conflicts = Iterator[tuple[tuple[str, ...], str]]  # the keys that lead to a setting, and its fault

_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")


class Config(Section, frozen=True, kw_only=True):
    kafka: KafkaSettings = KafkaSettings()
    schema_registry: RegistrySettings | None = None
    http: HttpSettings = HttpSettings()
    state_dir: str = "./state"
    streams: dict[str, StreamSettings] = msgspec.field(default_factory=dict)
    deliveries: dict[str, DeliverySettings] = msgspec.field(default_factory=dict)


def conflicts(config: Config) -> Conflicts:
    """What would stop the service from working as written."""
    read = {topic for s in config.streams.values() for topic in (s.topic, s.labels.topic)}
    for name, stream in config.streams.items():
        if stream.topic is None:
            yield ("streams", name), "needs `topic`, the Kafka topic to read"
        if config.kafka.replicas and stream.window.records:
            yield ("streams", name, "window"), "replicas need a time window, like 5m"
        if stream.labels.topic and not (stream.id and stream.label and stream.prediction):
            yield ("streams", name, "labels"), "late labels need `id`, `label` and `prediction`"
        written = {
            ("input", "dead_letter_topic"): stream.input.dead_letter_topic,
            ("outliers", "topic"): stream.outliers.topic,
            ("outliers", "cleaned_topic"): stream.outliers.cleaned_topic,
        }
        inputs = {("topic",): stream.topic, ("labels", "topic"): stream.labels.topic}
        for keys, topic in (*inputs.items(), *written.items()):
            if topic is not None and not _TOPIC.fullmatch(topic):
                hint = "name one topic, with letters, digits, `.`, `_` and `-`"
                yield ("streams", name, *keys), f"is not a topic's name; {hint}"
            if topic and keys in written and topic in inputs.values():
                yield ("streams", name, *keys), "the stream reads this topic; name another"
    for name, delivery in config.deliveries.items():
        if isinstance(delivery, TopicSettings) and delivery.topic in read:
            yield ("deliveries", name, "topic"), "a stream reads this topic; name another"
        for unknown in sorted(set(delivery.streams) - set(config.streams)):
            hint = suggestion(unknown, config.streams)
            yield ("deliveries", name, "streams"), f"there is no stream {unknown!r}; {hint}"


def stream_conflicts(stream: StreamSettings) -> Conflicts:
    """Settings of one stream that contradict each other."""
    for name in sorted(set(stream.features) & set(stream.ignore)):
        yield ("ignore",), f"{name!r} is also in `features`; keep it in one of them"
    if stream.time_unit and not stream.time:
        yield ("time_unit",), "needs `time`, the field that it is the unit of"
    roles: dict[str, str] = {}
    for role in ("time", "segment", "id", "prediction", "label", "model_version"):
        field = getattr(stream, role)
        if field and roles.setdefault(field, role) != role:
            yield (role,), f"{field!r} is already the `{roles[field]}`; name another field"
    for name, declared in stream.fields.items():
        bounds = [bound for bound in (declared.min, declared.max) if bound is not None]
        if bounds != sorted(bounds):
            yield ("fields", name), "`min` is above `max`; swap them"
        if bounds and declared.type not in (None, "number"):
            yield ("fields", name), f"a {declared.type} has no range; remove `min` and `max`"
