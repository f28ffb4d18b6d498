"""Keeps a sample of normal records, and refits the model from it now and then."""

import msgspec

from monitor.config.stream import StreamSettings
from monitor.core.novelty.model import Model
from monitor.core.rows import Rows
from monitor.core.schema import Schema

KEPT = 8192


class Learner(msgspec.Struct):
    schema: Schema
    model: Model
    kept: Rows
    fresh: int = 0

    @classmethod
    def start(cls, rows: Rows, schema: Schema, settings: StreamSettings) -> "Learner":
        return cls(schema, Model.fit(rows, schema, settings.novelty.rate), rows.sample(KEPT))

    def learn(self, rows: Rows, settings: StreamSettings) -> None:
        self.kept = Rows.join([self.kept, rows[~rows.novel]]).sample(KEPT)
        self.fresh += len(rows)
        if self.fresh > 20 * KEPT:
            self.model, self.fresh = Model.fit(self.kept, self.schema, settings.novelty.rate), 0
