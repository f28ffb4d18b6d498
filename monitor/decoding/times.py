"""Event times, from epoch numbers and from dates as people spell them."""

import numpy as np
import polars as pl

from monitor.config.stream import StreamSettings
from monitor.core.arrays import Floats
from monitor.core.encoding import as_numbers, as_text
from monitor.core.inference import EPOCHS

UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}  # in a second
YEARS = (-62_135_596_800 + 86_400, 253_402_300_800 - 86_400)  # 1 to 9999, in epoch seconds

_ISO_ZONED, _ISO_LOCAL = "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f"
_SPELLED = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.+?)"
    r"(?:(?:T|_|,? +(?:at )?)(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-6]\d(?:[.,]\d+)?))?"
    r"\s?(?<half>[ap])?(?:\.?m\.?)? ?(?<zone>Z|UTC|GMT)?"
    r"(?:(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?(?:\[.+\])?)?$"
)
_EITHER_ORDER = r"^(\d\d?)[/-](\d\d?)[/-](?:\d\d|\d{4})(?:\D|$)"
_DATES = {  # a date's shape once its separators are spaces, and how to read it
    r"^\d{4} \d\d? \d\d?$": "%Y %m %d",
    r"^\d{4} \d\d?$": "%Y %m",
    r"^\d\d? \d\d? \d{4}$": "{} %Y",
    r"^\d\d? \d\d? \d\d$": "{} %y",
    r"^\d\d? \pL+ \d{4}$": "%d %B %Y",
    r"^\d\d? \pL+ \d\d$": "%d %B %y",
    r"^\pL+ \d\d? \d{4}$": "%B %d %Y",
}
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:T?(\d\d)(\d\d)(\d\d)?(Z)?)?$"


