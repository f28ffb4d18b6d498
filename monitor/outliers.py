"""The records of a stream's outlier topic and cleaned topic."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np

from monitor.config.stream import StreamSettings
from monitor.core.alerts import Result
from monitor.core.batch import HARMLESS, Batch
from monitor.core.novelty import treatment
from monitor.core.summarising.encoding import encode
from monitor.core.summarising.inference import covers
from monitor.core.summarising.summariser import Lens
from monitor.decoding.columns import Record
from monitor.decoding.registry import ID_HEADER
from monitor.records import Headers, Outgoing, Records

Read = Callable[[bytes | None, Headers], Record]

REWRITING = ("cap", "winsorise", "missing")


def route(
    settings: StreamSettings, records: Records, batch: Batch, result: Result, lens: Lens, read: Read
) -> list[Outgoing]:
    """`result` must hold explanations. `read` gives the object in a record that was accepted."""
    router, topics = _Router(settings, records, batch, result, read), settings.outliers
    outgoing = list(router.outliers(topics.topic)) if topics.topic else []
    if topics.cleaned_topic:
        outgoing += router.cleaned(topics.cleaned_topic, _changes(settings, batch, result, lens))
    return outgoing


class _Router:
    def __init__(
        self, settings: StreamSettings, records: Records, batch: Batch, result: Result, read: Read
    ) -> None:
        self.settings, self.records, self.batch, self.result = settings, records, batch, result
        self.read = read
        self.sensitive = [name for name, field in settings.fields.items() if field.sensitive]

    def outliers(self, topic: str) -> Iterator[Outgoing]:
        for row, flag in sorted(self.result.flags.items()):
            record, key, headers = self._opened(row)
            report = {
                "topic": self.settings.topic,
                "partition": int(self.batch.partition[row]),
                "offset": int(self.batch.offset[row]),
                "score": float(self.result.score[row]),
                "features": flag.features,
                "detectors": flag.detectors,
                "record": record,
            }
            yield Outgoing(topic, msgspec.json.encode(report), key, headers)

    def cleaned(self, topic: str, changes: dict[int, Record]) -> Iterator[Outgoing]:
        """Records keep their bytes where none can change. Otherwise all are written as JSON."""
        records, chosen = self.records, self.settings.outliers.treatment
        rewritten = bool(self.sensitive) or chosen in REWRITING
        excess = np.where(self.result.novel, self.result.score, 0)
        weights = treatment.weights(excess / -math.log10(self.settings.novelty.rate))
        for row, value in enumerate(records.values):
            key, headers, flag = records.keys[row], records.headers[row], self.result.flags.get(row)
            if reason := self.batch.rejected.get(row):
                # Deletions pass, or a compacted copy would keep what its source has dropped.
                if reason in HARMLESS and not self.sensitive:
                    yield Outgoing(topic, None if rewritten else value, key, headers)
                continue
            if flag and chosen == "quarantine":
                continue
            if rewritten:
                record, key, headers = self._opened(row)
                value = msgspec.json.encode(_changed(record, changes.get(row, {})))
            notes = {"novel": "true", "features": ",".join(flag.features)} if flag else {}
            if chosen == "weight":
                notes["weight"] = f"{weights[row]:.4g}"
            added = [(f"drift-monitor-{name}", note.encode()) for name, note in notes.items()]
            yield Outgoing(topic, value, key, [*headers, *added])

    def _opened(self, row: int) -> tuple[Record, bytes | None, Headers]:
        """A record's object, key and headers. Keys and headers often repeat a field, in any
        encoding, so a stream with a sensitive field passes on neither."""
        records = self.records
        record = self.read(records.values[row], records.headers[row])
        if self.sensitive:
            return _without(record, self.sensitive), None, ()
        # The header that names a schema would be wrong on JSON.
        return record, records.keys[row], [h for h in records.headers[row] if h[0] != ID_HEADER]


def _changes(
    settings: StreamSettings, batch: Batch, result: Result, lens: Lens
) -> dict[int, Record]:
    """By row, the new value of each field that the treatment changes."""
    chosen, flagged = settings.outliers.treatment, sorted(result.flags)
    if chosen == "missing":
        return {row: dict.fromkeys(flag.features) for row, flag in result.flags.items()}
    if chosen not in REWRITING or not flagged or not lens.model or not lens.model_schema:
        return {}
    rows = encode(Batch.of(batch.frame[flagged]), lens.model_schema, "UTC")
    values = treatment.bounded(rows, lens.model.space, settings.outliers)
    names = lens.model.space.names
    return {
        row: {names[j]: value for j, value in enumerate(line) if not math.isnan(value)}
        for row, line in zip(flagged, values.tolist(), strict=True)
    }


def _changed(record: Record, changes: Record, prefix: str = "") -> Record:
    """`changes` has dotted names."""
    if not changes:
        return record
    return {
        key: _changed(value, changes, f"{prefix}{key}.")
        if isinstance(value, dict)
        else changes.get(prefix + key, value)
        for key, value in record.items()
    }


def _without(value: Any, names: list[str], prefix: str = "") -> Any:
    if isinstance(value, list):
        return [_without(each, names, prefix) for each in value]
    if not isinstance(value, dict):
        return value
    kept = (key for key in value if not covers(names, prefix + key))
    return {key: _without(value[key], names, f"{prefix}{key}.") for key in kept}
