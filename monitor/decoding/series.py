"""One field's values as a typed column. Each value means the same whatever its neighbours are."""

from itertools import chain
from types import NoneType
from typing import Any

import msgspec
import polars as pl

EXACT = 2**53  # a float holds every whole number below this
_NUMBERS = {int, float, NoneType}
_TYPES: dict[type, type[pl.DataType]] = {str: pl.String, float: pl.Float64, bool: pl.Boolean}


def series(name: str, values: list[Any], kinds: set[type]) -> pl.Series:
    """`kinds` are the types that the values may have, less None's."""
    try:
        column = _typed(name, values, kinds)
    except (TypeError, OverflowError):  # a whole number beyond 64 bits
        column = None
    return _text(name, values) if column is None else column


def safe_name(name: str) -> str:
    """polars would take `*` or `^a$` for a pattern, and an empty name for none."""
    return f"({name})" if name in ("", "*") or name[0] + name[-1] == "^$" else name


def is_vector(value: list[Any]) -> bool:
    return set(map(type, value)) <= _NUMBERS


def _typed(name: str, values: list[Any], kinds: set[type]) -> pl.Series | None:
    if kinds == {int}:
        column = pl.Series(name, values, pl.Int64)  # a long one is text, lest floats join it later
        return column.cast(pl.String) if _is_long(column, values) else column
    if kinds == {int, float}:
        column = pl.Series(name, values, pl.Float64)
        return None if _is_long(column, values) else column
    if kinds == {list}:
        return _vectors(name, values)
    only = _TYPES.get(next(iter(kinds))) if len(kinds) == 1 else None
    return pl.Series(name, values, only) if only else None


def _is_long(column: pl.Series, values: list[Any]) -> bool:
    """Whether a whole number among the values has more digits than a float holds."""
    ends: tuple[Any, Any] = column.min() or 0, column.max() or 0
    far = max(map(abs, ends)) >= EXACT
    return far and any(type(value) is int and abs(value) > EXACT for value in values)


def _vectors(name: str, values: list[list[Any] | None]) -> pl.Series | None:
    """Built from one long column, since polars is slow to take lists one by one."""
    flat = list(chain.from_iterable(filter(None, values)))
    if not is_vector(flat):
        return None
    lengths = pl.Series([None if v is None else len(v) for v in values], dtype=pl.Int64)
    whole = pl.lit(pl.Series(flat, dtype=pl.Float64)).implode()
    size, length = pl.lit(lengths), pl.lit(lengths.fill_null(0))
    cut = pl.when(size.is_not_null()).then(whole.list.slice(length.cum_sum() - length, length))
    return pl.select(cut.alias(name)).to_series()


def _text(name: str, values: list[Any]) -> pl.Series:
    """Mixed values. A float is spelled as a column of floats is when it is read as a category."""
    rows = [row for row, value in enumerate(values) if type(value) is not float]
    others, floats = [values[row] for row in rows], values.copy()
    for row in rows:
        floats[row] = None
    text = pl.Series(name, floats, pl.Float64).cast(pl.String).str.strip_suffix(".0")
    spelled = [value if type(value) is str else _spelled(value) for value in others]
    return text.scatter(rows, pl.Series(spelled, dtype=pl.String))


def _spelled(value: Any) -> str | None:
    try:
        return None if value is None else msgspec.json.encode(value).decode()
    except RecursionError:
        return None
