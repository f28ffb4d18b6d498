"""Pairs predictions with their labels by id, whichever comes first."""

import sqlite3
from collections import Counter
from typing import Protocol

import numpy as np
import polars as pl
from msgspec.structs import replace

from monitor.config.stream import StreamSettings
from monitor.core.batch import Batch
from monitor.core.casts import as_text
from monitor.core.health import Outcomes
from monitor.core.health.outcomes import answers, column_of
from monitor.core.summarising.encoding import LONGEST_WORD, hashed
from monitor.decoding.times import TimeReader
from monitor.errors import UserError
from monitor.labels.store import Store


class Receiver(Protocol):
    """A stream, or whatever passes outcomes on to it."""

    @property
    def name(self) -> str: ...
    @property
    def time(self) -> float | None: ...
    def add_outcomes(self, outcomes: Outcomes) -> None: ...


def label_settings(settings: StreamSettings) -> StreamSettings:
    """How to decode the labels' topic. The join reads a label's time, which may be absent."""
    return replace(settings, topic=settings.labels.topic, time=None)


def keys_of(frame: pl.DataFrame, settings: StreamSettings) -> pl.Series:
    """A hash of each record's id, or null where it has none."""
    ids = as_text(column_of(frame, settings.id)).str.strip_chars()
    keys = pl.Series(hashed(ids).view(np.int64))
    length = ids.str.len_bytes().to_numpy()
    return keys if (length > 0).all() else keys.scatter(np.flatnonzero(~(length > 0)), None)


class LabelJoin:
    """Hands a stream each outcome once, and takes it back if its label is corrected.

    Of predictions that share an id the first counts; of labels, the one that became known last.
    """

    def __init__(self, db: sqlite3.Connection, stream: Receiver, settings: StreamSettings) -> None:
        if absent := [key for key in ("id", "prediction", "label") if not getattr(settings, key)]:
            keys = " and ".join(f"`{key}`" for key in absent)
            raise UserError(f"stream {stream.name} has late labels, so it needs {keys} too")
        self._store, self._stream, self._settings = Store(db, stream.name), stream, settings

    def predictions(self, batch: Batch) -> None:
        """Call after the stream has been fed the batch."""
        counts: Counter[str] = Counter()
        # In a file without times, a record's place stands in for its time.
        at = np.where(np.isnan(batch.time), batch.offset, batch.time)
        rows = self._rows(batch, at=pl.Series(at))
        rows = rows.filter(pl.col("prediction").is_not_null(), pl.col("label").is_null())
        named = rows.drop_nulls("key").drop("label")
        counts["without_id"] = rows.height - named.height

        stored = self._store.read(named["key"])
        new = named.unique("key", keep="first", maintain_order=True)
        new = new.join(stored.drop_nulls("prediction"), "key", "anti", maintain_order="left")
        new = new.join(stored["key", "known", "label"], "key", "left", maintain_order="left")
        self._store.write(new)
        joined = new.drop_nulls("label")
        counts["repeated"] = named.height - new.height
        counts["pending"] = new.height - joined.height
        counts["early"] = -joined.height
        counts["joined"] = joined.height

        if self._stream.time is not None:
            expired, orphaned = self._store.expire(
                self._stream.time - self._settings.labels.retention
            )
            counts.update(expired=expired, orphaned=orphaned, pending=-expired, early=-orphaned)
        self._stream.add_outcomes(Outcomes(joined.with_columns(weight=1.0), counts))

    def labels(self, batch: Batch) -> None:
        self.take(self.read(batch))

    def read(self, batch: Batch) -> pl.DataFrame:
        """A batch of labels as `key`, `label` and `known`. One that is unreadable has a null."""
        known, name = batch.time, self._settings.time
        if name and name in batch.frame:
            stated = TimeReader(self._settings).read(batch.frame[name])[0]
            known = np.where(np.isnan(stated), known, stated)
        rows = self._rows(batch, known=pl.Series(np.nan_to_num(known)))
        rejected = rows.clear(len(batch) - rows.height)
        return pl.concat([rows, rejected])["key", "label", "known"]

    def take(self, labels: pl.DataFrame) -> None:
        """Join labels that have been `read`."""
        counts: Counter[str] = Counter()
        readable = labels.drop_nulls()
        counts["unreadable"] = labels.height - readable.height
        rows = readable.sort("known", maintain_order=True)
        rows = rows.unique("key", keep="last", maintain_order=True)
        stored = self._store.read(rows["key"])
        rows = rows.join(stored, "key", "left", suffix="_before", maintain_order="left")
        rows = rows.filter((pl.col("known") >= pl.col("known_before")).fill_null(True))
        self._store.write(rows)

        changed = rows.filter(pl.col("label").ne_missing(pl.col("label_before")))
        first = changed.filter(pl.col("label_before").is_null())
        counts["repeated"] = readable.height - changed.height
        counts["corrected"] = changed.height - first.height
        counts["early"] = first["prediction"].null_count()
        counts["joined"] = first.height - counts["early"]
        counts["pending"] = -counts["joined"]

        given = changed.drop_nulls("prediction").with_columns(weight=1.0)
        taken_back = given.drop_nulls("label_before").with_columns(
            label="label_before", known="known_before", weight=-1.0
        )
        self._stream.add_outcomes(Outcomes(pl.concat([taken_back, given]), counts))

    def _rows(self, batch: Batch, **times: pl.Series) -> pl.DataFrame:
        """The accepted records' answers, with the `key` of their id, null where there is none."""
        frame = batch.frame if batch.frame.width else pl.DataFrame(height=len(batch))
        key = keys_of(frame, self._settings)
        text = pl.DataFrame([as_text(column) for column in answers(frame, self._settings)]).lazy()
        words = pl.all().str.strip_chars().str.head(LONGEST_WORD)
        text = text.select(pl.when(words != "").then(words))  # a blank is null
        return text.with_columns(key=key, **times).filter(pl.Series(batch.accepted)).collect()
