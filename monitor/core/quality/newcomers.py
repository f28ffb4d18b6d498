"""Fields that appear in mid-stream: reported once, and adopted when their type is clear."""

from collections import Counter
from functools import partial

import msgspec

from monitor.config.stream import StreamSettings
from monitor.core.alerts import Change
from monitor.core.batch import Batch
from monitor.core.findings import Account, Finding
from monitor.core.schema import Schema
from monitor.core.summarising.inference import ROLES, role, widened
from monitor.core.summarising.summary import MOST_UNKNOWN, Summary, first_rows

PATIENCE = 20  # windows, after which this many values will do


class Newcomers(msgspec.Struct):
    values: list[Batch] = []
    windows: int = 0

    def findings(self, summary: Summary, schema: Schema, settings: StreamSettings) -> list[Finding]:
        """A new field is worth a word where most records carry it."""
        if not summary.unknown:
            return []
        known = {name for batch in self.values for name in batch.frame.columns} | {*schema.places}
        counts: Counter[str] = Counter()
        for batch in summary.unknown:
            counts.update({column.name: column.count() for column in batch.frame.get_columns()})
        return [
            Finding("quality", name, "new_field", 0.0, 1, partial(_tell, name))
            for name, count in sorted(counts.items())
            if 2 * count > min(summary.accepted, MOST_UNKNOWN)
            and name not in known
            and role(name, settings) not in ROLES
        ]

    def adopt(self, summary: Summary, schema: Schema, settings: StreamSettings) -> Schema:
        """Take a window's unknown values. Returns the schema, wider if they are now enough."""
        if not (self.values or summary.unknown):
            return schema
        self.values, self.windows = first_rows(self.values + summary.unknown), self.windows + 1
        count = sum(map(len, self.values))
        if count < (MOST_UNKNOWN if self.windows < PATIENCE else PATIENCE):
            return schema
        wider = widened(schema, self.values, settings)
        self.values, self.windows = [], 0
        return schema if wider == schema else wider


def _tell(name: str) -> Account:
    return Account(f"{name} is a new field", (Change(name, "new_field", 0.0, 0.0, 1.0),))
