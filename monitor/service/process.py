"""The process around the loop: Kafka, the state, the HTTP server and the signals."""

import logging
import signal
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.config.root import Config
from monitor.kafka.client import connect
from monitor.kafka.committer import Committer
from monitor.kafka.probe import Probe
from monitor.kafka.writer import Writer
from monitor.service import memory
from monitor.service.kafka_source import KafkaSource, feeds_of
from monitor.service.single import Service
from monitor.state.store import Store
from monitor.web.server import serve

if TYPE_CHECKING:
    from monitor.service.replicas.replica import Replica

log = logging.getLogger(__name__)


def serve_kafka(config: Config) -> None:
    """Until SIGTERM or SIGINT."""
    memory.tend()
    client, feeds = connect(config.kafka), feeds_of(config.streams)
    with ExitStack() as stack:
        write = stack.enter_context(closing(Writer(client))).write
        if config.kafka.replicas:
            from monitor.service.replicas.replica import Replica

            replica = Replica(config, client, write)
            _expose(replica, config, stack)
            replica.run()
        else:
            store = stack.enter_context(Store(Path(config.state_dir)))
            service = Service(config, write)
            _expose(service, config, stack)
            probe = stack.enter_context(closing(Probe(client, {feed.topic for feed in feeds})))
            source = stack.enter_context(closing(KafkaSource(client, probe, feeds, store.saved)))
            stack.enter_context(closing(Committer(client, lambda: source.saved_offsets)))
            service.run(source, store)
    log.info("stopped")


def _expose(service: "Service | Replica", config: Config, stack: ExitStack) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: service.stop.set())
    server = serve(config.http, lambda: service.status, service.commands)
    stack.callback(server.close)
    log.info("watching %s; the status page is at %s", ", ".join(config.streams), server.url)
