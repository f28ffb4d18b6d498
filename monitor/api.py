"""The engine for notebooks, tests and pipelines: data frames or dicts in, scores and alerts out."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import msgspec
import polars as pl
from msgspec.structs import replace

from monitor import files
from monitor.config.load import stream_settings
from monitor.core.alerts import Alert, Result
from monitor.core.batch import Batch
from monitor.core.snapshot import Snapshot
from monitor.core.stream import Stream
from monitor.decoding.columns import Record
from monitor.decoding.decoder import check_time_field, from_objects, timed, untimed
from monitor.decoding.frames import flattened
from monitor.decoding.rejects import Rejected
from monitor.decoding.times import TimeReader
from monitor.errors import UserError
from monitor.replay.cadence import for_source

__all__ = ["Alert", "Monitor", "Result", "Snapshot", "UserError"]


class PandasFrame(Protocol):
    def reset_index(self) -> Any: ...


Data = pl.DataFrame | PandasFrame | Mapping[str, Any] | Iterable[Mapping[str, Any]]


class Monitor:
    """One stream, with the settings and the results of `drift-monitor replay`.

    Other stream settings go in `more`, as in the config: `novelty={"rate": 0.01}`. `saved` is what
    `save` returned. A wrong setting raises `UserError`.
    """

    def __init__(
        self,
        domain: str,
        *,
        time: str | None = None,
        window: str | int | None = None,
        warmup: str | int | None = None,
        features: Sequence[str] = (),
        ignore: Sequence[str] = (),
        segment: str | None = None,
        name: str = "stream",
        saved: bytes | None = None,
        **more: object,
    ) -> None:
        spans = {"domain": domain, "time": time, "window": window, "warmup": warmup}
        fields = {"features": features, "ignore": ignore, "segment": segment}
        self._settings, _ = for_source(stream_settings(spans | fields | more))
        self._times = TimeReader(self._settings)
        try:
            self._stream = Stream(name, self._settings, saved)
        except msgspec.DecodeError:
            raise UserError("`saved` is damaged, or did not come from `Monitor.save`") from None
        if self._settings.reference and self._stream.needs_reference:
            path = self._settings.reference
            self._stream.learn_from(files.read(path, self._settings, need_time=False))
        self._records = self._stream.snapshot().records

    def feed(self, data: Data) -> Result:
        """Take the next records: a polars, pandas or Arrow table, a dict, or several dicts.

        The result has one score a record, and does not depend on how the records are grouped.
        """
        batch = self._batch(data)
        if not self._records:
            check_time_field(batch, self._settings.time, "the data")
        batch = replace(batch, offset=batch.offset + self._records)
        self._records += len(batch)
        return self._stream.feed(timed(batch, self._settings.time, self._times), explain=True)

    def finish(self) -> list[Alert]:
        """Close the last window, at the end of the data."""
        return self._stream.finish()

    def accept(self) -> list[Alert]:
        """Make the recent windows the baseline, and resolve the open incidents."""
        return self._stream.accept()

    def snapshot(self) -> Snapshot:
        """The stage, the counts, each field's statistics and the incidents so far."""
        return self._stream.snapshot()

    def save(self) -> bytes:
        return self._stream.save()

    def _batch(self, data: Any) -> Batch:
        if hasattr(data, "reset_index") and hasattr(data, "columns"):
            data = _from_pandas(data)
        elif hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
            data = pl.DataFrame(data)
        if isinstance(data, pl.DataFrame):
            frame, rejected = flattened(data, self._settings)
            return untimed(frame, data.height, rejected)
        if isinstance(data, str | bytes | pl.LazyFrame) or hasattr(data, "dtype"):
            raise TypeError(f"feed takes a data frame or dicts, not a {type(data).__name__}")
        records = [data] if isinstance(data, Mapping) else list(data)
        return from_objects(len(records), self._settings, lambda row: _plain(records[row]))


def _from_pandas(table: Any) -> pl.DataFrame | list[Record]:
    """An index is a field if it has a name or holds times, unless it is a column already."""
    if len(twice := table.columns[table.columns.duplicated()]):
        raise UserError(f"the data has several columns named {twice[0]!r}; rename all but one")
    if any(table.index.names) or table.index.dtype.kind == "M":
        table = table.reset_index(allow_duplicates=True)
        table = table.loc[:, ~table.columns.duplicated(keep="last")]
    try:
        return pl.from_pandas(table)
    except (ImportError, TypeError, ValueError):  # no pyarrow, or a column of mixed types
        return list(table.astype(object).where(table.notna(), None).to_dict("records"))


def _plain(record: object) -> Record:
    """A record in JSON's types, which must not be the caller's own object."""
    try:
        plain = msgspec.to_builtins(record, str_keys=True, enc_hook=_plain_value)
    except (TypeError, ValueError, RecursionError):
        raise Rejected("malformed") from None
    if type(plain) is not dict:
        raise Rejected("not_an_object")
    return plain


def _plain_value(value: Any) -> object:
    """NumPy's numbers and arrays, and pandas' timestamps."""
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
