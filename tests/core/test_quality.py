"""A broken feed or sensor is one quality incident, and never drift."""

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from tests.core.streams import (
    COUNTED,
    HOUR,
    MONDAY,
    TIMED,
    batch_of,
    feed,
    firing,
    normals,
    run,
    sensor,
    start,
    story,
    times,
)


def test_a_frozen_sensor_is_one_incident_and_a_set_point_is_none():
    reading = 20 + sensor(30_000, 0.9)
    reading[15_070:20_130] = 20.0
    alerts = run({"reading": reading, "set": np.full(30_000, 20.0)}, domain="physical", **COUNTED)
    assert story(alerts) == [("firing", "quality", "reading"), ("resolved", "quality", "reading")]
    assert alerts[0].summary.startswith("reading is stuck at 20")
    assert (alerts[0].record, alerts[0].diagnosis) == (15_200, "sensor_fault")


def test_a_null_field_is_quality_while_another_drifts():
    columns = normals(14_000)
    columns["a"][12_000:] = np.nan
    columns["b"][12_000:] += 2
    assert story(run(columns, **COUNTED)) == [("firing", "quality", "a"), ("firing", "drift", "b")]


def test_false_values_are_counted_and_leave_the_monitor_sighted():
    x = normals(14_000)["a"]
    x[12_000:] += 1
    text = [repr(value) for value in x.tolist()]
    for at in (100, 9000, 11_900):
        text[at : at + 5] = ["NaN", "Infinity", "1e308", "n/a", "1.5"]
    stream = start(**COUNTED)
    assert feed(stream, {"x": text[:12_000]}) == []
    (view,) = stream.snapshot().fields
    assert (view.count, view.invalid) == (196, 4) and np.isfinite([*view.stats.values()]).all()
    assert story(feed(stream, {"x": text[12_000:]})) == [("firing", "drift", "x")]


def test_values_out_of_a_declared_range_are_quality():
    columns = normals(12_000)
    columns["a"][10_000::4] = -999
    (alert,) = firing(run(columns, fields={"a": {"min": -50}}, **COUNTED))
    assert alert.summary == "a has values that are out of range: 0% to 25% of records"


@pytest.mark.parametrize("every", [1, 4, 50])
def test_a_placeholder_is_quality_without_a_declared_range(every):
    columns = normals(14_000)
    columns["a"][10_000::every] = -999
    (alert,) = firing(run(columns, **COUNTED))
    assert alert.summary.startswith("a has values that are the placeholder -999")


def test_a_field_that_moves_to_999_and_thereabouts_has_drifted():
    latency = np.round(500 + 10 * normals(12_000)["a"])
    latency[10_000:] += 500
    assert story(run({"ms": latency}, **COUNTED)) == [("firing", "drift", "ms")]


def test_a_field_that_changes_type_is_quality():
    stream = start(**COUNTED)
    feed(stream, normals(10_000))
    (alert,) = feed(stream, normals(1000, seed=1) | {"a": ["high"] * 1000})
    assert (alert.kind, alert.features[0].name) == (
        "quality",
        "a",
    ) and "not numbers" in alert.summary


@pytest.mark.parametrize("begins", [12_000, 12_060, 12_170, 12_195])
def test_cents_for_euros_is_a_change_of_unit_wherever_it_begins(begins):
    columns = normals(20_000) | {"amount": np.random.default_rng(1).lognormal(3.5, 1.3, 20_000)}
    columns["amount"][begins:16_090] *= 100
    alerts = run(columns, **COUNTED)
    assert story(alerts) == [("firing", "quality", "amount"), ("resolved", "quality", "amount")]
    assert "100 times too large" in alerts[0].summary and alerts[0].diagnosis == "broken_feed"


@pytest.mark.parametrize("field", ["refund", "price"])
def test_cents_for_euros_in_a_field_of_zeros_or_of_few_values(field):
    rng, n = np.random.default_rng(0), 16_000
    columns = {
        "refund": rng.lognormal(4, 1, n) * (rng.random(n) < 0.1),
        "price": rng.choice([1.5, 12, 40, 250], n, p=[0.4, 0.4, 0.15, 0.05]),
    }
    columns[field][10_050:14_000] *= 100
    alerts = run(columns, **COUNTED)
    assert story(alerts) == [("firing", "quality", field), ("resolved", "quality", field)]
    assert "100 times too large" in alerts[0].summary


def test_fahrenheit_for_celsius_is_a_change_of_unit():
    degrees = 21 + 2 * normals(12_000)["a"]
    degrees[10_000:] = degrees[10_000:] * 1.8 + 32
    (alert,) = firing(run({"degrees": degrees}, **COUNTED))
    assert alert.kind == "quality" and "Fahrenheit" in alert.summary


def test_a_renamed_field_is_one_incident_and_the_new_name_is_watched():
    stream = start(**COUNTED)
    feed(stream, normals(10_000, names="ab"))
    (alert,) = firing(feed(stream, normals(12_000, seed=1, names="az")))
    assert alert.summary == "b is no longer sent: 0% to 100% of records; z is a new field"
    stream.accept()
    assert feed(stream, normals(4000, seed=2, names="az")) == []
    later = normals(1000, seed=3, names="az")
    later["z"] += 1
    assert story(feed(stream, later)) == [("firing", "drift", "z")]


