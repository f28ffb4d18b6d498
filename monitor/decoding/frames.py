"""A typed table, from Parquet or a user's data frame, in the shape that a batch promises."""

from collections.abc import Collection, Iterator

import polars as pl

from monitor.config.stream import StreamSettings
from monitor.decoding.rejects import LONGEST_VECTOR
from monitor.decoding.series import safe_name, series

_PANDAS_INDEX = "__index_level_0__"


def flattened(frame: pl.DataFrame, settings: StreamSettings) -> tuple[pl.DataFrame, dict[int, str]]:
    """The flat frame, and the rows that are past a limit."""
    columns = {flat.name: flat for column in frame for flat in _flat(column, column.name)}
    if _PANDAS_INDEX in columns and not columns[_PANDAS_INDEX].dtype.is_temporal():
        del columns[_PANDAS_INDEX]
    rejected: dict[int, str] = {}
    for name, column in columns.items():
        if column.dtype == pl.List and name not in settings.ignore:
            rows = (column.list.len() > LONGEST_VECTOR).arg_true()
            rejected |= dict.fromkeys(rows, "vector_too_long")
    return blanked(pl.DataFrame(list(columns.values())), rejected), rejected


def blanked(frame: pl.DataFrame, rows: Collection[int]) -> pl.DataFrame:
    """The frame with nothing in these rows."""
    if not rows or not frame.width:
        return frame
    kept = pl.repeat(True, frame.height, eager=True).scatter(list(rows), False)
    return frame.select(pl.when(kept).then(pl.all()).name.keep())


def _flat(column: pl.Series, name: str) -> Iterator[pl.Series]:
    kind, column = column.dtype, column.alias(safe_name(name))
    if isinstance(kind, pl.Struct):
        for field in column.struct.unnest():
            yield from _flat(field, f"{name}.{field.name}")
    elif isinstance(kind, pl.BaseExtension):  # such as pandas' periods
        yield from _flat(column.ext.storage(), name)
    elif isinstance(kind, pl.List | pl.Array):
        if kind.inner.is_numeric():
            yield column.cast(pl.List(pl.Float64))
        else:
            yield series(column.name, column.to_list(), {list})
    elif kind == pl.Decimal:
        yield column.cast(pl.Float64)
    elif kind == pl.Duration:
        yield column.dt.total_seconds(fractional=True)
    elif kind == pl.Binary:
        yield column.bin.encode("base64")
    elif kind in (pl.Categorical, pl.Enum):
        yield column.cast(pl.String)
    elif kind != pl.Object and not kind.is_nested():
        yield column
