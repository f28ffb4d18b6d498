"""CSV rows to batches. A row that does not fit the header is set aside, and costs no other."""

import csv
from collections.abc import Iterator
from itertools import chain

import polars as pl

from monitor.config.stream import StreamSettings
from monitor.core.batch import Batch
from monitor.decoding.columns import named_fields
from monitor.decoding.decoder import untimed
from monitor.decoding.frames import blanked
from monitor.decoding.rejects import LARGEST
from monitor.files.cells import Cells
from monitor.files.layout import Layout, column_names, find_layout

MOST_LINES = 1000  # in one row; it bounds the search for a closing quote
TOTALS = {"total", "totals", "grand total", "sum"}


def read_csv(blocks: Iterator[list[str]], settings: StreamSettings, source: str) -> Iterator[Batch]:
    csv.field_size_limit(LARGEST)
    lines = next(blocks, []) + next(blocks, [])
    if not any(map(str.strip, lines)):
        return
    layout = find_layout(lines, source)
    names = column_names(layout.header, [*named_fields(settings), *settings.ignore], source)
    tidier, lines = Cells(settings, layout.delimiter, source), lines[layout.start :]
    for following in chain(blocks, [None]):
        cells, rejected, taken = _split(lines, layout, is_last=following is None)
        lines = lines[taken:] + (following or [])
        if cells:
            columns = {name: cells[j :: len(names)] for j, name in enumerate(names)}
            frame = pl.DataFrame(columns, schema=dict.fromkeys(names, pl.String))
            if following is None and _ends_in_totals(columns[names[0]]):
                rejected[frame.height - 1] = "totals"
            yield untimed(tidier.tidied(blanked(frame, rejected)), frame.height, rejected)


def _split(
    lines: list[str], layout: Layout, is_last: bool
) -> tuple[list[str], dict[int, str], int]:
    """Every row's cells in one list, the rejected rows, and how many lines were taken.

    A row whose quotes are still open at the end is left for the next block.
    """
    cells: list[str] = []
    (delimiter, header, _), rejected, at = layout, {}, 0
    width, unusual_starts = len(header), ("", " ", header[0])
    while at < len(lines):
        line = lines[at]
        row, taken = _quoted(lines, at, layout) if '"' in line else (line.split(delimiter), 1)
        if row is None:
            if at + taken == len(lines) and not is_last and sum(map(len, lines[at:])) <= LARGEST:
                break
            at += 1
        else:
            at += taken
            if len(row) == width and row[0] not in unusual_starts and len(line) <= LARGEST:
                cells += row
                continue
            if not "".join(row).strip() or row[:width] == header:
                continue  # blank, or the header again where files were joined
        if row is None or len(line) > LARGEST or not _fits(row, width):
            fault = "malformed" if row is None else "wrong_columns"
            rejected[len(cells) // width] = "too_large" if len(line) > LARGEST else fault
            row = [""] * width
        cells += row[:width]
    return cells, rejected, at


def _quoted(lines: list[str], at: int, layout: Layout) -> tuple[list[str] | None, int]:
    """The row that starts at a line, and how many lines it takes. None if its quotes are amiss."""
    line, delimiter = lines[at], layout.delimiter
    onward = (f"{lines[later]}\n" for later in range(at, min(at + MOST_LINES, len(lines))))
    reader = csv.reader(onward, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        row = next(reader)
    except csv.Error:
        if reader.line_num > 1 or line.count('"') % 2 or len(line) > LARGEST:
            return None, reader.line_num
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)), 1  # "a" ,b
    swallowed_others = reader.line_num > 1 and not _fits(row, len(layout.header))
    return None if swallowed_others else row, reader.line_num


def _fits(row: list[str], width: int) -> bool:
    return len(row) == width or (len(row) > width and not "".join(row[width:]).strip())


def _ends_in_totals(first_column: list[str]) -> bool:
    *others, last = (cell.strip(" :").casefold() for cell in first_column)
    return last in TOTALS and bool(others) and last not in others
