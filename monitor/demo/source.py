"""The demo's records at a steady pace: as a source for the service, or written to Kafka."""

import logging
import threading
import time
from contextlib import closing

import numpy as np

from monitor.config.kafka import KafkaSettings
from monitor.demo import feeds
from monitor.errors import UserError
from monitor.kafka.client import connect
from monitor.kafka.writer import Writer
from monitor.records import Outgoing, Records
from monitor.service.source import Progress, Read, Source

log = logging.getLogger(__name__)

STEP_SECONDS = 0.1
LONGEST_STEP = 1.0  # the story waits while the loop is busy, so that nobody misses a part of it


class DemoSource(Source):
    def __init__(self, speed: float) -> None:
        self._rate, self._given = feeds.RATE * speed, 0.0
        self._polled = time.time()

    def poll(self, timeout: float) -> list[Read]:
        time.sleep(min(timeout, max(0, self._polled + STEP_SECONDS - time.time())))
        before, self._polled = self._polled, time.time()
        start = int(self._given)
        self._given += self._rate * min(max(self._polled - before, 0), LONGEST_STEP)
        if not (n := int(self._given) - start):
            return []
        offsets, times = np.arange(start, start + n), np.linspace(before, self._polled, n + 1)[1:]

        def read(name: str) -> Read:
            values = feeds.records(name, start, start + n)
            return Read(
                name, name, Records(values, [None] * n, [()] * n, 0 * offsets, offsets, times)
            )

        return [read(name) for name in feeds.FEEDS]

    def progress(self, stream: str) -> Progress:
        return Progress(lag={0: 0}, offsets={0: int(self._given)})


def produce(bootstrap: str, speed: float, stop: threading.Event) -> None:
    """Write each stream to the topic of its name. A broker that is not up yet is waited for."""
    source, wrote, failure = DemoSource(speed), False, None
    with closing(Writer(connect(KafkaSettings(bootstrap_servers=bootstrap)))) as writer:
        while not stop.is_set():
            reads = source.poll(STEP_SECONDS)
            outgoing = [
                Outgoing(read.topic, value) for read in reads for value in read.records.values
            ]
            while outgoing and not stop.is_set():
                try:
                    writer.write(outgoing)
                    outgoing, wrote = [], True
                except UserError as error:
                    failure = error
                    log.warning("%s; trying again", error)
                    stop.wait(2)
    if failure and not wrote:
        raise failure
