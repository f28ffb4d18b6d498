"""CSV rows to batches. A row that does not fit the header is set aside, and costs no other."""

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

Row = list[str]

TOTALS = {"total", "totals", "grand total", "sum"}


def read_csv(blocks: Iterator[list[str]], settings: StreamSettings, source: str) -> Iterator[Batch]:
    csv.field_size_limit(LARGEST)
    lines = next(blocks, []) + next(blocks, [])
    if not any(map(str.strip, lines)):
        return
    layout = find_layout(lines, source)
    names = column_names(layout.header, [*named_fields(settings), *settings.ignore], source)
    cells = Cells(settings, layout.delimiter, source)
    lines = lines[layout.start :]
    for following in chain(blocks, [None]):
        rows, rejected, lines = _rows(lines, layout, is_last=following is None)
        lines += following or []
        if following is None and _ends_in_totals(rows):
            rejected[len(rows) - 1], rows[-1] = "totals", [""] * len(names)
        if rows:
            flat = list(chain.from_iterable(rows))
            text = [pl.Series(n, flat[j :: len(names)], pl.String) for j, n in enumerate(names)]
            yield untimed(cells.tidied(pl.DataFrame(text)), len(rows), rejected)


def _rows(lines: list[str], layout: Layout, is_last: bool) -> tuple[list[Row], dict[int, str], Row]:
    """The rows, those of them that are rejected, and the lines of a row that has yet to end."""
    rows: list[Row] = []
    width, rejected, at = len(layout.header), {}, 0
    while at < len(lines):
        row, taken = _row(lines, at, layout)
        unended = row is None and at + taken == len(lines) and not is_last
        if unended and sum(map(len, lines[at:])) <= LARGEST:
            break
        line, at = lines[at], at + (1 if row is None else taken)
        if row is not None and (not "".join(row).strip() or row[:width] == layout.header):
            continue  # blank, or the header again where files were joined
        if row is None or len(line) > LARGEST or not _fits(row, width):
            fault = "malformed" if row is None else "wrong_columns"
            rejected[len(rows)] = "too_large" if len(line) > LARGEST else fault
            row = [""] * width
        rows.append(row[:width])
    return rows, rejected, lines[at:]


def _row(lines: list[str], at: int, layout: Layout) -> tuple[Row | None, int]:
    """The row that starts at a line, and how many lines it takes. None if its quotes are amiss."""
    line, delimiter = lines[at], layout.delimiter
    if '"' not in line:
        return line.split(delimiter), 1
    onward = (f"{lines[later]}\n" for later in range(at, len(lines)))
    reader = csv.reader(onward, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        row = next(reader)
    except csv.Error:
        if reader.line_num > 1 or line.count('"') % 2 or len(line) > LARGEST:
            return None, reader.line_num
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)), 1  # "a" ,b
    swallowed_others = reader.line_num > 1 and not _fits(row, len(layout.header))
    return None if swallowed_others else row, reader.line_num


def _ends_in_totals(rows: list[Row]) -> bool:
    first_cells = [row[0].strip(" :").casefold() for row in rows]
    return len(rows) > 1 and first_cells[-1] in TOTALS and first_cells.count(first_cells[-1]) == 1


def _fits(row: Row, width: int) -> bool:
    return len(row) == width or (len(row) > width and not "".join(row[width:]).strip())
