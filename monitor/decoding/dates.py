"""Dates as programs and people spell them. Each is read by itself, whatever its neighbours are."""

import re
from typing import Literal

import numpy as np
import polars as pl

from monitor.core.arrays import Floats, Mask

Order = Literal["day_first", "month_first"]

EITHER_ORDER = r"^(\d\d?)[/-](\d\d?)[/-](?:\d\d|\d{4})(?:\D|$)"
_ISO_SHAPE = re.compile(r"\d{4}-\d\d-\d\d(?P<between>[T ])[\d:.]+(?P<zone>[Z+-])?")
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:T?(\d\d)(\d\d)(\d\d)?(Z)?)?$"
_SPELLED = r"""(?ix) ^
    (?: (?:mon|tue|wed|thu|fri|sat|sun) [a-z]* ,? \s )?
    (?<date> .+? )
    (?: (?: T | _ | ,? \s+ (?:at\s)? )
        (?<hour> \d\d? ) : (?<minute> [0-5]\d ) (?: : (?<second> [0-6]\d (?:[.,]\d+)? ) )?
        \s? (?: (?<half> [ap] ) \.? m \.? )?
        \s? (?<zone> Z | UTC | GMT )?
        (?: (?<sign> [+-] ) (?<hours> \d\d ) :? (?<minutes> \d\d )? )?
        (?: \[ .+ \] )?
    )? $"""
_SHAPES = {  # of a date whose separators are spaces, and how to read each
    r"^\d{4} \d\d? \d\d?$": "%Y %m %d",
    r"^\d{4} \d\d?$": "%Y %m",
    r"^\d\d? \pL+ \d{4}$": "%d %B %Y",
    r"^\d\d? \pL+ \d\d$": "%d %B %y",
    r"^\pL+ \d\d? \d{4}$": "%B %d %Y",
}


def read_iso(column: pl.Series) -> tuple[Floats, Mask]:
    """Epoch seconds, or NaN; and whether the dates name no zone, and so were read as UTC.

    This is the quick way, for the dates that are in ISO 8601 in the same manner as the first.
    """
    first = column.drop_nulls().first() if column.dtype == pl.String else None
    if not (isinstance(first, str) and (shape := _ISO_SHAPE.match(first))):
        return np.full(len(column), np.nan), np.zeros(len(column), bool)
    zoned = bool(shape["zone"])
    time = seconds(column.to_frame().select(_iso(shape["between"], zoned)).to_series())
    return time, ~np.isnan(time) & (not zoned)


def order_shown(text: pl.Series) -> Order | None:
    """The order of day and month, if dates such as 31/01/2026 show it."""
    parts = text.str.extract_groups(EITHER_ORDER).struct.unnest().cast(pl.Int64, strict=False)
    first, second = ((part > 12).sum() for part in parts)
    return None if first == second else "day_first" if first > second else "month_first"


def seconds(moments: pl.Series) -> Floats:
    return np.asarray(moments.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)


def _iso(between: str, zoned: bool) -> pl.Expr:
    """Only four-digit years: the parser would take 01-02-03 for the year 1."""
    dated = pl.when(pl.first().str.slice(4, 1) == "-").then(pl.first())
    form = f"%Y-%m-%d{between}%H:%M:%S%.f{'%#z' * zoned}"
    return dated.str.to_datetime(form, time_unit="us", strict=False, cache=False)


def read_spelled(text: pl.Series, order: Order | None) -> tuple[Floats, Mask]:
    """As `read_iso`, but slowly, and for every spelling."""

    def number(name: str) -> pl.Expr:
        digits = pl.col(name).str.head(len("59.999999")).str.replace(",", ".")
        return digits.cast(pl.Float64, strict=False).fill_null(0)

    text = text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7").str.replace(r" ::$|:$", "")
    half, hour = pl.col("half").str.to_lowercase(), number("hour")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    clock = pl.when(hour <= 24).then(hour * 3600 + number("minute") * 60 + number("second"))
    east = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = east * (number("hours") * 3600 + number("minutes") * 60)
    words = pl.col("date").str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1")
    parts = text.str.extract_groups(_SPELLED).struct.unnest()
    found = parts.with_columns(words=words.str.replace_all(r"[-/., ]+", " ")).select(
        time=_date(order).dt.epoch("s") + clock - offset,
        local=pl.col("zone").is_null() & pl.col("sign").is_null(),
    )
    # To the microsecond, so that both ways agree to the last bit.
    return np.round(found["time"].to_numpy() * 1e6) / 1e6, found["local"].to_numpy()


def _date(order: Order | None) -> pl.Expr:
    words = pl.col("words")
    forms = [(words.str.contains(shape), form) for shape, form in _SHAPES.items()]
    # Unless the order is stated, 01.02.2026 has the day first, and 01/02/2026 cannot be read.
    known = pl.col("date").str.contains(".", literal=True) | (order is not None)
    day_and_month = "%m %d" if order == "month_first" else "%d %m"
    for digits, year in ((r"\d{4}", "%Y"), (r"\d\d", "%y")):
        shape = words.str.contains(rf"^\d\d? \d\d? {digits}$")
        forms.append((shape & known, f"{day_and_month} {year}"))
    return pl.coalesce(
        pl.when(fits).then(words).str.to_date(form, strict=False) for fits, form in forms
    )
