import threading
import time

import httpx
import msgspec
import pytest

from monitor.config import values
from monitor.config.http import HttpSettings
from monitor.web.commands import Commands
from monitor.web.server import serve
from monitor.web.status import Status, StreamStatus
from tests.support.broker import kafka, real_kafka, until  # noqa: F401
from tests.support.receiver import receiver  # noqa: F401
from tests.support.samples import snapshot
from tests.support.service import monitors  # noqa: F401


class Site:
    """The real server, in front of a status that the test sets."""

    def __init__(self, **settings):
        settings = msgspec.convert({"port": 0, **settings}, HttpSettings, dec_hook=values.parse)
        self.commands = Commands()
        self.show(snapshot())
        self.server = serve(settings, lambda: self.status, self.commands)
        self.client = httpx.Client(base_url=self.server.url, timeout=60)
        self.get, self.post = self.client.get, self.client.post

    def show(self, *snapshots, **changes):
        streams = tuple(StreamStatus(name=s.stream, snapshot=s, lag=0) for s in snapshots)
        usual = {"last_progress": time.time(), "restored": True, "broker_reachable": True}
        self.status = Status(**{**usual, "streams": streams, **changes})

    def answer_next(self, outcome):
        """Plays the loop for one command."""

        def turn():
            outcome(*until(lambda: next(self.commands.drain(), None)))

        threading.Thread(target=turn, daemon=True).start()


@pytest.fixture
def site():
    sites = []

    def start(**settings):
        sites.append(Site(**settings))
        return sites[-1]

    yield start
    for each in sites:
        each.client.close()
        each.server.close()
