"""CSV cells in their plain spelling, so that a file reads the same however it was saved.

Cells stay text: whether a column holds numbers is decided later, over the warm-up.
"""

import polars as pl

from monitor.config.stream import StreamSettings
from monitor.errors import UserError

MISSING = ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "none", "nil"]
MISSING += ["-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", ".", "\\n"]

_PADDING = " \t\n\0\xa0\u200b\u202f\u3000\ufeff"
_DRESSED = (  # -$1,234.50  (12.5)  12,5 %  12.5-
    r"^(?<open>\()?(?<sign>[-+\u2212])?\s?\p{Sc}?\s?(?<late_sign>-)?"
    r"(?<digits>[.,]?\d(?:[\d.,'\u2019\s]*\d)?)(?<power>[eE][-+]?\d+)?"
    r"(?<end_sign>-)?\s?(?<percent>%)?\p{Sc}?(?<close>\))?$"
)
_WITH_POINT = r"^(\d*|[1-9]\d{0,2}([,'\u2019\s]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d+)?$"
_WITH_COMMA = r"^(\d*|[1-9]\d{0,2}([.'\u2019\s]\d{3})+)(,\d+)?$"


class Cells:
    def __init__(self, settings: StreamSettings, delimiter: str, source: str) -> None:
        self._mark, self._delimiter, self._source = settings.input.decimal, delimiter, source
        words = (n for n, field in settings.fields.items() if field.type in ("category", "text"))
        self._verbatim = {settings.segment, settings.id, settings.model_version, *words}

    def tidied(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.select(pl.all().str.strip_chars(_PADDING).replace("", None))
        loose = [column for column in frame if column.name not in self._verbatim]
        if self._mark is None:
            self._settle_mark(loose)
        return frame.with_columns(self._tidied(column) for column in loose)

    def _tidied(self, column: pl.Series) -> pl.Series:
        numbers = column.cast(pl.Float64, strict=False).fill_nan(None)
        if numbers.null_count() == column.null_count() and self._mark != "comma":
            return column
        distinct = column.drop_nulls().unique()
        lower = pl.first().str.to_lowercase()
        number = pl.lit(self._numbers(distinct))
        plain = distinct.to_frame().select(
            pl.when(lower.is_in(["true", "false"]))
            .then(lower)
            .when(~lower.is_in(MISSING))
            .then(number.fill_null(pl.first()))
        )
        changed = plain.to_series().ne_missing(distinct)
        return column.replace(distinct.filter(changed), plain.to_series().filter(changed))

    def _numbers(self, cells: pl.Series) -> pl.Series:
        """Each cell as a plain number; null if it is none."""
        digits = pl.col("digits")
        by_point, by_comma = _readings(digits)
        # Without a comma, 192.168.100.200 is only a number in a file that groups with points.
        by_comma &= digits.str.contains(",") | (self._mark == "comma")
        as_point = pl.when(by_point).then(digits.str.replace_all(r"[^\d.]", ""))
        as_comma = pl.when(by_comma).then(
            digits.str.replace_all(r"[^\d,]", "").str.replace(",", ".")
        )
        negative = pl.any_horizontal(
            pl.col("sign").ne("+").fill_null(False),
            pl.col("late_sign", "end_sign", "open").is_not_null(),
        )
        plain = pl.concat_str(
            pl.when(negative).then(pl.lit("-")).otherwise(pl.lit("")),
            pl.coalesce((as_comma, as_point) if self._mark == "comma" else (as_point, as_comma)),
            pl.when(pl.col("percent").is_null())
            .then(pl.col("power").fill_null(""))
            .otherwise(pl.lit("e-2")),
        )
        balanced = pl.col("open").is_null() == pl.col("close").is_null()
        parts = cells.str.normalize("NFKC").str.extract_groups(_DRESSED).struct.unnest()
        return parts.select(pl.when(balanced).then(plain)).to_series()

    def _settle_mark(self, columns: list[pl.Series]) -> None:
        """1,234 can be read two ways. Cells like 0,5 or 1,234.5 show which one the file means."""
        points = commas = 0
        doubt = None
        doubtful = "[.,]" if self._delimiter == ";" else ","
        for column in columns:
            marked = column.filter(column.str.contains("[.,]"))
            digits = marked.str.extract_groups(_DRESSED).struct.field("digits")
            by_point, by_comma = pl.select(*_readings(pl.lit(digits)))
            if 2 * (by_point | by_comma).sum() > len(marked):
                points += int((by_point & ~by_comma).sum())
                commas += int((by_comma & ~by_point & digits.str.contains(",")).sum())
                unclear = marked.filter(by_point & by_comma & digits.str.contains(doubtful))
                doubt = doubt or next(((column.name, cell) for cell in unclear), None)
        if points != commas:
            self._mark = "point" if points > commas else "comma"
        elif doubt:
            raise UserError(
                f"{self._source}: {doubt[1]!r} in the column {doubt[0]!r} could hold decimals or "
                "thousands; name the decimal mark with --decimal point or --decimal comma "
                "(`input.decimal`)"
            )


def _readings(digits: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Whether the digits are a number with a decimal point, and with a decimal comma."""
    point, comma = digits.str.contains(_WITH_POINT), digits.str.contains(_WITH_COMMA)
    return point.alias("point"), comma.alias("comma")
