"""A stream's event times, from epoch numbers, dates as text, or typed moments."""

from typing import Literal

import numpy as np
import polars as pl

from monitor.config.stream import StreamSettings
from monitor.core.arrays import Floats, Ints, Mask
from monitor.core.casts import EPOCHS, as_numbers, as_text
from monitor.decoding.dates import EITHER_ORDER, order_shown, read_iso, read_spelled, seconds

UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}  # in a second
YEARS = (-62_135_596_800 + 86_400, 253_402_300_800 - 86_400)  # 1 to 9999, in epoch seconds
HOUR = 3600
STEP_BACK = 900  # seconds; more than records are out of order by, and less than the clocks go back


class TimeReader:
    """Reads the `time` field. A time without a zone is in the stream's time zone."""

    def __init__(self, settings: StreamSettings) -> None:
        self.date_order = settings.input.date_order
        self._unit, self._zone = settings.time_unit, settings.timezone
        self._repeating: dict[int, float] = {}  # by partition, its last time in a repeated hour

    def read(
        self, column: pl.Series, partition: Ints | None = None
    ) -> tuple[Floats, dict[int, str]]:
        """Epoch seconds, and the reason for each row that has none.

        Give `partition` when the rows are the stream's next ones, and not a mere look ahead.
        """
        time, local = self._as_written(column)
        time[~((YEARS[0] <= time) & (time <= YEARS[1]))] = np.nan
        if self._zone != "UTC" and local.any():
            time[local] = self._placed(time[local], None if partition is None else partition[local])
        bad = np.flatnonzero(np.isnan(time))
        reasons = self._reasons(column.gather(bad)) if len(bad) else []
        return time, dict(zip(bad.tolist(), reasons, strict=True))

    def settle_order(self, column: pl.Series) -> None:
        if self.date_order is None and column.dtype == pl.String:
            self.date_order = order_shown(column)

    def _as_written(self, column: pl.Series) -> tuple[Floats, Mask]:
        if column.dtype in (pl.Datetime, pl.Date):
            zone = getattr(column.dtype, "time_zone", None)
            return seconds(column), np.full(len(column), zone is None)
        time, local = read_iso(column)
        if len(unread := np.flatnonzero(np.isnan(time))):
            time[unread] = self._from_numbers(as_numbers(column).to_numpy()[unread])
        if len(unread := unread[np.isnan(time[unread])]):
            text = as_text(column.gather(unread)).str.strip_chars()
            time[unread], local[unread] = read_spelled(text, self.date_order)
        return time, local

    def _from_numbers(self, numbers: Floats) -> Floats:
        if self._unit:
            return numbers / UNITS[self._unit]
        time = np.full(len(numbers), np.nan)
        for unit in UNITS.values():
            fits = (EPOCHS[0] * unit <= numbers) & (numbers < EPOCHS[1] * unit)
            time[fits] = numbers[fits] / unit
        return time

    def _placed(self, clock: Floats, partition: Ints | None) -> Floats:
        """What the zone's clocks showed, as epoch seconds.

        In autumn an hour comes twice: its second pass starts where the records step back.
        """
        time, second = self._in_zone(clock, "earliest"), self._in_zone(clock, "latest")
        if (skipped := np.isnan(time)).any():  # in spring, by a clock that was not put forward
            time[skipped] = self._in_zone(clock[skipped] - HOUR, "earliest") + HOUR
        if partition is not None:
            for row in np.flatnonzero(second > time):
                last = self._repeating.get(partition[row], -np.inf)
                if STEP_BACK < last - time[row] < 2 * HOUR:
                    time[row] = second[row]
                self._repeating[partition[row]] = time[row]
        return time

    def _in_zone(self, clock: Floats, repeated: Literal["earliest", "latest"]) -> Floats:
        shown = (
            pl.Series(np.round(clock * 1e6)).cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
        )
        return seconds(
            shown.dt.replace_time_zone(self._zone, ambiguous=repeated, non_existent="null")
        )

    def _reasons(self, values: pl.Series) -> list[str]:
        unsettled = as_text(values).str.contains(EITHER_ORDER).fill_null(False).to_numpy()
        causes = {
            "no_time": values.is_null().to_numpy(),
            "time_unit": np.isfinite(as_numbers(values).to_numpy()) & (self._unit is None),
            "date_order": unsettled & (self.date_order is None),
        }
        return list(np.select(list(causes.values()), list(causes), "bad_time").tolist())