class Clock:
    """Reads a stream's `time` field. A time without a zone is in the stream's time zone."""

    def __init__(self, settings: StreamSettings) -> None:
        self.date_order = settings.input.date_order
        self._unit, self._zone = settings.time_unit, settings.timezone

    def read(self, column: pl.Series) -> tuple[Floats, dict[int, str]]:
        """Epoch seconds, and the reason for each row that has none."""
        if column.dtype in (pl.Datetime, pl.Date):
            time = self._seconds(
                column.cast(pl.Datetime("us")) if column.dtype == pl.Date else column
            )
            numbers = np.full(len(column), np.nan)
        else:
            numbers = as_numbers(column)[0]
            time = self._from_numbers(numbers)
        unread = np.flatnonzero(np.isnan(time))
        if len(unread) and (column.dtype == pl.String or column.dtype.is_numeric()):
            time[unread] = self._from_text(as_text(column.gather(unread)).str.strip_chars())
        time[~((YEARS[0] <= time) & (time <= YEARS[1]))] = np.nan
        bad = np.flatnonzero(np.isnan(time))
        if not len(bad):
            return time, {}
        values = column.gather(bad)
        unsettled = as_text(values).str.contains(_EITHER_ORDER).fill_null(False).to_numpy()
        reasons = np.select(
            [
                values.is_null().to_numpy(),
                np.isfinite(numbers[bad]) & (self._unit is None),
                unsettled & (self.date_order is None),
            ],
            ["no_time", "time_unit", "date_order"],
            "bad_time",
        )
        return time, dict(zip(bad.tolist(), reasons.tolist(), strict=True))

    def settle_order(self, column: pl.Series) -> None:
        """Take the order of day and month from dates that show it, such as 31/01/2026."""
        if self.date_order or column.dtype != pl.String:
            return
        parts = (
            column.str.extract_groups(_EITHER_ORDER).struct.unnest().cast(pl.Int64, strict=False)
        )
        first, second = ((part > 12).sum() for part in parts)
        if first != second:
            self.date_order = "day_first" if first > second else "month_first"

    def _from_numbers(self, numbers: Floats) -> Floats:
        if self._unit:
            return numbers / UNITS[self._unit]
        time = np.full(len(numbers), np.nan)
        for unit in UNITS.values():
            fits = (EPOCHS[0] * unit <= numbers) & (numbers < EPOCHS[1] * unit)
            time[fits] = numbers[fits] / unit
        return time

    def _from_text(self, text: pl.Series) -> Floats:
        time, unread = np.full(len(text), np.nan), np.flatnonzero(text.is_not_null().to_numpy())
        for read in (self._iso_zoned, self._iso_local, self._spelled):
            if len(unread):
                time[unread] = read(text.gather(unread))
                unread = unread[np.isnan(time[unread])]
        return time

    def _iso_zoned(self, text: pl.Series) -> Floats:
        return self._seconds(_iso(text, _ISO_ZONED))

    def _iso_local(self, text: pl.Series) -> Floats:
        return self._seconds(_iso(text, _ISO_LOCAL))

    def _spelled(self, text: pl.Series) -> Floats:
        text = text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7").str.replace(r" ::$|:$", "")
        parts = text.str.extract_groups(_SPELLED).struct.unnest()

        def number(name: str) -> pl.Expr:
            return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

        half = pl.col("half").str.to_lowercase()
        hour = pl.when(half.is_null()).then(number("hour"))
        clock = hour.otherwise(number("hour") % 12 + 12 * (half == "p")) * 3600
        clock = pl.when(number("hour") <= 24).then(clock + number("minute") * 60 + number("second"))
        east = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
        found = parts.select(
            local=self._date().cast(pl.Datetime("us"))
            + (clock * 1e6).round().cast(pl.Duration("us")),
            offset=east * (number("hours") * 3600 + number("minutes") * 60),
            zoned=pl.col("zone").is_not_null() | pl.col("sign").is_not_null(),
        )
        stated = (
            self._seconds(found["local"].dt.replace_time_zone("UTC")) - found["offset"].to_numpy()
        )
        return np.where(found["zoned"].to_numpy(), stated, self._seconds(found["local"]))

    def _date(self) -> pl.Expr:
        written = pl.col("date")
        words = written.str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1")
        words = words.str.replace_all(r"[-/., ]+", " ").str.strip_chars()
        orders = {
            "%d %m": self.date_order == "day_first",
            "%m %d": self.date_order == "month_first",
        }
        dotted = written.str.contains(".", literal=True)  # 01.02.2026 always has the day first
        applies = {
            "%d %m": pl.lit(orders["%d %m"]) | (dotted & (self.date_order is None)),
            "%m %d": pl.lit(orders["%m %d"]),
        }
        return pl.coalesce(
            pl.when(words.str.contains(shape) & (when if "{}" in form else True))
            .then(words)
            .str.to_date(form.format(order), strict=False)
            for shape, form in _DATES.items()
            for order, when in list(applies.items())[: 2 if "{}" in form else 1]
        )

    def _seconds(self, moments: pl.Series) -> Floats:
        """An hour that the clocks repeat is read as the first; one they skip, as an hour on."""
        if getattr(moments.dtype, "time_zone", None) is None and self._zone != "UTC":
            hour = pl.Series([3_600_000_000]).cast(pl.Duration("us"))
            moments = moments.dt.cast_time_unit("us")
            moments = self._placed(moments).fill_null(self._placed(moments - hour) + hour)
        microseconds = moments.dt.epoch("us").cast(pl.Float64)
        return np.asarray(microseconds.to_numpy() / 1e6)

    def _placed(self, local: pl.Series) -> pl.Series:
        return local.dt.replace_time_zone(self._zone, ambiguous="earliest", non_existent="null")


def _iso(text: pl.Series, form: str) -> pl.Series:
    """Only four-digit years: the parser would take 01-02-03 for the year 1."""
    plain = pl.lit(text).str.replace(" ", "T", literal=True)
    dated = pl.when(plain.str.slice(4, 1) == "-").then(plain)
    return pl.select(
        dated.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    ).to_series()
