import time

import msgspec
import pytest

from monitor.config import values
from monitor.config.delivery import DeliverySettings
from monitor.config.load import stream_settings
from monitor.delivery import sender
from monitor.delivery.dispatcher import Dispatcher
from tests.support.broker import until
from tests.support.receiver import receiver  # noqa: F401
from tests.support.samples import snapshot


class Loop:
    """Plays the service loop's part, for the stream `pay`."""

    def __init__(self, deliveries, saved, retrain, publish):
        kind = dict[str, DeliverySettings]
        deliveries = msgspec.convert(deliveries, kind, dec_hook=values.parse)
        policy = {"after": 3, **retrain}
        streams = {"pay": stream_settings({"domain": "fraud", "topic": "t", "retrain": policy})}
        self.dispatcher = Dispatcher(deliveries, streams, saved or {}, publish, stdout=False)
        self.saved, self.open = saved, {}

    def take(self, *alerts, caught_up=True, later=0, **changes):
        self.open |= {alert.id: alert for alert in alerts}
        active = [alert for alert in self.open.values() if alert.status != "resolved"]
        snapshots = {"pay": snapshot(*active, **changes)}
        return self.dispatcher.take(alerts, snapshots, {"pay": caught_up}, time.time() + later, {})

    def checkpoint(self):
        self.saved = self.dispatcher.save()
        self.dispatcher.release()

    def turn(self, *alerts, **how):
        self.take(*alerts, **how)
        self.checkpoint()

    def view(self, name="out"):
        return next(d for d in self.dispatcher.view().destinations if d.name == name)

    def settle(self):
        until(lambda: not any(d.pending for d in self.dispatcher.view().destinations))


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setattr(sender, "FIRST_WAIT", 0.01)
    loops = []

    def start(saved=None, retrain=None, publish=None, **deliveries):
        loops.append(Loop(deliveries, saved, retrain or {}, publish))
        return loops[-1]

    yield start
    for loop in loops:
        loop.dispatcher.close()


@pytest.fixture
def hook(receiver):  # noqa: F811
    return {"type": "webhook", "url": receiver.url, "send": ["alerts", "retraining"]}
