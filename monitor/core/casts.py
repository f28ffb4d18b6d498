"""A batch's columns have whatever type their values had. Here each is read as another."""

from collections.abc import Sequence
from functools import reduce

import polars as pl

EPOCHS = (631_152_000, 4_102_444_800)  # the years 1990 to 2100, in seconds


def as_numbers(column: pl.Series) -> pl.Series:
    """A column as floats. Anything else is null."""
    if isinstance(kind := column.dtype, pl.Float64):
        return column
    if isinstance(kind, pl.String):
        values = column.cast(pl.Float64, strict=False)
        if values.null_count() == column.null_count():
            return values
        return column.str.strip_chars().cast(pl.Float64, strict=False)
    if kind.is_numeric():
        return column.cast(pl.Float64)
    return pl.repeat(None, len(column), dtype=pl.Float64, eager=True)


def as_text(column: pl.Series) -> pl.Series:
    """A column as categories. 3 and 3.0 are the same one, whatever else their batch holds."""
    if isinstance(kind := column.dtype, pl.String):
        return column
    if kind.is_nested():
        return pl.repeat(None, len(column), dtype=pl.String, eager=True)
    if kind.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def as_lists(column: pl.Series) -> pl.Series:
    """A column as lists of numbers, which may have come as JSON text. Anything else is null."""
    if column.dtype == pl.String:
        inside = column.str.extract(r"^\s*\[([^\[\]]+)\]\s*$").str.replace_all(" ", "")
        return inside.str.split(",").cast(pl.List(pl.Float32), strict=False)
    if isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_numeric():
        return column.cast(pl.List(pl.Float32))
    return pl.repeat(None, len(column), dtype=pl.List(pl.Float32), eager=True)


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames on top of each other. A column whose type differs between them becomes text."""
    if frames and all(frame.schema == frames[0].schema for frame in frames[1:]):
        return reduce(pl.DataFrame.vstack, frames)
    types: dict[str, set[str]] = {}
    for frame in frames:
        for name, dtype in frame.schema.items():
            if dtype != pl.Null:
                family = "number" if dtype.is_numeric() else str(dtype.base_type())
                types.setdefault(name, set()).add(family)
    mixed = [name for name, each in types.items() if len(each) > 1]
    alike = [f.with_columns(_spelled(f[name]) for name in mixed if name in f) for f in frames]
    return pl.concat(alike, how="diagonal_relaxed") if alike else pl.DataFrame()


def _spelled(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return ("[" + as_lists(column).cast(pl.List(pl.String)).list.join(",") + "]").alias(
            column.name
        )
    return as_text(column)
