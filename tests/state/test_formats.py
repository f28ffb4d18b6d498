"""State from every format so far opens, and goes on as it would have."""

import gzip
import json

import pytest
from msgspec import msgpack

from monitor.core.packing import unpack
from monitor.core.snapshot import Snapshot
from monitor.core.stream import Stream
from monitor.core.summarising.summariser import Lens, Summariser
from monitor.delivery.view import DeliveryView
from monitor.kafka.bookmarks import Bookmark
from monitor.records import Outgoing
from monitor.service.replicas.messages import Entry, Report, Standing
from monitor.service.source import Read
from monitor.state import FORMAT
from monitor.state.parts import from_blocks
from monitor.state.store import DATABASE, read
from tests.service.records import START
from tests.state.fixture import FOLDER, RECORDS, SETTINGS, as_records, next_batch, serve


@pytest.fixture(params=range(1, FORMAT + 1))
def expected(request, tmp_path):
    packed = (FOLDER / f"{request.param}.db.gz").read_bytes()
    (tmp_path / DATABASE).write_bytes(gzip.decompress(packed))
    return json.loads((FOLDER / f"{request.param}.json").read_text())


def test_the_scores_are_the_same(expected, tmp_path):
    stream = Stream("pay", SETTINGS, from_blocks("stream/pay", dict(read(tmp_path / DATABASE))))
    assert stream.feed(next_batch()).score.tolist() == pytest.approx(expected["scores"], rel=1e-4)


def test_the_incident_stays_open_and_predictions_still_meet_their_labels(expected, tmp_path):
    labels = [{"order": f"o{i}", "fraud": i % 2, "at": START + 400} for i in range(100)]
    status = serve(tmp_path, Read("pay", "truth", as_records(labels)))
    snapshot = status.streams[0].snapshot
    assert (snapshot.records, snapshot.labels["joined"]) == (RECORDS, 100)
    # The stream has been silent since the fixture was made, which is an incident of its own.
    for alerts in (snapshot.active, status.deliveries.streams["pay"].announced):
        assert [it.id for it in alerts if it.cause != "no_data"] == expected["incidents"] != []


def test_what_replicas_save_and_send_is_understood(expected, tmp_path):
    parts = dict(read(tmp_path / DATABASE))
    assert unpack(parts["offset/pay/pay/0"], Bookmark).offset == RECORDS
    assert unpack(parts["unsent/pay/pay/0"], list[Outgoing])[0].value == b"{"
    assert unpack(parts["standing/pay"], Standing).offsets == {0: RECORDS}
    assert unpack(parts["snapshot/pay"], Snapshot).records == RECORDS
    assert "pay" in unpack(parts["deliveries"], DeliveryView).streams
    assert len(unpack(parts["an entry"], Entry).predictions) == 50
    lens, summariser = (
        unpack(parts["lens/pay"], Lens),
        unpack(parts["summariser/pay/0"], Summariser),
    )
    scores = summariser.feed(next_batch(), lens, SETTINGS)[1].score
    assert scores.tolist() == pytest.approx(expected["scores"], rel=1e-4)
    stream = Stream("pay", SETTINGS, from_blocks("stream/pay", parts))
    stream.absorb(unpack(parts["a report"], Report).delta)
    assert stream.snapshot().records == RECORDS + 50


def members(value, path=()):
    """The path of every key in plain data."""
    if isinstance(value, dict):
        return {(*path, key) for key in value}.union(
            *(members(each, (*path, key)) for key, each in value.items())
        )
    parts = value if isinstance(value, list) else ()
    return set().union(*(members(each, path) for each in parts if isinstance(each, dict | list)))


def test_no_saved_member_is_passed_over(expected, tmp_path):
    """msgspec skips what it does not know, so a renamed member would be lost in silence."""
    saved = from_blocks("stream/pay", dict(read(tmp_path / DATABASE)))
    again = Stream("pay", SETTINGS, saved).save()
    assert members(msgpack.decode(saved)) - members(msgpack.decode(again)) == set()
