"""The client seam on librdkafka, through confluent-kafka."""

import logging
import struct
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from typing import Any

import confluent_kafka as rd
import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka import admin as _admin

from monitor.config.kafka import KafkaSettings, TlsSettings
from monitor.errors import UserError
from monitor.kafka import client
from monitor.kafka.client import REQUEST_SECONDS, TRANSACTION_SECONDS, Offsets, Topic, Turn
from monitor.records import Lazy, Outgoing, Records

administration: Any = _admin  # its annotations are incomplete
REQUEST_MS = REQUEST_SECONDS * 1000
POLL_RECORDS = 16_384
REFUSALS = (
    KafkaError._AUTHENTICATION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
)
ABSENT = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC, KafkaError.TOPIC_EXCEPTION)
OUT_OF_RANGE = (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION)
NO_ID = rd.Uuid(0, 0)

_log = logging.getLogger("librdkafka")
_log.addHandler(logging.NullHandler())
_log.propagate = False


def _fault(error: KafkaError) -> client.Fault:
    if error.code() in REFUSALS:
        return client.Refused(error.str())
    return (client.OutOfRange if error.code() in OUT_OF_RANGE else client.Fault)(error.str())


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise _fault(error.args[0]) from error


def _marks(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(topic, number, at) for (topic, number), at in offsets.items()]


