from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

from monitor import Monitor, UserError
from tests.replay.streams import payments

SETTINGS = {"time": "at", "window": "200s", "name": "pay"}


def fed(monitor, parts):
    results = [monitor.feed(part) for part in parts]
    alerts = [alert for result in results for alert in result.alerts] + monitor.finish()
    scores = np.concatenate([result.score for result in results])
    return msgspec.json.Encoder().encode_lines(alerts).decode(), scores


def test_frames_and_dicts_in_any_grouping_give_what_replay_does(command):
    frame = payments()
    frame.write_csv("pay.csv")
    run = command("replay pay.csv --domain fraud --time at --window 200s --alerts a --scores -")
    expected = np.array([line["score"] for line in run.lines], float)
    indexed = (
        frame.to_pandas().assign(at=lambda f: pd.to_datetime(f["at"], unit="s")).set_index("at")
    )
    dicts = frame.to_dicts()
    tables = [indexed[:5000], indexed.assign(at=indexed.index)[5000:9000], frame[9000:].to_arrow()]
    for parts in (frame.iter_slices(777), tables, [*dicts[:30], iter(dicts[30:])]):
        alerts, scores = fed(Monitor("fraud", **SETTINGS), parts)
        assert alerts == Path("a").read_text() != ""
        np.testing.assert_allclose(scores, expected, rtol=1e-6)


def test_a_saved_monitor_carries_on():
    frame, first = payments(), Monitor("fraud", **SETTINGS)
    first.feed(frame[:7000])
    second = Monitor("fraud", saved=first.save(), **SETTINGS)
    np.testing.assert_equal(fed(second, [frame[7000:]]), fed(first, [frame[7000:]]))


def test_numpy_values_mixed_columns_and_things_that_are_no_record():
    monitor = Monitor("fraud", warmup=200)
    chance = np.random.default_rng(1)
    monitor.feed({"x": np.float32(chance.normal()), "v": chance.normal(size=8)} for _ in range(300))
    assert {field.name: field.type for field in monitor.snapshot().fields} == {
        "x": "number",
        "v": "vector",
    }
    assert monitor.feed(pd.DataFrame({"x": [0.1, "n/a", 99]})).novel[[0, 2]].tolist() == [
        False,
        True,
    ]
    monitor.feed([5, {"x": 1}])
    assert monitor.snapshot().rejected == {"not_an_object": 1}


def test_times_in_an_unnamed_index_are_the_field_index():
    monitor, times = Monitor("fraud", time="index"), pd.date_range("2026-03-02", periods=2)
    monitor.feed(pd.DataFrame({"x": [1, 2]}, index=times))
    assert (monitor.snapshot().records, monitor.snapshot().rejected) == (2, {})


def test_mistakes_are_named():
    with pytest.raises(UserError, match="several columns named 'x'"):
        Monitor("fraud").feed(pd.DataFrame([[1, 2]], columns=["x", "x"]))
    with pytest.raises(UserError, match="damaged"):
        Monitor("fraud", saved=Monitor("fraud").save()[:-9])
    with pytest.raises(TypeError, match="not a ndarray"):
        Monitor("fraud").feed(np.zeros((5, 2)))
    with pytest.raises(UserError, match="did you mean 'min_effect'"):
        Monitor("fraud", min_efect=1)
    with pytest.raises(UserError, match="did you mean 'at'"):
        Monitor("fraud", time="att").feed(payments(10))
