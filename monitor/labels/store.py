"""The join's rows in SQLite: one for each id, with its prediction, its label, or both."""

import hashlib
import sqlite3
from collections.abc import Iterator

import msgspec
import polars as pl

ROW = pl.Schema(
    {
        "key": pl.Int64,  # a hash of the id
        "at": pl.Float64,  # when the prediction was made
        "version": pl.String,
        "prediction": pl.String,
        "known": pl.Float64,  # when the label became known
        "label": pl.String,
    }
)
CACHE_KIB = 32 * 1024  # the index of ids is written at random, which the default of 2 MB makes slow
MOST_EXPIRED = 100_000  # in one call, so that a jump in time does not stall the loop


class Store:
    """Writes on its owner's connection and never commits, so a checkpoint covers it."""

    def __init__(self, db: sqlite3.Connection, stream: str) -> None:
        self._db = db
        self._table = table = f"labels_{hashlib.sha256(stream.encode()).hexdigest()[:16]}"
        db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        db.execute(
            f"CREATE TABLE IF NOT EXISTS {table} (key INTEGER NOT NULL UNIQUE,"
            " at REAL, version TEXT, prediction TEXT, known REAL, label TEXT)"
        )
        db.execute(f"CREATE INDEX IF NOT EXISTS {table}_age ON {table} (coalesce(at, known))")

    def read(self, keys: pl.Series) -> pl.DataFrame:
        found = self._db.execute(
            f"SELECT * FROM {self._table} WHERE key IN (SELECT value FROM json_each(?))",
            [msgspec.json.encode(keys.to_list()).decode()],
        )
        return pl.DataFrame(found.fetchall(), ROW, orient="row")

    def everything(self) -> Iterator[pl.DataFrame]:
        found = self._db.execute(f"SELECT * FROM {self._table}")
        while rows := found.fetchmany(50_000):
            yield pl.DataFrame(rows, ROW, orient="row")

    def write(self, rows: pl.DataFrame) -> None:
        self._db.executemany(
            f"INSERT INTO {self._table} VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE"
            " SET (at, version, prediction, known, label) = (excluded.at, excluded.version,"
            " excluded.prediction, excluded.known, excluded.label)",
            rows.select(ROW.names()).iter_rows(),
        )

    def expire(self, before: float) -> tuple[int, int]:
        """Forget old rows. Returns how many never got a label, and how many no prediction."""
        old = f"FROM {self._table} WHERE coalesce(at, known) < ? ORDER BY coalesce(at, known)"
        old += f" LIMIT {MOST_EXPIRED}"
        [(rows, labels, predictions)] = self._db.execute(
            f"SELECT count(*), count(label), count(prediction) FROM (SELECT * {old})", [before]
        )
        if rows:
            self._db.execute(
                f"DELETE FROM {self._table} WHERE rowid IN (SELECT rowid {old})", [before]
            )
        return rows - labels, rows - predictions
