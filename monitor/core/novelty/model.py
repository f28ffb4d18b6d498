"""A fitted model: scores records by their largest robust deviation."""

import msgspec
import numpy as np

from monitor.core.alerts import Flag
from monitor.core.arrays import Floats, Ints, Mask
from monitor.core.rows import Rows
from monitor.core.schema import Schema


class Model(msgspec.Struct, frozen=True):
    names: tuple[str, ...]
    columns: Ints
    centre: Floats
    scale: Floats
    threshold: float

    @classmethod
    def fit(cls, rows: Rows, schema: Schema, rate: float) -> "Model":
        columns = np.flatnonzero([field.scored for field in schema.numbers])
        values = np.ma.masked_invalid(rows.numbers[:, columns])
        centre, scale = values.mean(0).filled(0), values.std(0).filled(0) + 1e-9
        names = tuple(schema.numbers[j].name for j in columns)
        scores = cls(names, columns, centre, scale, np.inf).score(rows)[0]
        return cls(names, columns, centre, scale, float(np.quantile(scores, 1 - rate)))

    def deviations(self, rows: Rows) -> Floats:
        return np.nan_to_num((rows.numbers[:, self.columns] - self.centre) / self.scale)

    def score(self, rows: Rows) -> tuple[Floats, Mask]:
        score = np.abs(self.deviations(rows)).max(axis=1, initial=0)
        return score, score > self.threshold

    def explain(self, rows: Rows) -> list[Flag]:
        worst = np.argsort(-np.abs(self.deviations(rows)))[:, :1]
        return [Flag(tuple(self.names[j] for j in line), ("zscore",)) for line in worst]
