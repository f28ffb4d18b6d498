"""Laws that hold for any records."""

import json
import random
from itertools import pairwise

import numpy as np
import polars as pl
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis
from hypothesis import strategies as st

from monitor.core.casts import as_numbers, as_text
from monitor.decoding import REASONS
from tests.decoding.helpers import NOW, decode, rows

quick = hypothesis(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
keys = st.sampled_from(
    ["a", "b", "a.b", "at", "op", "source", "schema", "payload", "", "*", "^a$", 'q"']
)
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text(max_size=5),
    st.sampled_from([NOW, int(NOW) * 10**9, "2026-03-02T10:05:00Z", "1.5", "c"]),
)
values = st.recursive(scalars, lambda inner: st.dictionaries(keys, inner, max_size=3), max_leaves=6)
anything = st.one_of(st.dictionaries(keys, values, max_size=4), st.binary(max_size=12), st.none())


def meaning(batch):
    """What the engine makes of each row: every value as a number and as a category."""
    found = [{"time": round(t, 3) if t == t else None} for t in batch.time]
    for column in batch.frame:
        for row, (number, text) in enumerate(
            zip(as_numbers(column).to_numpy(), as_text(column), strict=True)
        ):
            if text is not None:
                found[row][f".{column.name}"] = (None if np.isnan(number) else number, text)
    return [batch.rejected.get(row, each) for row, each in enumerate(found)]


@quick
@given(st.lists(anything, max_size=40), st.sets(st.integers(0, 40)), st.sampled_from([None, "at"]))
def test_results_do_not_depend_on_where_batches_are_cut(records, cuts, time):
    edges = sorted({0, 40, *cuts})
    parts = [meaning(decode(records[a:b], time=time)) for a, b in pairwise(edges)]
    assert [row for part in parts for row in part] == meaning(decode(records, time=time))


@quick
@given(st.lists(st.one_of(st.none(), st.lists(st.floats(-1e9, 1e9), max_size=5)), min_size=1))
def test_vectors_come_back_as_they_were_sent(vectors):
    frame = decode([{"v": vector, "n": 1} for vector in vectors]).frame
    assert frame.get_column("v", default=pl.Series([None] * len(vectors))).to_list() == vectors


@quick
@given(st.lists(st.text("0123456789-/.:+ TZaMarp٣", max_size=28), min_size=1, max_size=20))
def test_any_text_is_a_time_or_a_reject(texts):
    batch = decode([{"at": text} for text in texts], time="at", timezone="America/Sao_Paulo")
    assert set(batch.rejected) == set(np.flatnonzero(~np.isfinite(batch.time)))


def test_damaged_records_cost_no_good_one():
    good = {"at": "2026-03-02T10:05:00Z", "n": 7, "card": {"bank": "é"}, "v": [1, 2.5]}
    connect = {
        "schema": {"type": "struct", "fields": [{"field": "n", "name": "x"}]},
        "payload": good,
    }
    debezium = {"op": "c", "source": {}, "after": good | {"d": {"scale": 2, "value": "AQ=="}}}
    seeds = [json.dumps(seed).encode() for seed in (good, good, good, connect, debezium)]
    pieces = [*(bytes([c]) for c in b'{}[]",:\\\n\0\xff-e9'), b"null", b"NaN", rb"\ud800", b"1e999"]
    chance, reasons = random.Random(1), set()
    for _ in range(40):
        polled = []
        for _ in range(100):
            damaged = bytearray(chance.choice(seeds))
            for _ in range(chance.randint(1, 3)):
                at = chance.randrange(len(damaged))
                damaged[at : at + chance.randint(0, 4)] = chance.choice(pieces)
            polled += [bytes(damaged), good]
        batch = decode(polled, time="at")
        assert all((int(row["n"]), row["card.bank"]) == (7, "é") for row in rows(batch)[1::2])
        reasons |= set(batch.rejected.values())
    assert {"malformed", "encoding", "bad_time"} <= reasons <= set(REASONS)
