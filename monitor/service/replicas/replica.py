"""One replica: works a shift for each of its turns in the group, and answers for all of them."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial

from msgspec.structs import replace

from monitor.config.root import Config
from monitor.core.snapshot import Snapshot
from monitor.delivery.view import DeliveryView
from monitor.errors import UserError
from monitor.kafka.client import Client, Fault, Producer, Refused, Turn
from monitor.kafka.probe import Probe
from monitor.service.forwarding import Write
from monitor.service.kafka_source import feeds_of
from monitor.service.replicas.joining import Cache, Joining
from monitor.service.replicas.judging import Judging
from monitor.service.replicas.messages import setup_of, standing_of
from monitor.service.replicas.orders import Orders
from monitor.service.replicas.role import Role, Shift
from monitor.service.replicas.seat import Seat
from monitor.service.replicas.sharing import Sharing, open_feeds
from monitor.service.replicas.topics import Layout, needed, prepare
from monitor.state.mirror import Mirror
from monitor.web.commands import Commands
from monitor.web.status import Status, StreamStatus

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2


class Replica:
    """Other threads may read `status`, submit to `commands` and set `stop`."""

    def __init__(self, config: Config, client: Client, write: Write) -> None:
        self.status = Status(last_progress=time.time())
        self.commands, self.stop = Commands(), threading.Event()
        self._config, self._client, self._write = config, client, write
        self._layout, self._cache = Layout.of(config), Cache()
        self._setups = {name: setup_of(settings) for name, settings in config.streams.items()}
        self._name = f"{config.kafka.group}.{uuid.uuid4().hex[:12]}"
        self._orders = Orders(self.commands, write, self._layout.summaries)
        self._mirror: Mirror | None = None
        self._roles: list[Role] = []
        self._problem: str | None = "starting"
        self._has_worked = False

    def run(self) -> None:
        """Until `stop` is set."""
        topics = {feed.topic for feed in feeds_of(self._config.streams)} | set(needed(self._config))
        with ExitStack() as stack:
            self._probe = stack.enter_context(closing(Probe(self._client, topics)))
            while not self.stop.is_set() and not self._attempt(self._prepare):
                pass
            # The owner of the summaries topic's one partition is the judge.
            self._seat = Seat(self._client, topics - {self._layout.state})
            stack.callback(self._seat.close)
            while not self.stop.is_set():
                self._attempt(self._serve)
            self._drop_mirror()

    def _attempt(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except Fault as fault:
            if isinstance(fault, Refused) and not self._has_worked:
                hint = "`drift-monitor check` lists the topics and rights that replicas need"
                raise UserError(f"Kafka refused the monitor: {fault}; {hint}") from None
            if self._problem != (problem := f"starting over from the saved state: {fault}"):
                log.warning("%s", problem)
            self._problem = problem
            self._show()
            self.stop.wait(0.5)
            return False
        return True

    def _prepare(self) -> None:
        for done in prepare(self._client, self._config):
            log.info("%s", done)

    def _serve(self) -> None:
        self._mirror = self._mirror or Mirror(self._client, self._layout.state)
        if turn := self._seat.turn:
            self._work(turn, self._mirror)
        elif self._seat.fault:
            raise self._seat.fault
        else:
            self._problem = "waiting for the consumer group to give out the partitions"
            self._attend(self._mirror)

    def _work(self, turn: Turn, mirror: Mirror) -> None:
        owned = {topic for topic, _ in turn.partitions}
        makers: dict[str, Callable[[Shift, Producer], Role]] = {}
        if owned - set(self._layout):
            makers["sharing"] = Sharing
        if self._layout.summaries in owned:
            makers["judging"] = Judging
        if self._layout.labels in owned:
            makers["joining"] = partial(Joining, cache=self._cache)

        def in_turn() -> bool:
            self._show()
            return self._seat.turn is turn and not self.stop.is_set()

        self._problem = "restoring the state"
        with ExitStack() as stack:
            # First, so that no transaction of an earlier shift can commit after the restore.
            producers = {
                name: stack.enter_context(closing(self._client.producer(f"{self._name}.{name}")))
                for name in makers
            }
            if not self._on_mirror(lambda: mirror.catch_up(in_turn)):
                return
            shift = Shift(
                self._config,
                self._setups,
                self._layout,
                self._client,
                self._probe,
                self._write,
                mirror,
                turn,
                over=threading.Event(),
            )
            feeds = open_feeds(shift)
            roles = [make(shift, producers[name]) for name, make in makers.items()]
            log.info("roles: %s; partitions: %d", ", ".join(makers) or "none", len(turn.partitions))
            stack.callback(self._end, shift, [_started(role) for role in roles])
            self._roles, self._problem = roles, None
            while in_turn() and not shift.over.is_set() and open_feeds(shift) == feeds:
                self._attend(mirror)
                self._has_worked |= all(role.last_checkpoint for role in roles) and bool(feeds)
        failures = {name: it.failure for name, it in zip(makers, roles, strict=True) if it.failure}
        for name in failures:
            with suppress(Fault):  # aborts what it left open, which every replica is waiting for
                self._client.producer(f"{self._name}.{name}").close()
        if failures and self._seat.turn is turn:  # else they have only been fenced
            raise next(iter(failures.values()))

    def _end(self, shift: Shift, threads: list[threading.Thread]) -> None:
        self._roles, self._problem = [], "handing over the partitions"
        shift.over.set()
        self._show()
        for thread in threads:
            thread.join()

    def _attend(self, mirror: Mirror) -> None:
        self._on_mirror(lambda: mirror.poll(POLL_SECONDS))
        self._orders.relay(mirror)
        self._show()

    def _on_mirror(self, step: Callable[[], bool | None]) -> bool | None:
        try:
            return step()
        except Fault:
            self._drop_mirror()
            raise

    def _drop_mirror(self) -> None:
        if self._mirror:
            self._mirror.close()
            self._mirror = None

    def _show(self) -> None:
        roles, mirror = self._roles, self._mirror
        judge = next((role for role in roles if isinstance(role, Judging)), None)
        read = {it.name: it for role in roles if isinstance(role, Sharing) for it in role.statuses}
        published = mirror.get("deliveries", DeliveryView) if mirror else None
        streams = []
        for name in self._config.streams:
            snapshot = mirror.get(f"snapshot/{name}", Snapshot) if mirror else None
            own = read.get(name) or StreamStatus(name=name, lag=None if self._problem else 0)
            if roles and mirror and standing_of(mirror, name).setup != self._setups[name]:
                own = replace(own, lag=None, paused="waiting for a judge with the same config")
            streams.append(replace(own, snapshot=snapshot, judge=bool(judge)))
        sighting = self._probe.sighting
        problems = [self._problem, *(role.source.problem for role in roles if role.source)]
        problems += map(sighting.troubled.get, self._layout) if sighting else ()
        self.status = Status(
            last_progress=min([time.time(), *(role.last_progress for role in roles)]),
            # A stream that the judge does not know yet must not hold up the update that brings it.
            restored=all(stream.snapshot for stream in streams) if judge else bool(published),
            broker_reachable=sighting is not None,
            last_checkpoint=max((role.last_checkpoint or 0 for role in roles), default=0) or None,
            problem=next(filter(None, problems), None),
            streams=tuple(streams),
            deliveries=judge.deliveries if judge else published or DeliveryView(),
        )


def _started(role: Role) -> threading.Thread:
    thread = threading.Thread(target=role.run, name=type(role).__name__.lower(), daemon=True)
    thread.start()
    return thread
