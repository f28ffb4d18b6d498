"""JSON records to columns.

Most records of a stream have the same keys. Those are parsed into a struct made for them, at
twice the speed of dicts. The rest are parsed one by one, to the same result.
"""

import json
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec

from monitor.decoding import envelopes
from monitor.decoding.columns import NOTHING, Columns, Record
from monitor.decoding.rejects import LARGEST, Rejected

Text = bytes | str

SAMPLE = 16  # records whose keys make the struct
WIDEST_STRUCT = 500  # fields; a struct looks its keys up one after another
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
    names = _usual_names(texts)
    if not names or envelopes.may_be_in(names) or max(map(len, texts)) > LARGEST:
        columns.add_records(read)
        return
    shape, decode = _struct(names)
    rows: list[Any] = []
    others, unread = [NOTHING] * len(texts), iter(texts)
    while True:
        try:
            rows.extend(map(decode, unread))  # keeps the rows before a fault
            break
        except _FAULTS:
            record = others[len(rows)] = dict(columns.attempt(read, len(rows)))
            rows.append(shape(*[record.pop(name, None) for name in names]))
    cells = list(chain.from_iterable(map(msgspec.structs.astuple, rows)))
    columns.add_split({name: cells[j :: len(names)] for j, name in enumerate(names)}, others)


def _usual_names(texts: Sequence[Text]) -> tuple[str, ...]:
    names: dict[str, Any] = {}
    for text in texts[:: len(texts) // SAMPLE + 1]:
        try:
            names |= parse_one(text)
        except Rejected:
            continue
    return tuple(filter(_PLAIN_KEY.fullmatch, names)) if len(names) <= WIDEST_STRUCT else ()


@lru_cache(maxsize=64)
def _struct(names: tuple[str, ...]) -> tuple[type, Callable[[Text], Any]]:
    rename = {f"f{j}": name for j, name in enumerate(names)}
    fields: list[Any] = [(field, Any, None) for field in rename]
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
