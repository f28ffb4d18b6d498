"""Concept alerts where each record holds its own label."""

import numpy as np
import polars as pl
import pytest

from monitor.core.health.onset import dated
from tests.health.models import (
    PER_HOUR,
    batches,
    classifier,
    feed,
    fraud,
    from_hour,
    hour_of,
    regressor,
    start,
)


@pytest.mark.parametrize("probabilities", [False, True])
def test_a_turned_boundary_raises_only_concept_and_is_dated(probabilities):
    [alert] = feed(start(), classifier(80, turns=60, probabilities=probabilities))
    assert (alert.kind, alert.diagnosis) == ("concept", "concept_drift")
    assert 60 < hour_of(alert.time) <= 63
    assert hour_of(alert.since) == pytest.approx(60, abs=1)
    assert alert.features[0].before == pytest.approx(0.91, abs=0.01)
    assert alert.features[0].after == pytest.approx(0.84, abs=0.04)


def test_the_incident_resolves_when_the_errors_fall_back():
    frame = pl.concat(
        [classifier(80, turns=50)[: 60 * PER_HOUR], classifier(80)[60 * PER_HOUR :]],
    )
    stream = start()
    alerts = [alert for batch in batches(frame) for alert in stream.feed(batch).alerts]
    assert (alerts[0].status, alerts[-1].status) == ("firing", "resolved")
    assert len({alert.id for alert in alerts}) == 1
    assert 60 < hour_of(alerts[-1].time) <= 68


def test_at_half_a_percent_of_fraud_halved_recall_is_caught():
    [alert] = feed(start(), fraud(170, falls=100))
    assert alert.kind == "concept"
    assert hour_of(alert.time) > 100
    assert alert.features[0].change == "recall"
    assert alert.features[0].before == pytest.approx(0.8, abs=0.08)
    assert alert.features[0].after == pytest.approx(0.4, abs=0.15)


def test_windows_without_fraud_leave_recall_undefined_and_raise_nothing():
    frame = classifier(60).filter((pl.col("label") == 0) | ~pl.Series(from_hour(60, 40)))
    stream = start()
    assert "concept" not in {alert.kind for alert in feed(stream, frame)}
    [model] = stream.snapshot().performance
    assert "recall" in model.baseline
    assert "recall" not in model.realised
    assert "accuracy" in model.realised


@pytest.mark.parametrize("unit", [1e-5, 1, 1e7])
def test_a_regressor_is_judged_alike_in_any_unit(unit):
    [alert] = feed(start(), regressor(55, worsens=50, unit=unit))
    assert (alert.kind, alert.features[0].change) == ("concept", "mae")
    assert 50 < hour_of(alert.time) <= 52
    assert alert.features[0].after / alert.features[0].before == pytest.approx(1.5, abs=0.2)


def test_one_wild_label_neither_pages_nor_blinds():
    frame = regressor(55, worsens=50)
    frame = frame.with_columns(frame["label"].scatter([5_000, 20_000], 1e12))
    [alert] = [alert for alert in feed(start(), frame) if alert.kind == "concept"]
    assert 50 < hour_of(alert.time) <= 53
    assert alert.features[0].after > alert.features[0].before


def test_a_better_model_raises_no_concept_alert():
    frame = classifier(60).with_columns(
        prediction=pl.when(pl.Series(from_hour(60, 40))).then("label").otherwise("prediction")
    )
    assert "concept" not in {alert.kind for alert in feed(start(), frame)}


def test_under_input_shift_the_estimate_follows_and_performance_is_intact():
    stream = start()
    alerts = feed(stream, classifier(70, shifts=50, probabilities=True))
    assert "concept" not in {alert.kind for alert in alerts}
    snapshot = stream.snapshot()
    [drift] = [alert for alert in snapshot.active if alert.kind == "drift"]
    assert drift.diagnosis == "input_shift_performance_intact"
    [model] = snapshot.performance
    assert model.realised["accuracy"] - model.baseline["accuracy"] > 0.025
    assert model.estimated["accuracy"] == pytest.approx(model.realised["accuracy"], abs=0.02)


