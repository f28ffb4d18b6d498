"""Whatever a stream holds and whatever an operator does, the engine keeps its few promises."""

import contextlib
import os

import msgspec
import numpy as np
import polars as pl
import pytest

from monitor.core.batch import Batch
from monitor.errors import UserError
from tests.core.streams import MONDAY, start

MAKERS = [
    lambda rng, n: rng.normal(rng.choice([0, 5, 1e9]), 1, n),
    lambda rng, n: rng.lognormal(3, 1, n) * rng.choice([1, 100]),
    lambda rng, n: np.cumsum(rng.normal(size=n)),
    lambda rng, n: rng.integers(0, 2, n),
    lambda rng, n: np.full(n, rng.choice([0.0, 20.0])),
    lambda rng, n: np.where(rng.random(n) < 0.97, 0, rng.pareto(0.5, n)),
    lambda rng, n: rng.choice([1.0, 2.5, np.nan, np.inf, 1e308, -1e99, 1e-320], n),
    lambda rng, n: rng.random(n) < 0.5,
    lambda rng, n: rng.choice(["a", "b", "", "<b>\0é", "1.5", "[1,2]"], n),
    lambda rng, n: [f"v{i}" for i in rng.zipf(1.3, n)],
    lambda rng, n: [" ".join(rng.choice(list("abcdefg"), 6)).replace("a", "aa") for _ in range(n)],
    lambda rng, n: rng.normal(rng.choice([0, 3]), 1, (n, 3)).tolist(),
    lambda rng, n: [None] * n,
    lambda rng, n: [x if x > 2 else None for x in rng.normal(size=n).tolist()],
]
CHOICES = {
    "domain": ["physical", "economic", "social", "fraud", "cyber"],
    "window": [1, 7, 100, 5000, "1s", "5m", "1h"],
    "warmup": [None, None, 1, 30, 700],
    "segment": [None, None, "f0"],
    "accept_after": [3, 100],
    "prediction": [None, None, None, "f1"],
    "fields": [{}, {"f1": {"sensitive": True}}, {"f2": {"type": "number", "min": 0}}],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(int(os.environ.get("UNRULY_SEEDS", "40"))))
def test_counts_are_exact_figures_finite_and_incidents_orderly(seed):
    rng = np.random.default_rng(seed)
    settings = {key: each[rng.integers(len(each))] for key, each in CHOICES.items()}
    settings["label"] = settings["prediction"] and "f2"
    stream, makers = start(**settings), rng.integers(len(MAKERS), size=4)
    window, sent, clock, alerts = stream.settings.window, 0, MONDAY, []
    pace = (window.seconds or 1) / rng.choice([0.5, 3, 40])
    most = int(min(600, 15 * (window.records or window.seconds / pace)))
    for _ in range(30):
        n = int(rng.integers(1, most + 2))
        if rng.random() < 0.3:
            makers[rng.integers(4)] = rng.integers(len(MAKERS))
        frame = pl.DataFrame({f"f{j}": MAKERS[m](rng, n) for j, m in enumerate(makers)})
        time = (
            clock + np.cumsum(rng.exponential(pace, n)) + rng.choice([0, 0, 0, 0, -50, 300]) * pace
        )
        clock = max(clock, time[-1])
        rejected = (
            dict.fromkeys(range(0, n, rng.choice([1, 3, n])), "malformed")
            if rng.random() < 0.2
            else {}
        )
        batch = Batch(frame, rng.integers(0, 2, n), sent + np.arange(n), time, rejected)
        result, sent = stream.feed(batch, clock, explain=True), sent + n
        assert not np.isinf(result.score).any() and np.isnan(result.score[[*rejected]]).all()
        alerts += result.alerts + stream.tick(clock + rng.choice([0, 1e4]), {0: True, 1: True})
        with contextlib.suppress(UserError):
            match rng.integers(16):
                case 0:
                    alerts += stream.accept()
                case 1:
                    alerts += stream.rollback()
                case 2:
                    alerts += stream.mute(clock + 20 * pace, rng.choice([None, "a"]))
                case 3 | 4:
                    stream = start(stream.save(), **settings, ignore=["f3"] * rng.integers(2))
        snapshot = stream.snapshot()
        assert snapshot.records == sent and 0 <= snapshot.warmup_progress <= 1
        for field in snapshot.fields:
            assert np.isfinite(
                [field.drift, *field.stats.values(), *field.distances.values()]
            ).all()

    open_now = {}
    for alert in alerts + stream.finish():
        key = alert.kind, alert.segment
        assert open_now.get(key) == (None if alert.status == "firing" else alert.id)
        open_now[key] = None if alert.status == "resolved" else alert.id
        figures = [
            x for c in alert.features for x in (c.effect, c.before, c.after) if x is not None
        ]
        assert np.isfinite(figures).all() and "nan" not in alert.summary.split()
        msgspec.json.encode(alert)
