"""A whole file in memory, with its fields inferred."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from msgspec.structs import replace

from monitor import files
from monitor.config.stream import FieldSettings, StreamSettings
from monitor.core.arrays import Ints
from monitor.core.batch import Batch
from monitor.core.casts import stacked
from monitor.core.rows import Rows
from monitor.core.schema import Schema
from monitor.core.summarising.encoding import encode
from monitor.core.summarising.inference import covers, infer
from monitor.errors import UserError, suggestion

MOST_CELLS = 20_000_000
FEWEST_ROWS = 10


@dataclass(frozen=True)
class Table:
    columns: list[str]  # all that the file has
    rows: Rows  # those that could be read; `offset` is the place in the file
    schema: Schema
    rejected: dict[int, str]  # the place of each other row, and why

    @cached_property
    def names(self) -> list[str]:
        """The fields that are judged."""
        categories = (f for j, f in enumerate(self.schema.categories) if j != self.schema.segment)
        return [field.name for field in (*self.schema.numbers, *categories)]

    @classmethod
    def read(cls, path: str, settings: StreamSettings) -> "Table":
        frame, places, rejected = read_whole(path, settings)
        if len(places) < FEWEST_ROWS:
            raise UserError(f"{path} has {len(places)} readable rows; {FEWEST_ROWS} are needed")
        named = *settings.features, *settings.ignore, *settings.fields
        for name in filter(None, (*named, settings.target, settings.segment)):
            if not any(covers([name], column) for column in frame.columns):
                raise UserError(f"{path} has no field {name!r}; {suggestion(name, frame.columns)}")
        batch = Batch(frame, np.zeros_like(places), places, np.full(len(places), np.nan))
        # A target is a number even if the file is sorted by it, when it would pass for a counter.
        features = settings.features or frame.columns
        schema = infer([batch], settings)
        if settings.target in schema.skipped:
            watched = [field.name for field in schema.watched if covers(features, field.name)]
            schema = infer([batch], replace(settings, features=(*watched, settings.target)))
        if settings.target and settings.target not in [field.name for field in schema.numbers]:
            raise UserError(f"the target {settings.target!r} must hold numbers")
        if not schema.numbers + schema.categories:
            raise UserError(f"{path} has no numbers or categories; name some with --features")
        schema = replace(schema, texts=(), vectors=(), skipped=_skipped(schema))
        return cls(frame.columns, encode(batch, schema, "UTC"), schema, rejected)


def read_whole(path: str, settings: StreamSettings) -> tuple[pl.DataFrame, Ints, dict[int, str]]:
    """The readable rows with their places, and the others. No column is left out."""
    frames, cells = [], 0
    places: list[Ints] = [np.empty(0, np.int64)]
    rejected: dict[int, str] = {}
    # Under `fields`, a name leaves nothing out but still matches a header in another letter case.
    named = dict.fromkeys((*settings.features, *settings.ignore), FieldSettings()) | settings.fields
    for batch in files.read(path, replace(settings, features=(), ignore=(), fields=named)):
        cells += len(batch) * batch.frame.width
        if cells > MOST_CELLS:
            raise UserError(f"{path} has more than {MOST_CELLS:,} values; audit a sample of it")
        rejected |= {int(batch.offset[row]): why for row, why in batch.rejected.items()}
        if batch.frame.width:
            frames.append(batch.frame.filter(batch.accepted))
            places.append(batch.offset[batch.accepted])
    return stacked(frames), np.concatenate(places), rejected


def _skipped(schema: Schema) -> dict[str, str]:
    texts, vectors = ([field.name for field in each] for each in (schema.texts, schema.vectors))
    return schema.skipped | dict.fromkeys(texts, "text") | dict.fromkeys(vectors, "vector")
