"""Short ways from columns to rows, to a fitted model, and through a learner."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from monitor.config.load import stream_settings
from monitor.core.batch import Batch
from monitor.core.novelty import Learner
from monitor.core.novelty.detectors.base import Training
from monitor.core.novelty.space import Space
from monitor.core.summarising.encoding import encode
from monitor.core.summarising.inference import infer
from monitor.core.summarising.order import Order


class Baseline:
    """Fitted on all of `columns`. `ts`, if there, is the event time."""

    def __init__(self, columns, *detectors, **settings):
        if detectors:
            settings["novelty"] = {"detectors": list(detectors), **settings.get("novelty", {})}
        self.settings = stream_settings({"domain": "fraud", "window": 250, **settings})
        self.order, self.count = Order(), 0
        self.schema = infer([self._batch(columns)], self.settings)
        self.first = self.rows(columns)
        self.learner = Learner.start(self.first, self.schema, self.settings)

    @property
    def model(self):
        return self.learner.model

    def training(self):
        space = Space.fit(self.first, self.schema, self.settings)
        return Training.of(space, self.first, self.settings, len(self.first), trimmed=False)

    def rows(self, columns):
        """The stream's next records."""
        rows = encode(self._batch(columns), self.schema, "UTC")
        self.count += len(rows)
        return self.order.follow(rows, self.schema.segment, self.settings.ordered)

    def score(self, columns):
        return self.model.score(self.rows(columns))

    def follow(self, columns, window=250):
        """Score, then learn, window by window. Returns the flags."""
        rows, flags = self.rows(columns), []
        for at in range(0, len(rows), window):
            flags.append(self.model.score(rows[at : at + window])[1])
            self.learner.learn(replace(rows[at : at + window], novel=flags[-1]), self.settings)
        return np.concatenate(flags)

    def _batch(self, columns):
        frame = pl.DataFrame(columns, nan_to_null=True)
        time = frame["ts"].cast(float).to_numpy().copy() if "ts" in frame else None
        return Batch.of(frame.drop("ts", strict=False), self.count, time)


def named(matrix):
    return {f"x{j}": np.array(column) for j, column in enumerate(np.transpose(matrix))}


def normals(n, width=3, seed=0):
    return named(np.random.default_rng(seed).normal(size=(n, width)))


def payments(n, seed=0):
    """Heavy tails, a mostly zero field, gaps, a constant, and categories of every size."""
    rng = np.random.default_rng(seed)
    amount = rng.lognormal(3.5, 1, n)
    return {
        "amount": amount,
        "tax": amount * rng.normal(0.2, 0.01, n),
        "refund": np.where(rng.random(n) < 0.95, 0, rng.exponential(40, n)),
        "age": np.where(rng.random(n) < 0.05, np.nan, rng.normal(45, 12, n)),
        "version": np.full(n, 3.0),
        "channel": rng.choice(["web", "app", "pos"], n, p=[0.5, 0.3, 0.2]).tolist(),
        "merchant": [f"m{k}" for k in rng.zipf(1.3, n)],
    }


def cut(columns, start, stop=None):
    return {name: values[start:stop] for name, values in columns.items()}
