"""Finds a CSV file's delimiter and header in its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from monitor.decoding.rejects import LONGEST_NAME, MOST_FIELDS
from monitor.decoding.series import safe_name
from monitor.errors import UserError

DELIMITERS = "\t;|,"  # the comma comes last, since it may be a decimal mark
LOOK_AHEAD = 200  # lines
MOST_TITLES = 30  # lines above the header
LEAST_FIT = 0.3  # with fewer rows than this of one width, the delimiter may be mere punctuation
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?|\d{4}-\d\d-\d\d[\d.:TZ +-]*")  # or a date


class Layout(NamedTuple):
    delimiter: str
    header: list[str]  # as written, less empty cells at its end
    start: int  # the first line after the header


class Candidate(NamedTuple):
    layout: Layout
    fitting: set[int]  # the last line of each row that has the usual width
    fit: float  # their share of the rows


def find_layout(lines: Sequence[str], source: str) -> Layout:
    top = lines[:LOOK_AHEAD]
    best = _best(list(filter(None, (_candidate(top, delimiter) for delimiter in DELIMITERS))))
    layout = best.layout if best else None
    if best is None or best.fit < LEAST_FIT or _is_data(best.layout.header):
        layout = _single_column(top) or layout
    if layout is None:
        raise UserError(f"{source} has no header that fits its rows; name each column in line 1")
    _check(layout, source)
    return layout


def column_names(header: Sequence[str], wanted: Iterable[str], source: str) -> list[str]:
    """Tidy names. One that the settings spell in another letter case takes their spelling."""
    names = [" ".join(cell.split()) or f"column {at + 1}" for at, cell in enumerate(header)]
    spellings = {_loose(name): name for name in wanted if name not in names}
    names = [safe_name(spellings.pop(_loose(name), name)) for name in names]
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f"{source} has {count} columns named {name!r}; rename all but one")
    return names


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name.casefold())


def _best(candidates: list[Candidate]) -> Candidate | None:
    """Of those that fit about equally well, the first header to which the others' are mere rows.

    So `id,tags` above `1,a;b` is a header, and `Sales, March` above `day;amount` is a title.
    """
    least = max((each.fit for each in candidates), default=0) / 1.5
    good = sorted((c for c in candidates if c.fit >= least), key=lambda c: c.layout.start)
    for at, each in enumerate(good):
        if all(other.layout.start in each.fitting for other in good[at + 1 :]):
            return each
    return None


def _single_column(lines: Sequence[str]) -> Layout | None:
    """The name is the first line or, above numbers, the one after a title and a blank line."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    numbers = [place for place, at in enumerate(filled) if _NUMBER.fullmatch(lines[at].strip())]
    at = filled[0] if filled else 0
    if numbers and numbers[0] > 1 and not lines[filled[numbers[0] - 1] - 1].strip():
        at = filled[numbers[0] - 1]
    if not filled or any(delimiter in lines[at] for delimiter in DELIMITERS):
        return None
    return Layout("\t", [lines[at].strip().strip('"')], at + 1)


def _candidate(lines: Sequence[str], delimiter: str) -> Candidate | None:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    rows: list[tuple[list[str], int]] = []
    with suppress(csv.Error):
        rows.extend((row, reader.line_num) for row in reader if "".join(row).strip())
    widths = Counter(len(row) for row, _ in rows if len(row) > 1)
    if not widths:
        return None
    width = max(widths, key=lambda each: (widths[each], each))
    at = _header_row([row for row, _ in rows], width)
    if at is None:
        return None
    header, end = rows[at]
    while not header[-1].strip():
        header.pop()
    fitting = {end for row, end in rows if len(row) == width} | {end}
    return Candidate(Layout(delimiter, header, end), fitting, widths[width] / len(rows))


def _header_row(rows: Sequence[list[str]], width: int) -> int | None:
    """The first row that is no title. A title is narrow, or padded with empty cells."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    least = max(min(2, max(filled)), 0.6 * sorted(filled)[len(filled) * 3 // 4])
    for at, row in enumerate(rows[:MOST_TITLES]):
        if at == 0 and len(row) == width and not row[0] and filled[0] == width - 1:
            return at  # pandas leaves its index unnamed
        if filled[at] >= least and len(row) >= max(2, width - 1):
            below = (later for later in range(at + 1, len(rows)) if filled[later] >= least)
            after = next(below, at)
            is_comment = row[0].startswith("#") and after > at
            is_wordy = not any(_NUMBER.fullmatch(cell.strip()) for cell in rows[after])
            if not (is_wordy and (is_comment or filled[after] > filled[at])):
                return at
    return None


def _is_data(row: Sequence[str]) -> bool:
    """Whether it is mostly numbers, other than a run like pandas' names 0, 1, 2."""
    numbers = [cell.strip() for cell in row if _NUMBER.fullmatch(cell.strip())]
    whole = [int(number) for number in numbers if number.isdecimal() and len(number) < 10]
    is_run = len(numbers) > 1 and whole and whole == [*range(whole[0], whole[0] + len(numbers))]
    return 2 * len(numbers) >= len(row) and not is_run


def _check(layout: Layout, source: str) -> None:
    header = layout.header
    if len(header) > MOST_FIELDS:
        raise UserError(f"{source} has {len(header):,} columns; the limit is {MOST_FIELDS:,}")
    if max(map(len, header)) > LONGEST_NAME:
        raise UserError(f"{source} has a column name of more than {LONGEST_NAME} characters")
    if _is_data(header):
        hint = "add a line that names the columns"
        raise UserError(f"{source} has no header: line {layout.start} holds numbers; {hint}")
