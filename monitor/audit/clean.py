"""The file again, with its outliers treated."""

import gzip
import io
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from monitor.audit.findings import Findings
from monitor.audit.table import read_whole
from monitor.config.stream import FieldSettings
from monitor.core.novelty import treatment
from monitor.core.summarising.inference import covers

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_FORMULA = r"^([\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20])"  # the full-width signs run too


def treated(findings: Findings, source: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of the clean file, and those in quarantine."""
    table, settings, outliers = findings.table, findings.settings, findings.outliers
    chosen, names, places = (
        settings.outliers.treatment,
        findings.space.names,
        np.flatnonzero(outliers),
    )
    frame = _as_written(findings, source)
    if chosen == "missing":
        for name, blamed in zip(names, findings.blamed.T, strict=True):
            frame = frame.with_columns(frame[name].clone().scatter(places[blamed], None))
    elif chosen in ("cap", "winsorise"):
        values = treatment.bounded(table.rows[outliers], findings.space, settings.outliers)
        for name, new in zip(names, values.T, strict=False):
            if (moved := ~np.isnan(new)).any():
                kind = pl.String if frame[name].dtype == pl.String else pl.Float64
                column = frame[name].cast(kind).clone()
                frame = frame.with_columns(
                    column.scatter(places[moved], pl.Series(new[moved]).cast(kind))
                )

    sensitive = [name for name, field in settings.fields.items() if field.sensitive]
    frame = frame[[name for name in frame.columns if not covers(sensitive, name)]]
    votes = [
        pl.when(pl.lit(pl.Series(method.flagged))).then(pl.lit(name))
        for name, method in findings.methods.items()
    ]
    marked = frame.with_columns(
        audit_outlier=outliers, audit_methods=pl.concat_str(votes, separator=" ", ignore_nulls=True)
    )
    # The other treatments add no column, so that the file can serve as a stream's reference.
    if chosen == "flag":
        frame = marked
    elif chosen == "weight":
        frame = frame.with_columns(audit_weight=treatment.weights(findings.excess))
    removed = outliers & (chosen == "quarantine")
    return frame.filter(~removed), marked.filter(removed)


def quarantine_path(path: str) -> str:
    stem, dot, endings = Path(path).name.partition(".")
    return str(Path(path).with_name(f"{stem}-quarantine{dot}{endings}"))


def encoded(frame: pl.DataFrame, path: str, numbers: list[str]) -> bytes:
    """In the format that the name ends in; CSV if it names none."""
    name = path.lower()
    if name.endswith(".gz"):
        return gzip.compress(encoded(frame, path[:-3], numbers), compresslevel=4)
    if not name.endswith((".parquet", ".jsonl", ".ndjson", ".json")):
        return _csv(frame, "\t" if name.endswith(".tsv") else ",")
    frame = frame.with_columns(_typed(frame[name]) for name in numbers if name in frame)
    buffer = io.BytesIO()
    (frame.write_parquet if name.endswith(".parquet") else frame.write_ndjson)(buffer)
    return buffer.getvalue()


def _as_written(findings: Findings, source: str) -> pl.DataFrame:
    """Reading turns words like NA and None into gaps. Outside numbers they may be values."""
    table = findings.table
    if not Path(source).is_file():
        return table.frame
    words = {*table.frame.columns} - {field.name for field in table.schema.numbers}
    fields = dict.fromkeys(words, FieldSettings(type="text"))
    return read_whole(source, replace(findings.settings, fields=fields))[0]


def _typed(column: pl.Series) -> pl.Series:
    """Text as numbers, if all of it is."""
    for kind in (pl.Int64, pl.Float64) if column.dtype == pl.String else ():
        if (numbers := column.cast(kind, strict=False)).null_count() == column.null_count():
            return numbers
    return column


def _csv(frame: pl.DataFrame, separator: str) -> bytes:
    cells = pl.DataFrame([_inert(column) for column in frame])
    heads = _inert(pl.Series(frame.columns)).to_list()
    lines = pl.DataFrame([heads], orient="row"), cells
    return "".join(f.write_csv(separator=separator, include_header=False) for f in lines).encode()


def _inert(column: pl.Series) -> pl.Series:
    """As text, with a quote mark before whatever a spreadsheet would run as a formula."""
    if column.dtype.is_nested():
        column = "[" + column.cast(pl.List(pl.String)).list.join(",") + "]"
    text = column.cast(pl.String).replace("", None)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(column.name)
