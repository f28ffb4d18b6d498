"""The file again, with its outliers treated."""

from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from monitor.audit.findings import Findings
from monitor.audit.method import space_of
from monitor.audit.table import read_whole
from monitor.config.stream import FieldSettings
from monitor.core.novelty import treatment


def treated(findings: Findings, source: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of the clean file, and those in quarantine.

    A column that is added must be among `inference.AUDIT_MARKS`, or a stream that took the file
    for its reference would miss it.
    """
    settings, outliers, frame = findings.settings, findings.outliers, _as_written(findings, source)
    chosen = settings.outliers.treatment
    if chosen == "missing":
        frame = _emptied(frame, findings)
    elif chosen in ("cap", "winsorise"):
        frame = _bounded(frame, findings)
    elif chosen == "weight":
        weights = np.ones(frame.height)
        weights[outliers] = treatment.weights(findings.excess)
        frame = frame.with_columns(audit_weight=weights)
    frame = frame.drop(name for name in frame.columns if settings.is_sensitive(name))
    if chosen == "quarantine":
        return frame.filter(~outliers), _marked(frame, findings).filter(outliers)
    return _marked(frame, findings) if chosen == "flag" else frame, frame.clear()


def quarantine_path(path: str) -> str:
    stem, dot, endings = Path(path).name.partition(".")
    return str(Path(path).with_name(f"{stem}-quarantine{dot}{endings}"))


def _as_written(findings: Findings, source: str) -> pl.DataFrame:
    """Reading turns words like NA and None into gaps. Outside numbers they may be values."""
    table, settings = findings.table, findings.settings
    words = {*table.columns} - {field.name for field in table.schema.numbers}
    fields = settings.fields | dict.fromkeys(words, FieldSettings(type="text"))
    return read_whole(source, replace(settings, fields=fields))[0]


def _emptied(frame: pl.DataFrame, findings: Findings) -> pl.DataFrame:
    places, names = np.flatnonzero(findings.outliers), findings.table.names
    return frame.with_columns(
        frame[name].clone().scatter(places[blamed], None)
        for name, blamed in zip(names, findings.blamed.T, strict=True)
    )


def _bounded(frame: pl.DataFrame, findings: Findings) -> pl.DataFrame:
    table, settings, places = findings.table, findings.settings, np.flatnonzero(findings.outliers)
    space, columns = space_of(table, settings, textbook=False, with_target=True), []
    values = treatment.bounded(table.rows[places], space, settings.outliers)
    for name, new in zip(space.names, values.T, strict=False):  # the categories come last
        if (moved := ~np.isnan(new)).any():
            kind = pl.String if frame[name].dtype == pl.String else pl.Float64
            column = frame[name].cast(kind).clone()
            columns.append(column.scatter(places[moved], pl.Series(new[moved]).cast(kind)))
    return frame.with_columns(columns)


def _marked(frame: pl.DataFrame, findings: Findings) -> pl.DataFrame:
    votes = [
        pl.when(pl.lit(pl.Series(method.flagged))).then(pl.lit(name))
        for name, method in findings.methods.items()
    ]
    methods = pl.concat_str(votes, separator=" ", ignore_nulls=True)
    return frame.with_columns(audit_outlier=findings.outliers, audit_methods=methods)