class Librdkafka:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        config: dict[str, Any] = {
            "bootstrap.servers": settings.servers,
            "client.id": "drift-monitor",
            "security.protocol": client.protocol(settings),
            "socket.timeout.ms": REQUEST_MS,
            "reconnect.backoff.max.ms": 1000,
            "enable.metrics.push": False,
            "logger": _log,
        }
        if isinstance(tls := settings.tls, TlsSettings):
            config |= {
                "ssl.ca.location": tls.ca,
                "ssl.certificate.location": tls.certificate,
                "ssl.key.location": tls.key,
                "ssl.key.password": tls.key_password and tls.key_password.reveal(),
            }
        if sasl := settings.sasl:
            config |= {
                "sasl.mechanism": sasl.mechanism,
                "sasl.username": sasl.username,
                "sasl.password": sasl.password.reveal(),
            }
        self._defaults = {key: value for key, value in config.items() if value is not None}

    def consumer(self) -> "Consumer":
        roomy = {
            "fetch.max.bytes": 2 * client.POLL_BYTES,
            "queued.max.messages.kbytes": 2 * client.POLL_BYTES >> 10,
            "fetch.queue.backoff.ms": 10,  # by default a full queue stops fetching for a second
            "check.crcs": True,
        }
        fixed = {"isolation.level": "read_committed", "enable.partition.eof": True}
        return Consumer(self._consumer(roomy, fixed))

    def admin(self) -> "Admin":
        failures: list[KafkaError] = []
        admin = self._open(administration.AdminClient, {}, {"error_cb": failures.append})
        patience = {"session.timeout.ms": REQUEST_MS // 2}  # for which a commit waits
        return Admin(admin, partial(self._consumer, {}, patience), failures)

    def producer(self, transactional_id: str | None = None) -> "Producer":
        roomy = {
            "message.max.bytes": client.MESSAGE_BYTES,
            "batch.size": 256 << 10,
            "queue.buffering.max.messages": 0,
            "partitioner": "murmur2_random",  # as the Java client and kafka-python place keys
        }
        fixed: dict[str, Any] = {"enable.idempotence": True}
        if not transactional_id:
            return Producer(self._open(rd.Producer, roomy, fixed))
        fixed |= {
            "transactional.id": transactional_id,
            "transaction.timeout.ms": TRANSACTION_SECONDS * 1000,
            "allow.auto.create.topics": False,
        }
        producer = self._open(rd.Producer, roomy, fixed)
        with _faults():
            producer.init_transactions(REQUEST_SECONDS)
        return Producer(producer)

    def member(self, topics: Collection[str], on_turn: Callable[[Turn | None], None]) -> "Member":
        session = int(self._settings.session_timeout * 1000)
        fixed = {
            "session.timeout.ms": session,
            "heartbeat.interval.ms": min(1000, session // 3),
            "max.poll.interval.ms": session + REQUEST_MS,
            "topic.metadata.refresh.interval.ms": 2000,  # how soon an added partition is given out
            "partition.assignment.strategy": "roundrobin",
        }
        return Member(self._consumer({}, fixed), topics, on_turn)

    def _consumer(self, defaults: dict[str, Any], fixed: dict[str, Any]) -> Any:
        safe = {
            "group.id": self._settings.group,
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "allow.auto.create.topics": False,
        }
        return self._open(rd.Consumer, defaults, safe | fixed)

    def _open(self, kind: Any, defaults: dict[str, Any], fixed: dict[str, Any]) -> Any:
        try:
            return kind(self._defaults | defaults | self._settings.options | fixed)
        except KafkaException as error:
            raise UserError(f"kafka: {error.args[0].str()}") from None


class Consumer:
    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self._positions: dict[client.Partition, int] = {}
        self._most = 64  # records a poll, until their size is known

    @_faults()
    def assign(self, offsets: Offsets) -> None:
        if gone := self._positions.items() - offsets.items():
            self._consumer.incremental_unassign(_marks(dict(gone)))
        if new := offsets.items() - self._positions.items():
            self._consumer.incremental_assign(_marks(dict(new)))
        self._positions = dict(offsets)

    @_faults()
    def poll(self, timeout: float) -> dict[str, Records]:
        first = self._consumer.poll(timeout)  # consume() would wait to fill its batch
        messages = [] if first is None else [first, *self._consumer.consume(self._most, 0)]
        if any(map(Message.error, messages)):
            for event in filter(Message.error, messages):
                self._notice(event)
            messages = [message for message in messages if not message.error()]
        if not messages:
            return {}
        mean = sum(map(len, messages[::16])) / len(messages[::16])
        self._most = int(min(POLL_RECORDS, 1 + client.POLL_BYTES / (1 + mean)))
        if len({topic for topic, _ in self._positions}) == 1:
            by_topic = {messages[0].topic(): messages}
        else:
            by_topic = {}
            for message in messages:
                by_topic.setdefault(message.topic(), []).append(message)
        polled = {topic: _columns(each) for topic, each in by_topic.items()}
        for topic, records in polled.items():
            for number in np.unique(records.partition).tolist():
                self._advance((topic, number), records.offset[records.partition == number][-1] + 1)
        return polled

    def positions(self) -> Offsets:
        return dict(self._positions)

    def close(self) -> None:
        self._consumer.close()

    def _advance(self, place: client.Partition, offset: int) -> None:
        self._positions[place] = max(self._positions[place], int(offset))

    def _notice(self, event: Any) -> None:
        code = event.error().code()
        if code == KafkaError._PARTITION_EOF:
            self._advance((event.topic(), event.partition()), event.offset())
        elif code != KafkaError.GROUP_AUTHORIZATION_FAILED:  # it must name a group, but uses none
            raise _fault(event.error())


def _columns(messages: list[Any]) -> Records:
    n = len(messages)
    times = np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, n)
    return Records(
        list(map(Message.value, messages)),
        Lazy(n, lambda row: messages[row].key()),
        Lazy(n, lambda row: messages[row].headers() or []),
        np.fromiter(map(Message.partition, messages), np.int64, n),
        np.fromiter(map(Message.offset, messages), np.int64, n),
        np.where(times < 0, np.nan, times / 1000),
    )


class Producer:
    def __init__(self, producer: Any) -> None:
        self._producer = producer

    def write(self, records: Sequence[Outgoing]) -> list[Outgoing]:
        failed: list[tuple[Outgoing, KafkaError]] = []

        def report(record: Outgoing, error: KafkaError | None, _: object = None) -> None:
            if error:
                failed.append((record, error))

        for record in records:
            try:
                self._producer.produce(
                    record.topic,
                    record.value,
                    record.key,
                    -1 if record.partition is None else record.partition,
                    headers=list(record.headers),
                    on_delivery=partial(report, record),
                )
            except KafkaException as error:
                report(record, error.args[0])
        with _faults():
            if self._producer.flush(REQUEST_SECONDS):
                raise client.Fault("the broker did not acknowledge the records in time")
        for _, cause in failed:
            if cause.code() != KafkaError.MSG_SIZE_TOO_LARGE:
                raise _fault(cause)
        return [record for record, _ in failed]

    @_faults()
    def transact(self, records: Sequence[Outgoing], offsets: Offsets, turn: Turn | None) -> None:
        self._producer.begin_transaction()
        if too_large := self.write(records):
            raise client.Fault(f"a record is too large for the topic {too_large[0].topic}")
        client.in_time(partial(self._finish, _marks(offsets), turn))

    def _finish(self, marks: list[TopicPartition], turn: Turn | None) -> None:
        if turn:
            self._producer.send_offsets_to_transaction(marks, turn.proof, TRANSACTION_SECONDS)
        self._producer.commit_transaction(TRANSACTION_SECONDS)

    def close(self) -> None:
        self._producer.purge(blocking=False)


class Admin:
    def __init__(self, admin: Any, consumer: Callable[[], Any], failures: list[KafkaError]) -> None:
        self._admin, self._new_consumer, self._failures = admin, consumer, failures
        self._consumer: Any = None

    def describe(self, topics: Collection[str], committed: bool = True) -> dict[str, Topic]:
        described, places = {}, []
        asked = self._admin.describe_topics(
            rd.TopicCollection(list(topics)), request_timeout=REQUEST_SECONDS / 2
        )
        for name, answer in asked.items():
            error = answer.exception()
            if error and error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise client.Refused(f"no right to describe the topic {name}", name)
            if not error or error.args[0].code() not in ABSENT:
                topic = self._result(answer)
                if any(each.leader is None or each.leader.id < 0 for each in topic.partitions):
                    raise client.Fault(f"a partition of the topic {name} has no leader", name)
                known = str(topic.topic_id) != str(NO_ID)
                described[name] = Topic(_uuid(topic.topic_id) if known else None, {}, {})
                places += [TopicPartition(name, each.id) for each in topic.partitions]
        level = (
            rd.IsolationLevel.READ_COMMITTED if committed else rd.IsolationLevel.READ_UNCOMMITTED
        )
        specs = administration.OffsetSpec
        for edge, spec in (("first", specs.earliest()), ("end", specs.latest())) if places else ():
            asked = self._admin.list_offsets(
                dict.fromkeys(places, spec), isolation_level=level, request_timeout=REQUEST_SECONDS
            )
            for place, answer in asked.items():
                getattr(described[place.topic], edge)[place.partition] = self._result(answer).offset
        return described

    def settings(self, topic: str) -> dict[str, str]:
        wanted = [administration.ConfigResource("topic", topic)]
        [answer] = self._admin.describe_configs(wanted, request_timeout=REQUEST_SECONDS).values()
        try:
            return {key: entry.value for key, entry in self._result(answer).items()}
        except client.Refused:
            return {}

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        new = administration.NewTopic(topic, partitions, config=dict(config))
        self._result(self._admin.create_topics([new], request_timeout=REQUEST_SECONDS)[topic])

    def commit(self, offsets: Offsets) -> None:
        # The admin client's own call aborts the process if the group's coordinator goes away.
        if self._consumer is None:
            self._consumer = self._new_consumer()
        try:
            self._consumer.commit(offsets=_marks(offsets), asynchronous=False)
        except KafkaException as error:
            event = self._consumer.poll(0)  # tells of a missing right, where the commit times out
            raise _fault(error.args[0] if event is None else event.error()) from error

    def close(self) -> None:
        del self._admin
        if self._consumer is not None:
            self._consumer.close()

    def _result(self, answer: Any) -> Any:
        """A request that times out does not say why; the connection's own errors do."""
        error = answer.exception()
        self._admin.poll(0)
        causes = [each for each in self._failures if each.code() != KafkaError._ALL_BROKERS_DOWN]
        self._failures.clear()
        if error:
            timed_out = error.args[0].code() == KafkaError._TIMED_OUT
            raise _fault(causes[-1] if causes and timed_out else error.args[0])
        return answer.result()


def _uuid(topic_id: Any) -> str:
    """Spelled as kafka-python spells it, so that a change of client is no change of topic."""
    high, low = topic_id.get_most_significant_bits(), topic_id.get_least_significant_bits()
    return str(uuid.UUID(bytes=struct.pack(">qq", high, low)))


class Member:
    def __init__(
        self, consumer: Any, topics: Collection[str], on_turn: Callable[[Turn | None], None]
    ) -> None:
        def assigned(consumer: Any, given: list[TopicPartition]) -> None:
            consumer.assign([])  # the seat is all that is wanted: fetch nothing
            partitions = frozenset((place.topic, place.partition) for place in given)
            on_turn(Turn(partitions, consumer.consumer_group_metadata()))

        self._consumer = consumer
        consumer.subscribe(list(topics), on_assign=assigned, on_revoke=lambda *_: on_turn(None))

    @_faults()
    def poll(self, timeout: float) -> None:
        event = self._consumer.poll(timeout)
        if event is not None and event.error().code() not in ABSENT:
            raise _fault(event.error())

    def close(self) -> None:
        self._consumer.close()
