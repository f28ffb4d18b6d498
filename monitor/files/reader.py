"""Tells a file's format from its content, and gives its batches their offsets and times."""

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from monitor.config.stream import StreamSettings
from monitor.core.batch import HARMLESS, Batch
from monitor.decoding.decoder import check_time_field, from_json, timed, untimed
from monitor.decoding.frames import flattened
from monitor.decoding.rejects import REASONS
from monitor.decoding.times import TimeReader
from monitor.errors import UserError
from monitor.files.delimited import read_csv
from monitor.files.source import Source, opened

Progress = Callable[[float | None], object]  # the share of the file that is read; None for a pipe

CELLS = 400_000  # in a batch from Parquet
_OBJECT = re.compile(r'(?m)^ *\{ *["}]')
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip file; save the table as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save the table as CSV",
    b"\x28\xb5\x2f\xfd": "packed with zstd; unpack it with `zstd -dc FILE | drift-monitor ... -`",
    b"\xfd7zXZ": "packed with xz; unpack it with `xz -dc FILE | drift-monitor ... -`",
    b"Obj\x01": "an Avro file; convert it to Parquet or JSON Lines",
}


def read(
    path: Path | str,
    settings: StreamSettings,
    *,
    need_time: bool = True,
    progress: Progress = lambda share: None,
) -> Iterator[Batch]:
    """A file's records in order, in bounded memory. `-` is standard input.

    With `need_time=False`, a file may lack the stream's `time` field, as training data often does.
    Cells of a CSV file are text. Raises `UserError` for a file that cannot be read as a whole.
    """
    with opened(path) as source:
        batches = _batches(source, settings, progress)
        if (first := next(batches, None)) is None:
            return
        _refuse_unreadable(first, source.name)
        field, times = settings.time, TimeReader(settings)
        if field and field in first.frame:
            _settle_times(first, field, times, path, settings)
        elif need_time:
            check_time_field(first, field, source.name)
        else:
            field = None
        count = 0
        for batch in chain([first], batches):
            yield timed(replace(batch, offset=batch.offset + count), field, times)
            count += len(batch)


def _batches(source: Source, settings: StreamSettings, progress: Progress) -> Iterator[Batch]:
    head, encoding = source.head(), settings.input.encoding
    if head.startswith(b"PAR1"):
        yield from _parquet(source, settings, progress)
        return
    for magic, advice in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise UserError(f"{source.name} is {advice}")
    start = head.decode(encoding, "replace").lstrip("\ufeff \t\r\n")
    if "\0" in start[:8]:
        raise UnicodeError
    if re.match(r'\[\s*\{\s*"|\{\s*\n\s*"', start):
        hint = "make it one object a line, with `jq -c '.[]'` for a list or `jq -c .` for objects"
        raise UserError(f"{source.name} is JSON, but not JSON Lines; {hint}")
    batches: Iterator[Batch]
    mostly_objects = 2 * len(_OBJECT.findall(start)) > start.count("\n")
    if (
        _OBJECT.match(start)
        or mostly_objects
        or re.search(r"(?i)\.(jsonl?|ndjson)(\.gz)?$", source.name)
    ):
        # A stray byte spoils one record of JSON, which is then rejected.
        blocks = (list(filter(str.strip, b)) for b in source.lines(encoding, "surrogateescape"))
        batches = (from_json(lines, settings) for lines in blocks if lines)
    else:
        batches = read_csv(source.lines(encoding, "strict"), settings, source.name)
    for batch in batches:
        progress(source.share_read())
        yield batch


def _parquet(source: Source, settings: StreamSettings, progress: Progress) -> Iterator[Batch]:
    with ExitStack() as stack:
        path = Path(source.name).expanduser()
        if source.stream is not source.raw or not path.is_file():  # Parquet is read from its end
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy.parquet")
            with path.open("wb") as copy:
                shutil.copyfileobj(source.stream, copy)
        try:
            table = pl.scan_parquet(path.resolve(), glob=False)
            total, done = table.select(pl.len()).collect().item(), 0
            rows = max(1000, CELLS // max(1, len(table.collect_schema())))
            for frame in table.collect_batches(chunk_size=rows):
                done += frame.height
                progress(done / max(1, total))
                flat, rejected = flattened(frame, settings)
                if frame.height:
                    yield untimed(flat, frame.height, rejected)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).partition("\n")[0]
            raise UserError(f"{source.name} is not a readable Parquet file: {cause}") from None


def _refuse_unreadable(first: Batch, source: str) -> None:
    reasons = Counter(why for why in first.rejected.values() if why not in HARMLESS)
    if reasons.total() == len(first):
        why = REASONS[reasons.most_common(1)[0][0]]
        raise UserError(f"{source}: no record can be read. Of a typical one: {why}")


def _settle_times(
    first: Batch, field: str, times: TimeReader, path: Path | str, settings: StreamSettings
) -> None:
    """Learn the order of day and month, and refuse a file whose times mostly cannot be read."""
    times.settle_order(first.frame[field])
    unread = times.read(first.frame[field])[1]
    if "date_order" in unread.values() and Path(path).is_file():
        with opened(path) as again:
            for batch in _batches(again, settings, lambda share: None):
                times.settle_order(batch.frame.get_column(field, default=pl.Series([])))
                if times.date_order:
                    break
        unread = times.read(first.frame[field])[1]
    unread = {row: why for row, why in unread.items() if why != "no_time"}
    if 2 * len(unread) > first.frame[field].count():
        row, why = next(iter(unread.items()))
        value = str(first.frame[field][row])[:60]
        raise UserError(f"{path}, record {row + 1}: {field} is {value!r}, and {REASONS[why]}")
