"""A baseline for each segment, under the stream's one budget."""

import numpy as np
import pytest

from monitor.errors import UserError
from tests.core.streams import HOUR, MONDAY, TIMED, feed, firing, run, start


def pumps(n, count, signals=2, seed=0, weights=None):
    """Every pump runs at a level of its own."""
    rng = np.random.default_rng(seed)
    pump = rng.choice(count, n, p=weights)
    columns = {f"s{j}": 100 + 7 * pump + rng.normal(size=n) for j in range(signals)}
    return pump, columns | {"pump": [f"pump {p}" for p in pump]}


SETTINGS = {"domain": "physical", "segment": "pump", "window": 500, "warmup": 20_000}


def test_one_bad_sensor_among_400_is_named_and_the_rest_stay_quiet():
    pump, columns = pumps(400_000, 400)
    columns["s1"][(pump == 123) & (np.arange(400_000) >= 350_000)] += 3
    (alert,) = firing(run(columns, **SETTINGS))
    assert (alert.segment, alert.features[0].name) == ("pump 123", "s1")
    assert 350_000 < alert.record < 360_000
    assert (alert.features[0].before, alert.features[0].after) == pytest.approx((961, 964), abs=1)


@pytest.mark.parametrize("count", [3, 12, 100])
def test_a_change_in_most_segments_is_one_incident(count):
    pump, columns = pumps(50_000, count)
    columns["s0"][(pump > 0) & (np.arange(50_000) >= 40_000)] += 1.5
    (alert,) = firing(run(columns, **SETTINGS))
    assert (alert.segment, alert.features[0].name) == (None, "s0")


@pytest.mark.parametrize("count", [2, 5, 12])
def test_a_change_in_one_segment_is_its_incident_alone(count):
    pump, columns = pumps(50_000, count)
    columns["s0"][(pump == 1) & (np.arange(50_000) >= 40_000)] += 4
    assert [(a.kind, a.segment) for a in firing(run(columns, **SETTINGS))] == [("drift", "pump 1")]


def test_a_skewed_mix_is_reported_as_that():
    stream = start(**SETTINGS)
    assert feed(stream, pumps(30_000, 5)[1]) == []
    (alert,) = firing(feed(stream, pumps(5000, 5, seed=1, weights=[0.1, 0.1, 0.1, 0.1, 0.6])[1]))
    assert alert.summary.startswith('the mix of segments changed, pump "pump 4" rose')
    assert [change.name for change in alert.features] == ["pump"]


@pytest.mark.parametrize("fault", [20.0, np.nan, -999])
def test_a_stuck_or_dead_sensor_names_its_segment(fault):
    pump, columns = pumps(40_000, 20)
    columns["s0"][(pump == 7) & (np.arange(40_000) >= 30_000)] = fault
    alerts = firing(run(columns, **SETTINGS))
    assert [(alert.kind, alert.segment) for alert in alerts] == [("quality", "pump 7")]


def test_a_stuck_segment_is_dated_from_its_first_equal_reading():
    pump, columns = pumps(12_000, 20)
    ts = MONDAY + 36.0 * np.arange(12_000)  # five readings of each pump an hour
    columns["s0"][(pump == 7) & (ts >= MONDAY + 100 * HOUR)] = 149
    (alert,) = firing(run(columns | {"ts": ts}, domain="physical", segment="pump", **TIMED))
    assert alert.since.timestamp() == MONDAY + 100 * HOUR < alert.time.timestamp() - 2 * HOUR


@pytest.mark.parametrize("begins", [30_000, 30_200, 30_470])
def test_a_change_of_unit_in_one_segment_is_its_quality_incident_alone(begins):
    pump, columns = pumps(42_000, 10)
    columns["s0"][begins:36_200][pump[begins:36_200] == 7] *= 100
    alerts = [alert for alert in run(columns, **SETTINGS) if alert.status != "updated"]
    assert [(a.status, a.kind, a.segment) for a in alerts] == [
        (status, "quality", "pump 7") for status in ("firing", "resolved")
    ]
    assert "100 times too large" in alerts[0].summary


def test_a_sensor_that_stops_sending_names_its_segment():
    stream = start(**SETTINGS)
    feed(stream, pumps(30_000, 40)[1])
    (alert,) = firing(feed(stream, pumps(10_000, 39, seed=1)[1]))
    assert (alert.kind, alert.cause, alert.segment) == ("quality", "no_data", "pump 39")
    assert feed(stream, pumps(1000, 40, seed=2)[1])[-1].status == "resolved"


def test_a_muted_pump_raises_and_teaches_nothing_until_the_mute_ends():
    def failing(seed):
        pump, columns = pumps(5000, 10, signals=20, seed=seed)
        for j in range(20):
            columns[f"s{j}"][(pump == 7) | (pump == 8)] += 3
        return columns

    stream = start(**SETTINGS)
    feed(stream, pumps(25_000, 10, signals=20)[1])
    stream.mute(7200, "pump 7")
    with pytest.raises(UserError, match="no segment"):
        stream.mute(7200, "pump 77")
    assert [a.segment for a in firing(feed(stream, failing(1)) + feed(stream, failing(2)))] == [
        "pump 8"
    ]
    stream.tick(7201, {0: False})
    assert [alert.segment for alert in firing(feed(stream, failing(3)))] == ["pump 7"]


def test_segments_are_capped_and_the_rarest_are_pooled():
    weights = 1 / np.arange(1, 301) ** 1.5
    stream = start(max_segments=20, **SETTINGS)
    assert feed(stream, pumps(60_000, 300, weights=weights / weights.sum())[1]) == []
    assert stream.snapshot().segments == 21


def test_a_segment_that_comes_later_gets_a_baseline_of_its_own():
    stream = start(**SETTINGS)
    feed(stream, pumps(25_000, 30)[1])
    alerts = feed(stream, pumps(40_000, 31, seed=1)[1])
    assert all(alert.features[0].name == "pump" for alert in alerts)
    pump, columns = pumps(5000, 31, seed=2)
    columns["s0"][pump == 30] += 3
    assert [alert.segment for alert in firing(feed(stream, columns))] == ["pump 30"]


def test_accepting_a_segments_new_level_ends_its_incident_for_good():
    def shifted(seed):
        pump, columns = pumps(15_000, 10, seed=seed)
        columns["s0"][pump == 3] += 6
        return columns

    stream = start(**SETTINGS)
    feed(stream, pumps(25_000, 10)[1])
    assert len(firing(feed(stream, shifted(1)))) == len(stream.accept()) == 1
    assert feed(stream, shifted(2)) == []


def test_one_segments_shift_is_not_taken_for_an_attack():
    pump, columns = pumps(50_000, 5)
    columns["s0"][(pump == 1) & (np.arange(50_000) >= 40_000)] += 6
    alerts = firing(run(columns, **SETTINGS | {"domain": "fraud"}))
    assert [(alert.kind, alert.segment) for alert in alerts] == [("drift", "pump 1")]
