"""The join of late labels: late, early, repeated, corrected or never."""

import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from monitor.config.load import stream_settings
from monitor.core.batch import Batch
from monitor.core.health import Outcomes
from monitor.core.packing import pack, unpack
from monitor.errors import UserError
from monitor.labels import LabelJoin
from tests.health.models import HOUR, MONDAY, SETTINGS


class Receiver:
    """Adds up what the join hands over."""

    def __init__(self, name="model"):
        self.name, self.time, self.pairs, self.counts = name, None, Counter(), Counter()

    def add_outcomes(self, outcomes):
        outcomes = unpack(pack(outcomes), Outcomes)
        self.counts.update(outcomes.counts)
        for prediction, label, weight in outcomes.frame["prediction", "label", "weight"].rows():
            self.pairs[prediction, label] += weight


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:")) as db:
        yield db


def joined(db, name="model", **more):
    receiver = Receiver(name)
    return LabelJoin(db, receiver, stream_settings(SETTINGS | more)), receiver


def batch(field, rows):
    frame = pl.DataFrame(rows, ["id", field, "ts"], orient="row")
    frame = frame.with_columns(ts=MONDAY + pl.col("ts") * float(HOUR))
    return Batch.of(frame, time=frame["ts"].to_numpy())


@pytest.mark.parametrize("seed", range(5))
def test_in_any_order_each_prediction_ends_up_with_its_latest_label(db, seed):
    rng = np.random.default_rng(seed)
    predictions = [(i, f"p{i}", 0) for i in rng.integers(0, 120, 150).tolist()]
    labels = [(int(rng.integers(0, 120)), f"c{rng.integers(3)}", hour) for hour in range(200)]
    latest = {key: label for key, label, _ in labels}
    labels = [labels[i] for i in rng.integers(0, 200, 50)] + labels
    labels = [labels[i] for i in rng.permutation(len(labels))]
    steps = [("prediction", predictions[i : i + 10]) for i in range(0, 150, 10)]
    steps += [("label", labels[i : i + 10]) for i in range(0, 250, 10)]

    join, receiver = joined(db)
    for field, rows in (steps[i] for i in rng.permutation(len(steps))):
        (join.labels if field == "label" else join.predictions)(batch(field, rows))

    predicted = {key for key, _, _ in predictions}
    expected = {(f"p{key}", latest[key]): 1 for key in predicted & latest.keys()}
    assert {pair: weight for pair, weight in receiver.pairs.items() if weight} == expected
    assert receiver.counts["joined"] == len(expected)
    assert receiver.counts["pending"] == len(predicted - latest.keys())
    assert receiver.counts["early"] == len(latest.keys() - predicted)


def test_rows_past_the_retention_are_dropped_and_counted(db):
    join, receiver = joined(db, labels={"retention": "10h"})
    join.predictions(batch("prediction", [(1, "a", 0), (2, "a", 0), (3, "a", 5)]))
    join.labels(batch("label", [(2, "a", 1), (9, "a", 1)]))
    receiver.time = MONDAY + 12 * HOUR
    join.predictions(batch("prediction", [(4, "a", 12)]))
    join.labels(batch("label", [(1, "late", 12), (3, "in time", 12)]))
    assert receiver.pairs == {("a", "a"): 1, ("a", "in time"): 1}
    assert +receiver.counts == {"joined": 2, "expired": 1, "orphaned": 1, "pending": 1, "early": 1}


def test_an_id_matches_whether_it_is_a_number_or_text(db):
    join, receiver = joined(db)
    join.predictions(batch("prediction", [(7, "a", 0), (2**60 + 1, "b", 0), (2**60, "c", 0)]))
    join.labels(batch("label", [("7", "x", 1), (str(2**60 + 1), "y", 1)]))
    assert receiver.pairs == {("a", "x"): 1, ("b", "y"): 1}


def test_bad_records_are_counted_and_stop_nothing(db):
    join, receiver = joined(db)
    join.predictions(batch("prediction", [(None, "a", 0), (1, "a", 0), (2, None, 0)]))
    join.labels(batch("label", [(None, "a", 1), (1, None, 1), (1, "a", 1)]))
    nothing = Batch(pl.DataFrame(), *np.zeros((2, 2), int), np.zeros(2), {0: "json", 1: "json"})
    join.labels(nothing)
    join.predictions(nothing)
    assert +receiver.counts == {"without_id": 1, "unreadable": 4, "joined": 1}


def test_streams_that_share_a_database_keep_apart(db):
    (one, _), (other, receiver) = joined(db, "a'; DROP TABLE x"), joined(db, "b")
    one.predictions(batch("prediction", [(1, "a", 0)]))
    other.labels(batch("label", [(1, "a", 1)]))
    assert not receiver.pairs


def test_late_labels_need_an_id(db):
    with pytest.raises(UserError, match="needs `id`"):
        joined(db, id=None)
