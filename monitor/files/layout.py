"""Finds a CSV file's delimiter and header in its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from monitor.decoding.rejects import LONGEST_NAME, MOST_FIELDS
from monitor.errors import UserError

DELIMITERS = "\t;|,"  # the comma comes last, since it may be a decimal mark
LOOK_AHEAD = 200  # lines
MOST_TITLES = 30  # lines above the header
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")


class Layout(NamedTuple):
    delimiter: str
    header: list[str]  # as written, less empty cells at its end
    start: int  # the first line after the header


def find_layout(lines: Sequence[str], source: str) -> Layout:
    best, best_fit = None, 0.0
    for delimiter in DELIMITERS:
        layout, fit = _candidate(lines[:LOOK_AHEAD], delimiter)
        if fit > 1.5 * best_fit:
            best, best_fit = layout, fit
    if best is None or best_fit < 0.3:
        start = next(at for at, line in enumerate(lines) if line.strip())
        if not any(delimiter in lines[start] for delimiter in DELIMITERS):
            best = Layout("\t", [lines[start].strip().strip('"')], start + 1)  # a single column
    if best is None:
        raise UserError(f"{source} has no header that fits its rows; name each column in line 1")
    _check(best, source)
    return best


def column_names(header: Sequence[str], wanted: Iterable[str], source: str) -> list[str]:
    """Tidy names. One that the settings spell in another letter case takes their spelling."""
    names = [" ".join(cell.split()) or f"column {at + 1}" for at, cell in enumerate(header)]
    spellings = {_loose(name): name for name in wanted if name not in names}
    names = [spellings.pop(_loose(name), name) for name in names]
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f"{source} has {count} columns named {name!r}; rename all but one")
    return names


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name.casefold())


def _candidate(lines: Sequence[str], delimiter: str) -> tuple[Layout | None, float]:
    """The layout with this delimiter, and the share of the rows that have its width."""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    rows: list[tuple[list[str], int]] = []
    with suppress(csv.Error):
        rows.extend((row, reader.line_num) for row in reader if "".join(row).strip())
    widths = Counter(len(row) for row, _ in rows if len(row) > 1)
    if not widths:
        return None, 0
    width = widths.most_common(1)[0][0]
    filled = [sum(bool(cell.strip()) for cell in row) for row, _ in rows]
    # A title is narrower than the table, or padded to its width with empty cells.
    least = max(min(2, max(filled)), 0.6 * sorted(filled)[len(filled) * 3 // 4])
    for at, (row, end) in enumerate(rows[:MOST_TITLES]):
        unnamed_index = len(row) == width == 2 and not row[0] and at == 0
        if (filled[at] >= least or unnamed_index) and len(row) >= width - 1 and len(row) > 1:
            if row[0].lstrip().startswith("#") and _is_header_next(rows[at + 1 :]):
                continue
            while not row[-1].strip():
                row.pop()
            return Layout(delimiter, row, end), widths[width] / len(rows)
    return None, 0


def _is_header_next(rows: Sequence[tuple[list[str], int]]) -> bool:
    return bool(rows) and not any(_NUMBER.fullmatch(cell.strip()) for cell in rows[0][0])


def _check(layout: Layout, source: str) -> None:
    header = layout.header
    if len(header) > MOST_FIELDS:
        raise UserError(f"{source} has {len(header):,} columns; the limit is {MOST_FIELDS:,}")
    if max(map(len, header)) > LONGEST_NAME:
        raise UserError(f"{source} has a column name of more than {LONGEST_NAME} characters")
    numbers = [cell for cell in header if _NUMBER.fullmatch(cell.strip())]
    counted = numbers[1:] and all(cell.isdecimal() for cell in numbers)  # 0, 1, 2 or years
    counted = counted and [int(n) - int(numbers[0]) for n in numbers] == list(range(len(numbers)))
    if 2 * len(numbers) >= len(header) and not counted:
        hint = "add a line that names the columns"
        raise UserError(f"{source} has no header: line {layout.start} holds numbers; {hint}")
