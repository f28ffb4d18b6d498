import numpy as np
import polars as pl
import pytest

from monitor.config.load import stream_settings
from monitor.config.novelty import DETECTORS
from monitor.core.batch import Batch
from monitor.core.stream import Stream
from tests.service.records import STREAM, payments

EVERY_SCORER = {"novelty": {"detectors": DETECTORS}, "target": "fee", "ordered": True}
RIVERS_SCORER = {"novelty": {"detectors": ["zscore", "river.HalfSpaceTrees"]}}
CHANGE_DETECTORS = [{"detector": name} for name in ("adwin", "page_hinkley", "kswin")]


@pytest.mark.parametrize("more", [EVERY_SCORER, RIVERS_SCORER, *CHANGE_DETECTORS])
def test_every_detector_goes_on_after_a_restore_as_if_unbroken(more):
    settings = stream_settings(STREAM | more)
    frame = pl.DataFrame(payments(0, 12_000) + payments(12_000, 5000, shift=2))
    batch = Batch.of(frame, time=frame["at"].to_numpy())
    unbroken, broken, alerts = Stream("s", settings), Stream("s", settings), []
    for start in range(0, len(batch), 1234):
        part = batch.slice(start, min(start + 1234, len(batch)))
        broken = Stream("s", settings, broken.save())
        expected, result = unbroken.feed(part), broken.feed(part)
        np.testing.assert_array_equal(result.score, expected.score)
        assert result.alerts == expected.alerts
        alerts += result.alerts
    assert np.isfinite(result.score).all()
    assert any(alert.kind == "drift" for alert in alerts)