def test_an_added_field_pages_nobody():
    stream = start(**COUNTED)
    feed(stream, normals(10_000, names="ab"))
    alerts = feed(stream, normals(10_000, seed=1))
    assert [(a.status, a.severity) for a in alerts] == [("firing", "info"), ("resolved", "info")]


def test_a_gross_fault_does_not_wait_for_a_long_window():
    ts = times(31, 100)
    columns = {"ts": ts, **normals(len(ts))}
    broke = MONDAY + (30 * 24 + 2) * HOUR
    columns["a"][ts >= broke] = np.nan
    (alert,) = firing(run(columns, domain="economic", time="ts"))
    assert alert.kind == "quality" and alert.time.timestamp() < broke + 5 * HOUR


def test_rejected_records_are_counted_and_reported():
    stream, batch = start(**COUNTED), batch_of(normals(12_000))
    rejected = dict.fromkeys(range(10_000, 12_000, 10), "malformed") | {5: "tombstone"}
    (alert,) = stream.feed(replace(batch, rejected=rejected)).alerts
    assert (alert.kind, alert.cause) == ("quality", "rejected")
    assert stream.snapshot().rejected == {"malformed": 200, "tombstone": 1}


@pytest.mark.parametrize("settings", [COUNTED, TIMED])
def test_a_feed_that_is_unreadable_from_the_start_is_not_passed_over_in_silence(settings):
    stream, batch = start(**settings), batch_of({"x": np.zeros(9000)})
    nothing = replace(batch, frame=pl.DataFrame(), rejected=dict.fromkeys(range(9000), "malformed"))
    (alert,) = firing(stream.feed(nothing).alerts)
    assert alert.summary == "100% of records are rejected, mostly as malformed"
    ts = times(2, 300)
    assert feed(stream, {"ts": ts, **normals(len(ts))})[-1].status == "resolved"
    assert stream.snapshot().stage == "judging" and stream.model is not None


def test_silence_is_an_alert_by_the_wall_clock_and_ends_unaided():
    stream, ts = start(**TIMED), times(1, 1500)
    early, late = ts[ts < MONDAY + HOUR], ts[ts >= MONDAY + 22 * HOUR]
    feed(stream, {"ts": early, **normals(len(early))}, now=MONDAY + HOUR)
    hours = [stream.tick(MONDAY + hour * HOUR, {0: True}) for hour in range(2, 23)]
    (alert,) = [alert for alerts in hours for alert in alerts]
    assert (alert.kind, alert.cause, alert.summary) == ("quality", "no_data", "no data for 4h")
    assert stream.snapshot().windows == 1 and 0 < stream.snapshot().warmup_progress < 1
    (ended,) = feed(stream, {"ts": late, **normals(len(late))}, now=MONDAY + 24 * HOUR)
    assert (ended.id, ended.status) == (alert.id, "resolved")


def test_a_backlog_is_not_silence():
    stream = start(**TIMED)
    assert stream.tick(MONDAY, {0: False}) + stream.tick(MONDAY + 99 * HOUR, {0: False}) == []


def test_a_gap_in_a_replay_is_reported_and_nothing_else():
    ts = times(5, 200)
    ts = ts[(ts < MONDAY + 80.3 * HOUR) | (ts > MONDAY + 101.6 * HOUR)]
    fired, ended = run({"ts": ts, **normals(len(ts))}, **TIMED)
    assert (fired.summary, ended.status) == ("no data for 21h", "resolved")


def test_one_record_an_hour_shows_progress_and_raises_nothing():
    stream, progress = start(time="ts"), []
    for hour, x in enumerate(normals(130)["a"]):
        now = MONDAY + hour * HOUR
        alerts = feed(stream, {"ts": [now], "x": [x]}, now=now) + stream.tick(now + 3000, {0: True})
        assert hour < 3 or alerts == []
        progress.append(stream.snapshot().warmup_progress)
    assert progress == sorted(progress) and progress[10] > 0 and progress[-1] == 1


def test_false_inputs_are_one_incident_whatever_they_do_to_the_model():
    a, chance = normals(16_000)["a"], np.random.default_rng(1).random(16_000)
    fault = (np.arange(16_000) >= 12_050) & (np.arange(16_000) < 14_050)
    truth = 1 / (1 + np.exp(-3 * a))
    columns = {
        "a": np.exp(a / 3) * np.where(fault, 100, 1),
        "p": np.where(fault, 0.99 + a / 1e4, truth),
    }
    alerts = run(columns | {"y": (chance < truth) * 1}, prediction="p", label="y", **COUNTED)
    assert story(alerts) == [("firing", "quality", "a"), ("resolved", "quality", "a")]


def test_a_model_that_gives_one_answer_is_stuck():
    p = np.random.default_rng(0).random(12_000)
    p[10_000:] = 0.5
    assert story(run({"p": p}, prediction="p", **COUNTED)) == [("firing", "quality", "p")]
