"""The client seam on kafka-python."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import kafka
from kafka import errors
from kafka.admin import ConfigResource
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.net.compat import KafkaNetClient
from kafka.protocol.consumer import OffsetSpec
from kafka.structs import OffsetAndMetadata, TopicPartition

from monitor.config.kafka import KafkaSettings, TlsSettings
from monitor.errors import UserError
from monitor.kafka import client, fetches
from monitor.kafka.client import REQUEST_SECONDS, TRANSACTION_SECONDS, Offsets, Topic, Turn
from monitor.records import Outgoing, Records

KINDS = (kafka.KafkaConsumer, kafka.KafkaProducer, kafka.KafkaAdminClient)
REQUEST_MS = REQUEST_SECONDS * 1000
REFUSALS = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
)


class _LastFailure(logging.Handler):
    """Why bootstrapping fails, such as a wrong password: the library says so only in its log."""

    cause: object = None

    def emit(self, record: logging.LogRecord) -> None:
        failed = str(record.msg).startswith("Bootstrap connection to")
        # The first failure says most. A refusal is often lost in the disconnect that follows it.
        if failed and isinstance(record.args, tuple):
            cause = record.args[1]
            self.cause = cause if isinstance(cause, REFUSALS) else self.cause or cause


_last_failure = _LastFailure()
logging.getLogger("kafka").addHandler(_last_failure)
logging.getLogger("kafka").propagate = False


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except client.Fault:
        raise
    except REFUSALS as error:
        raise client.Refused(str(error)) from error
    except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
        raise client.OutOfRange(str(error)) from error
    except errors.KafkaTimeoutError as error:
        cause, _last_failure.cause = _last_failure.cause, None
        kind = client.Refused if isinstance(cause, REFUSALS) else client.Fault
        raise kind(str(cause or error)) from error
    except Exception as error:  # codecs, sockets and the library's own checks raise all kinds
        raise client.Fault(str(error) or type(error).__name__) from error


def _marks(offsets: Offsets) -> dict[Any, Any]:
    return {TopicPartition(*place): OffsetAndMetadata(at) for place, at in offsets.items()}


class KafkaPython:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        if unknown := set(settings.options).difference(*(kind.DEFAULT_CONFIG for kind in KINDS)):
            hint = "its options are spelled like fetch_max_bytes"
            raise UserError(f"kafka.options: kafka-python has no {min(unknown)!r}; {hint}")
        self._options = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in settings.options.items()
        }
        self._defaults: dict[str, object] = {
            "bootstrap_servers": settings.servers.replace(" ", "").split(","),
            "client_id": "drift-monitor",
            "security_protocol": client.protocol(settings),
            "bootstrap_timeout_ms": REQUEST_MS // 2,
            "request_timeout_ms": REQUEST_MS,
            "max_block_ms": REQUEST_MS,
            "delivery_timeout_ms": 2 * REQUEST_MS,
            "reconnect_backoff_max_ms": 1000,
            "metrics_enabled": False,
            "fetch_max_bytes": 2 * client.POLL_BYTES,
            "max_request_size": client.MESSAGE_BYTES,
            "batch_size": 256 << 10,
        }
        if isinstance(tls := settings.tls, TlsSettings):
            self._defaults |= {
                "ssl_cafile": tls.ca,
                "ssl_certfile": tls.certificate,
                "ssl_keyfile": tls.key,
                "ssl_password": tls.key_password and tls.key_password.reveal(),
            }
        if sasl := settings.sasl:
            self._defaults |= {
                "sasl_mechanism": sasl.mechanism,
                "sasl_plain_username": sasl.username,
                "sasl_plain_password": sasl.password.reveal(),
            }

    def consumer(self) -> "Consumer":
        return Consumer(self._consumer(group_id=None, isolation_level="read_committed"))

    def admin(self) -> "Admin":
        return Admin(self._open(kafka.KafkaAdminClient), self._settings.group)

    def producer(self, transactional_id: str | None = None) -> "Producer":
        if not transactional_id:
            # An idempotent producer dies for good of one record that a topic finds too large.
            in_order = {"enable_idempotence": False, "max_in_flight_requests_per_connection": 1}
            return Producer(self._open(kafka.KafkaProducer, acks=-1, **in_order))
        producer = Producer(
            self._open(
                kafka.KafkaProducer,
                transactional_id=transactional_id,
                transaction_timeout_ms=TRANSACTION_SECONDS * 1000,
                allow_auto_create_topics=False,
            )
        )
        producer.shut_out_others()
        return producer

    def member(self, topics: Collection[str], on_turn: Callable[[Turn | None], None]) -> "Member":
        session = int(self._settings.session_timeout * 1000)
        consumer = self._consumer(
            group_id=self._settings.group,
            session_timeout_ms=session,
            heartbeat_interval_ms=min(1000, session // 3),
            max_poll_interval_ms=session + REQUEST_MS,
            metadata_max_age_ms=2000,  # how soon an added partition is given out
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
        )
        return Member(consumer, topics, on_turn)

    def _consumer(self, **fixed: object) -> Any:
        safe = {"enable_auto_commit": False, "allow_auto_create_topics": False}
        return self._open(kafka.KafkaConsumer, auto_offset_reset="none", **safe, **fixed)

    def _open(self, kind: Any, **fixed: object) -> Any:
        config = self._defaults | self._options | fixed
        networks: list[Any] = []
        _last_failure.cause = None

        def network(**config: object) -> Any:
            networks.append(KafkaNetClient(**config))
            # The library takes this option but does not pass it on, and its default is to create.
            creates = kind is kafka.KafkaProducer and config.get("allow_auto_create_topics", True)
            networks[0]._manager.cluster.config["allow_auto_create_topics"] = creates
            return networks[0]

        with _faults():
            try:
                known = {key: config[key] for key in config.keys() & kind.DEFAULT_CONFIG}
                return kind(**known, kafka_client=network)
            except BaseException:
                for opened in networks:  # a failed constructor leaves its thread running
                    opened.close()
                raise


class Consumer:
    def __init__(self, consumer: Any) -> None:
        self._consumer, self._fetcher = consumer, consumer._fetcher
        self._fetcher.PartitionRecords = fetches.Fetched

    @_faults()
    def assign(self, offsets: Offsets) -> None:
        before = self.positions()
        self._consumer.assign([TopicPartition(*place) for place in offsets])
        for place, offset in offsets.items() - before.items():
            self._consumer.seek(TopicPartition(*place), offset)

    @_faults()
    def poll(self, timeout: float) -> dict[str, Records]:
        bodies: dict[str, list[fetches.Body]] = defaultdict(list)
        size = 0
        fetched = self._consumer.poll(timeout * 1000, max_records=1)
        while fetched:
            [(place, [more])] = fetched.items()
            bodies[place.topic] += more
            size += sum(len(body) for body, _ in more)
            fetched = size < client.POLL_BYTES and self._fetcher.fetched_records(1)[0]
        if bodies and not self._fetcher._completed_fetches:
            self._fetcher.send_fetches()  # the next response arrives while this one is judged
        polled = {topic: fetches.columns(each) for topic, each in bodies.items()}
        return {topic: records for topic, records in polled.items() if records.values}

    def positions(self) -> Offsets:
        states = self._consumer._subscription.assignment  # position() may wait for the broker
        return {place: state.position.offset for place, state in list(states.items())}

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)


class Producer:
    def __init__(self, producer: Any) -> None:
        self._producer = producer

    @_faults()
    def shut_out_others(self) -> None:
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    @_faults()
    def write(self, records: Sequence[Outgoing]) -> list[Outgoing]:
        too_large, sent = [], []
        for record in records:
            # The library takes no null header, and no record with neither key nor value.
            headers = [(name, value or b"") for name, value in record.headers]
            key = b"" if record.key is None and record.value is None else record.key
            try:
                parts = record.topic, record.value, key, headers, record.partition
                sent.append((record, self._producer.send(*parts)))
            except errors.MessageSizeTooLargeError:
                too_large.append(record)
        self._producer.flush(REQUEST_SECONDS)
        for record, outcome in sent:
            try:
                outcome.get(REQUEST_SECONDS)
            except errors.MessageSizeTooLargeError:
                too_large.append(record)
        return too_large

    @_faults()
    def transact(self, records: Sequence[Outgoing], offsets: Offsets, turn: Turn | None) -> None:
        def finish() -> None:
            if turn:
                self._producer.send_offsets_to_transaction(_marks(offsets), turn.proof)
            self._producer.commit_transaction()

        self._producer.begin_transaction()
        if too_large := self.write(records):
            raise client.Fault(f"a record is too large for the topic {too_large[0].topic}")
        client.in_time(finish)

    def close(self) -> None:
        with suppress(errors.KafkaError):  # it flushes first, and raises if anything is left
            self._producer.close(timeout=0)
        self._producer._sender.force_close()


class Admin:
    def __init__(self, admin: Any, group: str) -> None:
        self._admin, self._group = admin, group

    @_faults()
    def describe(self, topics: Collection[str], committed: bool = True) -> dict[str, Topic]:
        # The library waits for its network thread without any deadline.
        return client.in_time(lambda: self._describe(topics, committed), 3 * REQUEST_SECONDS)

    @_faults()
    def settings(self, topic: str) -> dict[str, str]:
        found = self._admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        return {key: each["value"] for key, each in found["topic"][topic].items()}

    @_faults()
    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        new = {topic: {"num_partitions": partitions, "configs": dict(config)}}
        self._admin.create_topics(new)

    @_faults()
    def commit(self, offsets: Offsets) -> None:
        for error in self._admin.alter_group_offsets(self._group, _marks(offsets)).values():
            if error is not errors.NoError:
                raise error()

    def close(self) -> None:
        self._admin.close()

    def _describe(self, topics: Collection[str], committed: bool) -> dict[str, Topic]:
        described, places = {}, []
        for topic in self._admin.describe_topics(list(topics)):
            name, error = topic["name"], errors.for_code(topic["error_code"])
            if error in (errors.UnknownTopicOrPartitionError, errors.InvalidTopicError):
                continue
            if issubclass(error, errors.AuthorizationError):
                raise client.Refused(f"no right to describe the topic {name}", name)
            if error is not errors.NoError:
                raise client.Fault(f"the topic {name}: {error.__name__}", name)
            if any(each["leader_id"] < 0 for each in topic["partitions"]):
                raise client.Fault(f"a partition of the topic {name} has no leader", name)
            described[name] = Topic(topic.get("topic_id"), {}, {})
            places += [TopicPartition(name, it["partition_index"]) for it in topic["partitions"]]
        isolation = "read_committed" if committed else "read_uncommitted"
        first, end = (
            self._admin.list_partition_offsets(dict.fromkeys(places, edge), isolation)
            for edge in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
        for place in sorted(places):
            described[place.topic].first[place.partition] = first[place].offset
            described[place.topic].end[place.partition] = end[place].offset
        return described


class Member(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, consumer: Any, topics: Collection[str], on_turn: Callable[[Turn | None], None]
    ) -> None:
        self._consumer, self._on_turn = consumer, on_turn
        # The library forgets a join that ends between two polls, and then joins for ever or
        # stalls. So a join gets all the time that it can need, and is never left pending.
        join = consumer._coordinator.ensure_active_group
        patience = 2 * consumer.config["max_poll_interval_ms"]

        def join_to_the_end(timeout_ms: float | None = None) -> bool:
            if not join(timeout_ms=patience):
                raise client.Fault("the group did not finish its rebalance")
            return True

        consumer._coordinator.ensure_active_group = join_to_the_end
        consumer.subscribe(list(topics), listener=self)

    @_faults()
    def poll(self, timeout: float) -> None:
        self._consumer._coordinator.poll(timeout_ms=REQUEST_MS)  # the group's half of a poll
        time.sleep(timeout)

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        self._on_turn(Turn(frozenset(assigned), self._consumer.group_metadata()))

    def on_partitions_revoked(self, revoked: object) -> None:
        self._on_turn(None)

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=2000)
