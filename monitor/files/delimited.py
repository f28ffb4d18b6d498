"""CSV rows to batches. A row that does not fit the header is set aside, and costs no other.

polars parses quickly, but one stray quote would cost it every later row. So it is given only
regular lines: the few others are first read one by one, and written again.
"""

import csv
from collections.abc import Iterator
from itertools import chain

import polars as pl

from monitor.config.stream import StreamSettings
from monitor.core.batch import Batch
from monitor.decoding.columns import named_fields
from monitor.decoding.decoder import untimed
from monitor.decoding.rejects import LARGEST
from monitor.files.cells import Cells
from monitor.files.layout import Layout, column_names, find_layout

MOST_LINES = 1000  # in one row; it bounds the search for a closing quote
TOTALS = {"total", "totals", "grand total", "sum"}
BOM = "\ufeff"


def read_csv(blocks: Iterator[list[str]], settings: StreamSettings, source: str) -> Iterator[Batch]:
    csv.field_size_limit(LARGEST)
    lines = next(blocks, []) + next(blocks, [])
    if not any(map(str.strip, lines)):
        return
    layout = find_layout(lines, source)
    names = column_names(layout.header, [*named_fields(settings), *settings.ignore], source)
    cells, lines = Cells(settings, layout.delimiter, source), lines[layout.start :]
    for following in chain(blocks, [None]):
        rows, rejected, taken = _regular_rows(lines, layout, is_last=following is None)
        lines = lines[taken:] + (following or [])
        if rows:
            frame = _parsed(rows, names, layout.delimiter)
            if following is None and _ends_in_totals(frame.to_series()):
                rejected[len(rows) - 1] = "totals"
                frame = pl.concat([frame[:-1], frame.clear(1)])
            yield untimed(cells.tidied(frame), len(rows), rejected)


def _parsed(rows: list[str], names: list[str], delimiter: str) -> pl.DataFrame:
    # A first line of our own, since polars takes text that starts with `x^` for zlib.
    text = "\n".join([_written(names, delimiter), *rows, ""])
    return pl.read_csv(
        text.encode(),
        separator=delimiter,
        has_header=False,
        schema=dict.fromkeys(names, pl.String),
        truncate_ragged_lines=True,
    )[1:]


def _regular_rows(
    lines: list[str], layout: Layout, is_last: bool
) -> tuple[list[str], dict[int, str], int]:
    """A regular line for each row, the rejected rows, and how many lines were taken.

    A row whose quotes are still open at the end is left for the next block.
    """
    rows: list[str] = []
    rejected: dict[int, str] = {}
    (delimiter, header, _), at = layout, 0
    for start in _irregular(lines, layout):
        if start < at:
            continue  # a later line of the row before
        rows += lines[at:start]
        row, taken = _row_at(lines, start, layout)
        may_close = row is None and start + taken == len(lines) and not is_last
        if may_close and sum(map(len, lines[start:])) <= LARGEST:
            return rows, rejected, start
        at = start + (1 if row is None else taken)
        if len(lines[start]) > LARGEST:
            rejected[len(rows)], row = "too_large", []
        elif row is None:
            rejected[len(rows)], row = "malformed", []
        elif not "".join(row).strip() or row[: len(header)] == header:
            continue  # blank, or the header again where files were joined
        elif not _fits(row, len(header)):
            rejected[len(rows)], row = "wrong_columns", []
        rows.append(_written(row[: len(header)] or [""] * len(header), delimiter))
    return rows + lines[at:], rejected, len(lines)


def _irregular(lines: list[str], layout: Layout) -> list[int]:
    """The lines that are not plainly one whole record."""
    line, delimiter = pl.Series(lines, dtype=pl.String), layout.delimiter
    mark, first, size = *map(pl.escape_regex, (delimiter, layout.header[0])), line.str.len_bytes()
    cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
    width = line.str.replace_all('"[^"]*"', "").str.count_matches(delimiter, literal=True) + 1
    trailing = size - line.str.strip_chars_end(delimiter).str.len_bytes()
    regular = (
        line.str.contains(f"^{cell}(?:{mark}{cell})*$")
        & width.is_between(len(layout.header), len(layout.header) + trailing)
        & (size <= LARGEST)
    )
    blank_or_header = line.str.contains(rf'^[\s"{mark}]*$|^{BOM}? *"?{first}"?(?:{mark}|$)')
    return (blank_or_header | ~regular).arg_true().to_list()


def _row_at(lines: list[str], at: int, layout: Layout) -> tuple[list[str] | None, int]:
    """The row that starts at a line, and how many lines it takes. None if its quotes are amiss."""
    line, delimiter = lines[at].removeprefix(BOM), layout.delimiter
    later = (lines[each] for each in range(at + 1, min(at + MOST_LINES, len(lines))))
    onward = (f"{each}\n" for each in chain([line], later))
    reader = csv.reader(onward, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        row = next(reader)
    except csv.Error:
        if reader.line_num > 1 or line.count('"') % 2 or len(line) > LARGEST:
            return None, reader.line_num
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)), 1  # "a" ,b
    swallowed_others = reader.line_num > 1 and not _fits(row, len(layout.header))
    return None if swallowed_others else row, reader.line_num


def _written(row: list[str], delimiter: str) -> str:
    return '"' + f'"{delimiter}"'.join(cell.replace('"', '""') for cell in row) + '"'


def _fits(row: list[str], width: int) -> bool:
    return len(row) == width or (len(row) > width and not "".join(row[width:]).strip())


def _ends_in_totals(first_column: pl.Series) -> bool:
    words = first_column.str.strip_chars(" :").str.to_lowercase()
    return words[-1] in TOTALS and len(words) > 1 and words[-1] not in words[:-1]
