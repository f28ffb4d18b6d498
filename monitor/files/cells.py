"""CSV cells in their plain spelling, so that a file reads the same however it was saved.

Cells stay text: whether a column holds numbers is decided later, over the warm-up.
"""

import polars as pl

from monitor.config.stream import StreamSettings
from monitor.errors import UserError

MISSING = ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "none", "nil"]
MISSING += ["-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", ".", "\\n"]

_PADDING = " \t\n\0\xa0\u200b\u202f\u3000\ufeff"
_SWAPPED = {",": ".", ".": ","}
_MAYBE_VALUE = (
    r"^.{0,5}$|^[^a-df-zA-DF-Z:]*$"  # short enough for `false`, or with no words or clock
)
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
        roles = settings.segment, settings.id, settings.model_version
        self._verbatim = {*filter(None, roles), *words}

    def tidied(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Columns are put end to end, so that a wide file costs no more than a long one."""
        names, height = [n for n in frame.columns if n not in self._verbatim], frame.height
        verbatim = pl.col(self._verbatim.intersection(frame.columns))
        frame = frame.with_columns(verbatim.str.strip_chars(_PADDING).replace("", None))
        if not names:
            return frame
        cells = pl.concat([frame[name] for name in names], rechunk=True).str.strip_chars(_PADDING)
        if self._mark is None:
            self._settle_mark(cells, names)
        plain = self._plain(cells)
        columns = {name: plain.slice(j * height, height) for j, name in enumerate(names)}
        return pl.DataFrame(frame.to_dict() | columns)

    def _plain(self, cells: pl.Series) -> pl.Series:
        """Most cells are numbers as they stand. Each of the others is looked at only once."""
        usual = cells.str.replace_many(_SWAPPED) if self._mark == "comma" else cells
        places = usual.cast(pl.Float64, strict=False).fill_nan(None).is_null().arg_true()
        others = cells.gather(places)
        distinct = others.filter(others.str.contains(_MAYBE_VALUE)).unique()
        lower = pl.first().str.to_lowercase()
        plain = distinct.to_frame().select(
            pl.when(lower.is_in(["true", "false"]))
            .then(lower)
            .when(~lower.is_in(MISSING))
            .then(pl.lit(self._numbers(distinct)).fill_null(pl.first()))
        )
        return usual.scatter(places, others.replace(distinct, plain.to_series()))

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

    def _settle_mark(self, cells: pl.Series, names: list[str]) -> None:
        """1,234 can be read two ways. Cells like 0,5 or 1,234.5 show which one the file means."""
        cell, digits, point, comma = map(pl.col, ("cell", "digits", "point", "comma"))
        bare = cell.str.replace_all(r"^[^\d.,]+|[eE].*|\D+$", "")
        marked = (
            cells.to_frame("cell")
            .with_columns(column=pl.row_index() // (len(cells) // len(names)))
            .filter(cell.str.contains("[.,]"))
            .with_columns(digits=pl.when(cell.str.contains(_DRESSED)).then(bare))
            .with_columns(_readings(digits))
            .filter(((point | comma).fill_null(False).mean() > 0.5).over("column"))
        )
        points = marked.filter(point & ~comma).height
        commas = marked.filter(comma & ~point & digits.str.contains(",")).height
        doubtful = digits.str.contains("[.,]" if self._delimiter == ";" else ",")
        if points != commas:
            self._mark = "point" if points > commas else "comma"
        elif (unclear := marked.filter(point & comma & doubtful)).height:
            raise UserError(
                f"{self._source}: {unclear['cell'][0]!r} in the column "
                f"{names[unclear['column'][0]]!r} could hold decimals or thousands; name the "
                "decimal mark with --decimal point or --decimal comma (`input.decimal`)"
            )


def _readings(digits: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Whether the digits are a number with a decimal point, and with a decimal comma."""
    point, comma = digits.str.contains(_WITH_POINT), digits.str.contains(_WITH_COMMA)
    return point.alias("point"), comma.alias("comma")
