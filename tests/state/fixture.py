"""Writes the fixture of today's state format: `python -m tests.state.fixture`.

Once a format is released, its fixture never changes again.
"""

import gzip
import json
import tempfile
from pathlib import Path

import numpy as np

from monitor.config.load import stream_settings
from monitor.config.root import Config
from monitor.core.packing import pack
from monitor.core.stream import Stream
from monitor.core.summarising.summariser import Summariser
from monitor.decoding import Decoder
from monitor.kafka.bookmarks import Bookmark
from monitor.records import Outgoing, Records
from monitor.service.replicas.messages import Entry, Report, Standing
from monitor.service.single import Service
from monitor.service.source import Progress, Read, Source
from monitor.state import FORMAT
from monitor.state.parts import from_blocks
from monitor.state.store import DATABASE, Store, read
from tests.service.records import STREAM, payments

FOLDER = Path(__file__).with_name("fixtures")
ROLES = {"id": "order", "prediction": "risk", "label": "fraud", "labels": {"topic": "truth"}}
SETTINGS = stream_settings(STREAM | ROLES | {"topic": "pay", "warmup": 2000})
RECORDS = 3000  # the last 500 are shifted, so an incident is open; no label has come


def orders(first, count, shift=0.0):
    plain = enumerate(payments(first, count, shift), first)
    return [it | {"order": f"o{i}", "risk": i * 37 % 100 / 100} for i, it in plain]


def as_records(values, first=0):
    n, texts = len(values), [json.dumps(value).encode() for value in values]
    offset = np.arange(first, first + n)
    return Records(texts, [None] * n, [()] * n, np.zeros(n, np.int64), offset, np.full(n, np.nan))


class Scripted(Source):
    def __init__(self, reads, stop):
        self.reads, self.stop = list(reads), stop

    def poll(self, timeout):
        if len(self.reads) == 1:
            self.stop.set()
        return [self.reads.pop(0)]

    def progress(self, stream):
        return Progress({0: 0}, {0: 0})


def serve(folder, *reads):
    """Runs the service over some reads, and returns its last status."""
    service = Service(Config(streams={"pay": SETTINGS}), stdout=False)
    with Store(folder) as store:
        service.run(Scripted(reads, service.stop), store)
    return service.status


def next_batch():
    return Decoder(SETTINGS).decode(as_records(orders(RECORDS, 50, shift=2), RECORDS))


def write():
    with tempfile.TemporaryDirectory() as name:
        folder, values = Path(name), orders(0, RECORDS - 500) + orders(RECORDS - 500, 500, shift=2)
        status = serve(folder, Read("pay", "pay", as_records(values)))
        stream = Stream("pay", SETTINGS, from_blocks("stream/pay", dict(read(folder / DATABASE))))
        summariser = Summariser()
        delta, _ = summariser.feed(next_batch(), stream.lens, SETTINGS)
        others = {
            "offset/pay/pay/0": Bookmark(RECORDS, "an-id", jumps=1),
            "unsent/pay/pay/0": [Outgoing("dead", b"{", None, [("why", b"malformed")])],
            "lens/pay": stream.lens,
            "snapshot/pay": stream.snapshot(),
            "deliveries": status.deliveries,
            "standing/pay": Standing({0: RECORDS}, stream.time, "a-setup", {"an-order": None}),
            "summariser/pay/0": summariser.part(0),
            "a report": Report(delta, {0: RECORDS + 50}),
            "an entry": Entry(stream.time, predictions=next_batch()),
        }
        with Store(folder) as store:
            store.commit({name: pack(value) for name, value in others.items()})
        expected = {
            "incidents": [alert.id for alert in stream.snapshot().active],
            "scores": stream.feed(next_batch()).score.tolist(),
        }
        FOLDER.mkdir(exist_ok=True)
        packed = gzip.compress((folder / DATABASE).read_bytes(), mtime=0)
        (FOLDER / f"{FORMAT}.db.gz").write_bytes(packed)
        (FOLDER / f"{FORMAT}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write()
