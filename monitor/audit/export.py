"""A frame as the bytes of a file."""

import gzip
import io

import polars as pl

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_FORMULA = r"^([\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20])"  # the full-width signs run too


def encoded(frame: pl.DataFrame, path: str, numbers: list[str]) -> bytes:
    """In the format that the name ends in; CSV if it names none."""
    name, buffer = path.lower(), io.BytesIO()
    if name.endswith(".gz"):
        return gzip.compress(encoded(frame, path[:-3], numbers), compresslevel=4)
    if name.endswith((".parquet", ".jsonl", ".ndjson", ".json")):
        frame = frame.with_columns(_typed(frame[name]) for name in numbers if name in frame)
        (frame.write_parquet if name.endswith(".parquet") else frame.write_ndjson)(buffer)
    else:
        separator = "\t" if name.endswith(".tsv") else ","
        for lines in (pl.DataFrame([frame.columns], orient="row"), frame):
            _inert(lines).write_csv(buffer, separator=separator, include_header=False)
    return buffer.getvalue()


def _typed(column: pl.Series) -> pl.Series:
    """Text as numbers, if all of it is."""
    for kind in (pl.Int64, pl.Float64) if column.dtype == pl.String else ():
        if (numbers := column.cast(kind, strict=False)).null_count() == column.null_count():
            return numbers
    return column


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """As text, with a quote mark before whatever a spreadsheet would run as a formula."""
    lists, text = pl.selectors.list().cast(pl.List(pl.String)), pl.all()
    frame = frame.with_columns(("[" + lists.list.join(",") + "]").name.keep()).cast(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return frame.select(pl.when(runs).then("'" + text).when(text != "").then(text).name.keep())
