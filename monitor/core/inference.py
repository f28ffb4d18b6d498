"""Decides what each field is, from the records of the warm-up and what the user declared."""

import math
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from monitor.config.stream import FieldSettings, StreamSettings
from monitor.core.arrays import Floats, Ints
from monitor.core.batch import Batch
from monitor.core.encoding import as_numbers, as_text, is_vector
from monitor.core.schema import Field, Schema

MOST_FIELDS = 2000
MOSTLY = 0.9  # a few bad values do not decide what a field is
ENOUGH = 15  # values needed to say that a field never repeats or only rises
TEXT_WORDS = 3  # a mean of more words than this is prose
EPOCHS = (631_152_000, 4_102_444_800)  # the years 1990 to 2100, in seconds

_ID_NAME = re.compile(r"(^|[._\s-])(?i:id|uuid|guid)$|[a-z](Id|ID)$")
_TIME_NAME = re.compile(r"(?i)time|date|epoch|(^|[._])(ts|at)($|_)")
_DATE = r"^(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4})([T ]|$)"


def infer(batches: Sequence[Batch], settings: StreamSettings) -> Schema:
    frame = stacked([batch.frame for batch in batches if batch.frame.width])
    partition = np.concatenate([batch.partition for batch in batches if batch.frame.width] or [[]])
    declared = {name for name, field in settings.fields.items() if field.type}
    found: dict[str, list[Field]] = {"number": [], "category": [], "text": [], "vector": []}
    skipped: dict[str, str] = {}
    for name in sorted({*frame.columns, *declared}):
        column = frame[name] if name in frame else pl.Series(name, [])
        if name not in declared and column.null_count() == len(column):
            continue  # decided when it has values
        verdict = _role(name, settings) or _type(column, partition, settings)
        if verdict in found and sum(map(len, found.values())) >= MOST_FIELDS:
            verdict = "too many fields"
        if verdict == "vector" and not _width(column):
            continue
        if verdict in found:
            found[verdict].append(_field(name, settings, _width(column) or 1))
        else:
            skipped[name] = verdict
    categories = [field.name for field in found["category"]]
    return Schema(
        numbers=tuple(found["number"]),
        categories=tuple(found["category"]),
        texts=tuple(found["text"]),
        vectors=tuple(found["vector"]),
        skipped=skipped,
        segment=categories.index(settings.segment) if settings.segment in categories else None,
    )


def _field(name: str, settings: StreamSettings, width: int) -> Field:
    declared = settings.fields.get(name, FieldSettings())
    return Field(
        name,
        scored=name not in (settings.prediction, settings.label),
        sensitive=declared.sensitive,
        low=-math.inf if declared.min is None else declared.min,
        high=math.inf if declared.max is None else declared.max,
        width=width,
    )


def _width(column: pl.Series) -> int:
    """The length that nearly all of a column's lists of numbers have; otherwise 0."""
    if not is_vector(column) or column.null_count() == len(column):
        return 0
    lengths = np.bincount(column.cast(pl.List(pl.Float32)).list.len().drop_nulls().to_numpy())
    return int(lengths.argmax()) if lengths.max() > MOSTLY * lengths.sum() else 0


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames on top of each other. A column whose type differs between them becomes text."""
    types: dict[str, set[str]] = {}
    for frame in frames:
        for name, dtype in frame.schema.items():
            if dtype != pl.Null:
                family = "number" if dtype.is_numeric() else str(dtype.base_type())
                types.setdefault(name, set()).add(family)
    mixed = [name for name, each in types.items() if len(each) > 1]
    alike = [f.with_columns(as_text(f[name]) for name in mixed if name in f) for f in frames]
    return pl.concat(alike, how="diagonal_relaxed") if alike else pl.DataFrame()


def covers(names: Sequence[str], field: str) -> bool:
    """Whether the field, or an object that holds it, is named."""
    return any(field == name or field.startswith(f"{name}.") for name in names)


def _role(name: str, settings: StreamSettings) -> str | None:
    """What the settings say that a field is."""
    if name == settings.segment:
        return "category"
    roles = {settings.time: "time", settings.id: "identifier", settings.model_version: "version"}
    if name in roles:
        return roles[name]
    chosen = not settings.features or covers(settings.features, name)
    named = name in (settings.prediction, settings.label, settings.target)
    if covers(settings.ignore, name) or not (chosen or named):
        return "ignored"
    return settings.fields.get(name, FieldSettings()).type


def _type(column: pl.Series, partition: Ints, settings: StreamSettings) -> str:
    if column.dtype.is_nested():
        return "vector" if _width(column) else "list"
    if column.dtype.is_temporal():
        return "timestamp"
    wanted = column.name in (*settings.features, settings.prediction, settings.label)
    values, faults = as_numbers(column)
    read = np.broadcast_to(faults == 0, values.shape)
    if read.sum() > (len(column) - column.null_count()) / 2:
        read = read & np.isfinite(values)
        return "number" if wanted else _number(column.name, values[read], partition[read])
    text = as_text(column).drop_nulls()
    if _share(text.str.contains(_DATE)) > MOSTLY:
        return "timestamp"
    distinct = text.n_unique()
    spaces = text.str.count_matches(r"\s+").to_numpy().mean()
    if spaces >= TEXT_WORDS - 0.5 and distinct > min(100, len(text) / 2):
        return "text"
    # One that merely seldom repeats stays a category: a flood of one value is worth knowing.
    unique = len(text) >= ENOUGH and distinct >= 0.99 * len(text)
    return "identifier" if unique and not wanted else "category"


def _number(name: str, values: Floats, partition: Ints) -> str:
    whole = bool(np.all(values == np.round(values)))
    distinct = len(np.unique(values))
    if whole and _ID_NAME.search(name):
        return "identifier" if distinct > MOSTLY * len(values) else "category"
    if len(values) < ENOUGH:
        return "number"
    middle = abs(np.median(values))
    epoch = any(EPOCHS[0] <= middle / unit <= EPOCHS[1] for unit in (1, 1e3, 1e6, 1e9))
    if epoch and _TIME_NAME.search(name):
        return "timestamp"
    order = np.argsort(partition, kind="stable")
    steps = np.diff(values[order])[np.diff(partition[order]) == 0]
    rises, falls = np.sum(steps > 0), np.sum(steps < 0)
    if rises >= ENOUGH - 1 and falls <= 0.01 * rises:
        return "timestamp" if epoch else "counter"
    if whole and distinct >= 0.99 * len(values):
        dense = np.ptp(values) < 1.1 * len(values)  # row numbers, in any order
        if dense or middle >= 1e12:
            return "identifier"
    return "number"


def _share(truths: pl.Series) -> float:
    return float(truths.to_numpy().mean())
