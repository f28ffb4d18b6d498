"""JSON records to columns.

Most records of a stream have the same keys and types. Those are parsed into a struct made for
them, at twice the speed of dicts. The rest are parsed one by one, to the same result.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from itertools import chain
from operator import or_
from types import NoneType
from typing import Any

import msgspec

from monitor.decoding import envelopes
from monitor.decoding.columns import NOTHING, Columns, Record
from monitor.decoding.rejects import LARGEST, MOST_FIELDS, Rejected

Text = bytes | str
Kinds = tuple[type, ...]

SAMPLE = 16  # records whose keys make the struct
WIDEST_UNORDERED = 500  # fields; a struct searches for each key that is not where it expects it
_INSISTED: dict[frozenset[type], Kinds] = {  # by the types that the sample has
    frozenset({str}): (str,),
    frozenset({float}): (int, float),
    frozenset({int, float}): (int, float),
}
_FAULTS = (msgspec.DecodeError, UnicodeError, RecursionError)
_PLAIN_KEY = re.compile(r'[^"\\\x00-\x1f]*')  # msgspec allows no other in a struct


def parse_one(text: Text) -> Record:
    """One record's object. Raises `Rejected`."""
    if len(text) > LARGEST:
        raise Rejected("too_large")
    try:
        value = msgspec.json.decode(text)
    except _FAULTS:
        value = _lenient(text)
    if type(value) is not dict:
        raise Rejected("not_an_object")
    return value


def parse_all(texts: Sequence[Text], columns: Columns, read: Callable[[int], Record]) -> None:
    """Fill `columns`. `read` gives the object of a row that is not plain JSON, or rejects it."""
    usual = _usual_kinds(texts)
    if not usual or envelopes.may_be_in(usual) or max(map(len, texts)) > LARGEST:
        columns.add_records(read)
        return
    shape, decode = _struct(tuple(usual.items()))
    rows: list[Any] = []
    others, unread, unusual = [NOTHING] * len(texts), iter(texts), []
    while True:
        try:
            rows.extend(map(decode, unread))  # keeps the rows before a fault
            break
        except _FAULTS:
            record = others[len(rows)] = dict(columns.attempt(read, len(rows)))
            unusual.append([record.pop(name, None) for name in usual])
            rows.append(shape(*unusual[-1]))
    cells = list(chain.from_iterable(map(msgspec.structs.astuple, rows)))
    columns.add_others(others, len(usual))
    for j, (name, kinds) in enumerate(usual.items()):
        known = {*kinds, *(type(row[j]) for row in unusual)} if kinds else None
        columns.add(name, cells[j :: len(usual)], known)


def _usual_kinds(texts: Sequence[Text]) -> dict[str, Kinds]:
    """The keys of a few records, each with the types that the parser is to insist on, if any."""
    seen: dict[str, set[type]] = {}
    orders = set()
    for text in texts[:: len(texts) // SAMPLE + 1]:
        with suppress(Rejected):
            orders.add(tuple(record := parse_one(text)))
            for name, value in record.items():
                seen.setdefault(name, set()).add(type(value))
    if len(seen) > (MOST_FIELDS if len(orders) == 1 else WIDEST_UNORDERED):
        return {}
    return {
        name: _INSISTED.get(frozenset(kinds - {NoneType}), ())
        for name, kinds in seen.items()
        if _PLAIN_KEY.fullmatch(name)
    }


@lru_cache(maxsize=64)
def _struct(usual: tuple[tuple[str, Kinds], ...]) -> tuple[type, Callable[[Text], Any]]:
    rename = {f"f{j}": name for j, (name, _) in enumerate(usual)}
    fields: list[Any] = [
        (field, reduce(or_, kinds, NoneType) if kinds else Any, None)
        for field, (_, kinds) in zip(rename, usual, strict=True)
    ]
    shape = msgspec.defstruct("Row", fields, rename=rename, forbid_unknown_fields=True, gc=False)
    return shape, msgspec.json.Decoder(shape).decode


def _lenient(text: Text) -> Any:
    """What producers write though JSON forbids it: NaN, a byte-order mark, half an emoji."""
    try:
        whole = (text if isinstance(text, bytes) else text.encode()).decode("utf-8-sig")
        value = json.loads(whole)
        if "\\ud" in whole.lower():
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except UnicodeError:
        raise Rejected("encoding") from None
    except ValueError:
        raise Rejected("malformed") from None
    except RecursionError:
        raise Rejected("too_deep") from None
    return value