def test_the_estimate_is_blind_to_concept_drift():
    stream = start()
    feed(stream, classifier(70, turns=50, probabilities=True))
    [model] = stream.snapshot().performance
    assert model.estimated["accuracy"] == pytest.approx(model.baseline["accuracy"], abs=0.02)
    assert model.realised["accuracy"] < model.estimated["accuracy"] - 0.04


def test_a_new_version_has_its_own_baseline():
    frame = classifier(110, turns=50)
    flipped = from_hour(110, 95) & (np.random.default_rng(1).random(frame.height) < 0.15)
    frame = frame.with_columns(
        version=np.where(from_hour(110, 50), "v2", "v1"),
        label=pl.when(pl.Series(flipped)).then(1 - pl.col("label")).otherwise("label"),
    )
    stream = start(model_version="version")
    [alert] = feed(stream, frame)
    assert 95 < hour_of(alert.time) <= 98
    old, new = stream.snapshot().performance
    assert (old.version, new.version) == ("v1", "v2")
    assert old.baseline["accuracy"] > new.baseline["accuracy"] + 0.04


def test_deploying_a_new_version_ends_the_old_ones_incident():
    frame = classifier(75, turns=50).with_columns(version=np.where(from_hour(75, 60), "b", "a"))
    stream = start(model_version="version")
    assert len(feed(stream, frame)) == 1
    assert not stream.snapshot().active


def test_accepted_errors_are_the_new_normal_and_a_further_rise_is_caught():
    frame = classifier(110, turns=50)
    flipped = from_hour(110, 100) & (np.random.default_rng(1).random(frame.height) < 0.15)
    frame = frame.with_columns(
        label=pl.when(pl.Series(flipped)).then(1 - pl.col("label")).otherwise("label")
    )
    stream = start()
    assert len(feed(stream, frame[: 60 * PER_HOUR])) == 1
    stream.accept()
    [alert] = feed(stream, frame[60 * PER_HOUR :])
    assert 100 < hour_of(alert.time) <= 103


def test_batches_and_restarts_change_nothing():
    frame, whole, cut = classifier(60, turns=50), start(), start()
    expected, found = feed(whole, frame, size=frame.height), []
    for first in range(0, frame.height, 4_321):
        found += feed(cut, frame[first : first + 4_321], size=777)
        cut = start(cut.save())
    assert [(a.time, a.summary) for a in found] == [(a.time, a.summary) for a in expected] != []
    assert cut.snapshot().performance == whole.snapshot().performance


def test_classes_that_never_match_are_pointed_out():
    frame = classifier(5).with_columns(pl.col("label").replace_strict({0: "ok", 1: "fraud"}))
    stream = start(warmup="2h")
    feed(stream, frame)
    assert any("spelled alike" in note for note in stream.snapshot().notes)


def test_a_sensitive_label_is_not_named():
    frame = classifier(60).with_columns(
        pl.col("label", "prediction").replace_strict({0: "healthy", 1: "cancer"})
    )
    missed = from_hour(60, 50) & (np.random.default_rng(1).random(frame.height) < 0.2)
    frame = frame.with_columns(
        prediction=pl.when(pl.Series(missed)).then(pl.lit("unsure")).otherwise("prediction")
    )
    hidden = {"sensitive": True}
    stream = start(fields={"label": hidden, "prediction": hidden})
    assert "concept" in {alert.kind for alert in feed(stream, frame)}
    assert not any(word in repr(stream.snapshot()) for word in ("healthy", "cancer"))


@pytest.mark.parametrize("guess", [3, 80])
def test_adwin_mends_a_wrong_onset(guess):
    count = np.full(100, 500.0)
    errors = np.random.default_rng(0).binomial(500, np.where(np.arange(100) >= 70, 0.16, 0.09))
    assert dated(count, errors, guess, adwin=False) == guess
    assert dated(count, errors, guess, adwin=True) == pytest.approx(30, abs=3)


def test_rolling_back_an_acceptance_brings_the_incident_back():
    frame, stream = classifier(70, turns=50), start()
    feed(stream, frame[: 60 * PER_HOUR])
    stream.accept()
    assert not feed(stream, frame[60 * PER_HOUR : 65 * PER_HOUR])
    stream.rollback()
    assert [alert.kind for alert in feed(stream, frame[65 * PER_HOUR :])] == ["concept"]
