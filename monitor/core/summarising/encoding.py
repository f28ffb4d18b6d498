"""From a batch's loose columns to the arrays of `Rows`."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from monitor.config.stream import FieldSettings, StreamSettings
from monitor.core.arrays import Floats, Ints, Keys, Words, kernel
from monitor.core.batch import Batch
from monitor.core.casts import as_lists, as_numbers, as_text
from monitor.core.rows import IMPOSSIBLE, MISSING, OUT_OF_RANGE, WRONG_TYPE, Rows
from monitor.core.schema import Schema

LARGEST = 1e100  # beyond this a value is no measurement, and its square would overflow
LONGEST_WORD = 120  # characters of a category that are kept for explanations
LONGEST_TEXT = 2000  # characters of a text that are watched
LARGEST_COMPONENT = 1e15  # of a vector, whose squares are summed in single precision
FIRST_MONDAY = 4 * 86400  # the epoch began on a Thursday
SLOTS = 1 << 14  # in the table that finds a batch's distinct values
HIDDEN = "(hidden)"


def encode(batch: Batch, schema: Schema, timezone: str) -> Rows:
    """The batch's rows, not yet smoothed or scored."""
    n, columns = len(batch), {column.name: column for column in batch.frame.get_columns()}
    numbers, faults = _numbers(columns, schema, n)
    keys, words = _categories(columns, schema, n)
    time = local_time(batch.time, timezone)
    smooth, novel = np.empty((n, 0)), np.zeros(n, bool)
    place, runs = (batch.partition, batch.offset), np.zeros(numbers.shape, np.int32)
    texts, vectors = _texts(columns, schema, n), _vectors(columns, schema, n)
    return Rows(numbers, keys, words, smooth, time, *place, novel, faults, runs, texts, vectors)


def veiled(batch: Batch, settings: StreamSettings) -> Batch:
    """With the text of sensitive fields replaced by its hash, before anything can keep it."""
    columns, kept = [], (settings.prediction, settings.label, settings.model_version)
    for name in batch.frame.columns if settings.fields else ():
        if settings.is_sensitive(name) and name not in kept:
            field = settings.fields.get(name, FieldSettings())
            text = as_text(batch.frame[name])
            if field.type == "text":
                columns.append(text.str.replace_all(r"\S", "x"))
            elif field.type == "category" or batch.frame[name].dtype == pl.String:
                plain = text.is_null() | text.str.contains(r"^(#\d+$|\[)")
                if field.type != "category":
                    plain |= text.str.strip_chars().cast(pl.Float64, strict=False).is_not_null()
                columns.append(text.zip_with(plain, "#" + pl.Series(hashed(text)).cast(pl.String)))
    return replace(batch, frame=batch.frame.with_columns(columns)) if columns else batch


def _numbers(columns: dict[str, pl.Series], schema: Schema, n: int) -> tuple[Floats, Ints]:
    numbers = np.empty((len(schema.numbers), n))
    faults: Ints = np.full(numbers.shape, MISSING, np.int8)
    for j, field in enumerate(schema.numbers):
        if (column := columns.get(field.name)) is not None:
            values = as_numbers(column)
            numbers[j], faults[j] = values.to_numpy(), 0
            if values.null_count():
                unread = values.is_null().to_numpy() * WRONG_TYPE
                faults[j] = np.where(column.is_null().to_numpy(), MISSING, unread)
    low, high = np.array([(f.low, f.high) for f in schema.numbers]).reshape(-1, 2).T.copy()
    return _checked(numbers, faults, low, high)


def _categories(columns: dict[str, pl.Series], schema: Schema, n: int) -> tuple[Keys, Words]:
    text = pl.Series(dtype=pl.String)  # all of them end to end, since each call has a price
    for field in schema.categories:
        column = columns.get(field.name)
        text.append(pl.Series(dtype=pl.String).clear(n) if column is None else as_text(column))
    values, which = _distinct(text)
    which = which.reshape(len(schema.categories), n).T.copy()
    words = np.array([value and value[:LONGEST_WORD] for value in values], object).take(which)
    words[:, [field.sensitive for field in schema.categories]] = HIDDEN
    return _keys(values).take(which), words


