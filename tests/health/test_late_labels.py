"""Verdicts on labels that come long after their predictions."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from monitor.core.health import ledger
from monitor.errors import UserError
from tests.health.models import (
    PER_HOUR,
    SETTINGS,
    classifier,
    feed,
    from_hour,
    hour_of,
    paces,
    regressor,
    split,
    start,
)


@pytest.mark.parametrize("pace", paces(classifier(1)))
def test_the_pace_of_labels_raises_nothing_and_hides_nothing(pace):
    frame = classifier(125, turns=85)
    [alert] = feed(start(), *split(frame, paces(frame)[pace]))
    assert alert.kind == "concept"
    assert hour_of(alert.time) > 85
    assert hour_of(alert.since) == pytest.approx(85, abs=3)


def test_a_quick_class_does_not_wait_for_a_slow_one():
    frame = classifier(80, turns=70)
    delay = np.where(frame["label"].to_numpy() == 1, 1.0, 48.0)
    [alert] = feed(start(), *split(frame, delay))
    assert (alert.kind, alert.features[0].change) == ("concept", "recall")


def test_a_regressor_whose_high_labels_come_later():
    frame = regressor(90, worsens=70)
    delay = np.where((frame["label"] > frame["prediction"]).to_numpy(), 12.0, 1.0)
    [alert] = feed(start(), *split(frame, delay))
    assert alert.kind == "concept"
    assert hour_of(alert.since) == pytest.approx(70, abs=1)


def test_a_wait_longer_than_the_ledger(monkeypatch):
    monkeypatch.setattr(ledger, "RECENT", 10)
    monkeypatch.setattr(ledger, "MOST_COHORTS", 60)
    frame = classifier(190, turns=110)
    [alert] = feed(start(), *split(frame, np.full(frame.height, 70.0)))
    assert alert.kind == "concept"
    assert hour_of(alert.since) == pytest.approx(110, abs=4)


def test_labels_that_are_corrected_in_time_leave_no_trace():
    frame = classifier(60)
    records, labels = split(frame, np.full(frame.height, 10.0))
    hasty = labels[::3].with_columns(label=1 - pl.col("label"), ts=pl.col("ts") - 1)
    clean, corrected = start(), start()
    feed(clean, records, labels)
    assert not feed(corrected, records, pl.concat([labels, hasty]))
    [expected], [found] = clean.snapshot().performance, corrected.snapshot().performance
    assert found.realised == pytest.approx(expected.realised, abs=0.002)


def test_a_rise_in_late_labels_of_one_class_is_drift():
    frame = classifier(70).with_columns(label=(pl.col("x") > 1).cast(int))
    frame = frame.with_columns(
        label=pl.when(pl.Series(from_hour(70, 50)))
        .then(pl.col("z") > 0.4)
        .otherwise(pl.col("z") > 1)
        .cast(int)
    ).with_columns(prediction="label")
    [alert] = feed(start(ignore=["prediction"]), *split(frame, np.full(frame.height, 5.0)))
    assert (alert.kind, alert.features[0].name) == ("drift", "label")


def test_coverage_is_reported_and_so_is_its_end():
    frame = classifier(80)
    labelled = (np.random.default_rng(1).random(frame.height) < 0.6) & ~from_hour(80, 50)
    records, labels = split(frame, np.where(labelled, 3.0, np.inf))
    early, late = start(), start()
    feed(early, records[: 50 * PER_HOUR], labels)
    assert early.snapshot().performance[0].label_coverage == pytest.approx(0.6, abs=0.02)
    assert not feed(late, records, labels)
    assert late.snapshot().performance[0].label_coverage == 0
    assert any("Labels have all but stopped" in note for note in late.snapshot().notes)


@pytest.mark.parametrize(("rows", "words"), [(0, "no records"), (50, "empty in every record")])
def test_labels_that_say_nothing_are_refused(rows, words):
    frame = classifier(2)
    records, labels = split(frame, np.ones(frame.height))
    with pytest.raises(UserError, match=words):
        feed(start(), records, labels[:rows].with_columns(label=pl.lit(None, pl.String)))


def test_an_input_shift_is_not_called_harmless_before_its_labels_come():
    frame = classifier(85, shifts=60, probabilities=True)
    records, labels = split(frame, np.full(frame.height, 15.0))
    before, after = start(), start()
    feed(before, records[: 70 * PER_HOUR], labels)
    feed(after, records, labels)
    assert before.snapshot().active[0].diagnosis == "unknown"
    assert after.snapshot().active[0].diagnosis == "input_shift_performance_intact"
    estimate = before.snapshot().performance[0].estimated["accuracy"]
    assert estimate == pytest.approx(after.snapshot().performance[0].realised["accuracy"], abs=0.02)


def replay(folder, records, labels):
    records.write_csv(folder / "records.csv")
    labels.write_ndjson(folder / "labels.jsonl")
    flags = [part for name, value in SETTINGS.items() for part in (f"--{name}", value)]
    command = ["replay", "records.csv", "--labels", "labels.jsonl", "--alerts", "-", *flags]
    return subprocess.run(
        [sys.executable, "-m", "monitor", *command], cwd=folder, capture_output=True, text=True
    )


def test_replay_sees_no_label_before_its_moment(tmp_path):
    frame = classifier(90, turns=60)
    records, labels = split(frame, np.random.default_rng(1).uniform(20, 24, frame.height))
    done = replay(tmp_path, records, labels.sample(fraction=1, shuffle=True, seed=0))
    assert done.returncode == 0, done.stderr
    first = json.loads(done.stdout.splitlines()[0])
    assert first["kind"] == "concept"
    assert 80 < first["record"] / PER_HOUR <= 88


def test_replay_names_a_field_that_the_labels_lack(tmp_path):
    records, labels = split(classifier(2), np.ones(2 * PER_HOUR))
    done = replay(tmp_path, records, labels.rename({"id": "payment"}))
    assert done.returncode == 2
    assert "'id'" in done.stderr
    assert "Traceback" not in done.stderr


def test_fraud_so_rare_that_most_windows_have_none(tmp_path):
    rng, n = np.random.default_rng(1), 130_000
    second, fraud = np.cumsum(rng.exponential(5, n)), rng.random(n) < 0.005
    caught = rng.random(n) < np.where(second > 5 * 86_400, 0.4, 0.8)
    called = np.where(fraud, caught, rng.random(n) < 0.003)
    known = second + rng.exponential(np.where(called, 1800, 20_000))
    start_of = {"id": np.arange(n), "t": 1_772_409_600 + second}
    pl.DataFrame(start_of | {"p": called * 1}).write_csv(tmp_path / "calls.csv")
    labels = pl.DataFrame(start_of | {"t": 1_772_409_600 + known, "y": fraud * 1})
    labels.sample(fraction=0.9, seed=1).write_csv(tmp_path / "labels.csv")
    flags = (
        "--domain fraud --time t --prediction p --label y --id id --labels labels.csv --alerts -"
    )
    command = [sys.executable, "-m", "monitor", "replay", "calls.csv", *flags.split()]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    first = json.loads(output.splitlines()[0])
    assert first["kind"] == "concept" and first["time"] > "2026-03-07"
