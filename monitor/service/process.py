"""The process around the loop: Kafka, the state, the HTTP server and the signals."""

import logging
import signal
from contextlib import ExitStack, closing
from pathlib import Path

from monitor.config.root import Config
from monitor.kafka.client import connect
from monitor.kafka.probe import Probe
from monitor.kafka.source import KafkaSource, feeds_of
from monitor.kafka.writer import Writer
from monitor.service.loop import Service
from monitor.state.store import Store
from monitor.web.server import serve

log = logging.getLogger(__name__)


def serve_kafka(config: Config) -> None:
    """Until SIGTERM or SIGINT."""
    client, feeds = connect(config.kafka), feeds_of(config.streams)
    with ExitStack() as stack:
        store = stack.enter_context(Store(Path(config.state_dir)))
        service = Service(config, stack.enter_context(closing(Writer(client))).write)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: service.stop.set())
        server = serve(config.http, lambda: service.status, service.commands)
        stack.callback(server.close)
        log.info("watching %s; the status page is at %s", ", ".join(config.streams), server.url)
        probe = stack.enter_context(closing(Probe(client, {feed.topic for feed in feeds})))
        source = stack.enter_context(closing(KafkaSource(client, probe, feeds, store.saved)))
        service.run(source, store)
    log.info("stopped")