def _texts(columns: dict[str, pl.Series], schema: Schema, n: int) -> Words:
    texts = np.full((n, len(schema.texts)), None, object)
    for j, field in enumerate(schema.texts):
        if (column := columns.get(field.name)) is not None:
            texts[:, j] = as_text(column).str.head(LONGEST_TEXT).to_numpy()
    return texts


def _vectors(columns: dict[str, pl.Series], schema: Schema, n: int) -> Floats:
    """A vector of another length, or with a gap in it, is missing."""
    blocks = [np.full((n, field.width), np.nan, np.float32) for field in schema.vectors]
    for field, block in zip(schema.vectors, blocks, strict=True):
        if (column := columns.get(field.name)) is not None:
            lists = as_lists(column)
            whole = (lists.list.len() == field.width).fill_null(False)
            block[whole.to_numpy()] = lists.filter(whole).list.to_array(field.width).to_numpy()
            block[~(np.abs(block) < LARGEST_COMPONENT).all(axis=1)] = np.nan
    return np.hstack([np.empty((n, 0), np.float32), *blocks])


def hashed(text: pl.Series) -> Keys:
    values, which = _distinct(text)
    return _keys(values).take(which)


def _distinct(text: pl.Series) -> tuple[list[str | None], Ints]:
    """A column's values, and which of them each row has. Only these become Python objects."""
    first, which = _firsts(text.hash().to_numpy(writable=True))
    return text.gather(first).to_list(), which


def _keys(values: list[str | None]) -> Keys:
    """FNV-1a, since keys are saved and polars' own hash may change between its versions."""
    encoded = [value.encode() if value else b"" for value in values]
    lengths = np.fromiter(map(len, encoded), np.int64, len(values))
    keys = _fnv(np.frombuffer(b"".join(encoded) + b"\0", np.uint8), lengths)
    keys[np.equal(np.array(values, object), np.array(None))] = 0
    return keys


def local_time(time: Floats, timezone: str) -> Floats:
    """Epoch seconds as the zone's clock shows them, counted from a Monday."""
    if timezone != "UTC":
        moments = pl.Series(time * 1000).cast(pl.Int64, strict=False).cast(pl.Datetime("ms", "UTC"))
        clock = moments.dt.convert_time_zone(timezone).dt.replace_time_zone(None)
        time = clock.dt.epoch("ms").to_numpy() / 1000
    return time - FIRST_MONDAY


@kernel
def _checked(columns: Floats, faults: Ints, low: Floats, high: Floats) -> tuple[Floats, Ints]:
    """Turn columns into lines, setting aside the values that cannot be true."""
    p, n = columns.shape
    numbers, why = np.empty((n, p)), np.empty((n, p), faults.dtype)
    least, most = np.maximum(low, -LARGEST), np.minimum(high, LARGEST)
    for start in range(0, n, 128):  # whose lines stay in the cache
        lines, reasons = numbers[start : start + 128], why[start : start + 128]
        for j in range(p):
            values, given = columns[j, start:], faults[j, start:]
            for i in range(len(lines)):
                value, fault = values[i], given[i]
                if not fault and not least[j] <= value <= most[j]:
                    fault = OUT_OF_RANGE if abs(value) <= LARGEST else IMPOSSIBLE
                lines[i, j], reasons[i, j] = np.nan if fault else value, fault
    return numbers, why


@kernel
def _fnv(data: Ints, lengths: Ints) -> Keys:
    keys, at = np.empty(len(lengths), np.uint64), 0
    for i, length in enumerate(lengths):
        key = np.uint64(0xCBF29CE484222325)
        for byte in data[at : at + length]:
            key = (key ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        keys[i], at = key, at + length
    return keys


@kernel
def _firsts(hashes: Keys) -> tuple[Ints, Ints]:
    """Where each hash is first seen, and which of those each one is. Now and then one is listed
    twice, since the table keeps one to a slot."""
    table, count = np.full(SLOTS, -1), 0
    first, which = np.empty(len(hashes), np.int64), np.empty(len(hashes), np.int64)
    for i, own in enumerate(hashes):
        slot = own % np.uint64(SLOTS)
        if table[slot] < 0 or hashes[first[table[slot]]] != own:
            table[slot], first[count], count = count, i, count + 1
        which[i] = table[slot]
    return first[:count], which
