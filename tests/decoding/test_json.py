import math

import polars as pl
import pytest

from monitor.decoding import REASONS, Decoder, dead_letters
from tests.decoding.helpers import NOW, decode, records, rows, settings

GOOD = {"amount": 1.5, "country": "DE"}


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


def test_fields_become_typed_columns_with_dotted_names():
    record = {"n": 1, "x": 1.5, "ok": True, "s": "é", "card": {"bank": {"id": 7}}, "v": [1, 2.5]}
    batch = decode([record])
    assert dict(batch.frame.schema) == {
        "n": pl.Int64,
        "x": pl.Float64,
        "ok": pl.Boolean,
        "s": pl.String,
        "card.bank.id": pl.Int64,
        "v": pl.List(pl.Float64),
    }
    assert batch.frame.row(0) == (1, 1.5, True, "é", 7, [1, 2.5])
    assert (batch.partition[0], batch.offset[0], batch.time[0]) == (3, 100, NOW)


BAD = {
    "tombstone": None,
    "malformed": b'{"amount": 1.5,',
    "not_an_object": b"[1, 2]",
    "encoding": b'{"country": "\xe9"}',
    "too_large": b'{"country": "' + b"x" * (4 << 20) + b'"}',
    "too_deep": nested(33),
    "too_many_fields": {f"f{i}": {"a": 1, "b": 2} for i in range(1700)},
    "name_too_long": {"n" * 501: 1},
    "vector_too_long": {"v": [0.5] * 4097},
    "no_registry": b"\0\0\0\0\1\2\3",
}


@pytest.mark.parametrize("reason", BAD)
@pytest.mark.parametrize("before", [0, 1, 40])
def test_a_bad_record_costs_no_other(reason, before):
    batch = decode([GOOD] * before + [BAD[reason], GOOD])
    assert rows(batch) == [GOOD] * before + [reason, GOOD]
    assert reason in REASONS


@pytest.mark.parametrize("text", [nested(5000), b'{"a":' + b"[" * 5000 + b"]" * 5000 + b"}"])
def test_nesting_beyond_the_parsers_own_limit(text):
    assert rows(decode([text, GOOD])) == ["too_deep", GOOD]


def test_records_at_the_limits_are_read():
    wide = {f"f{i}": i for i in range(5000)}
    for record in (nested(32), wide, {"n" * 500: 1}, {"v": [0.5] * 4096}):
        assert decode([record]).rejected == {}


def test_two_records_in_one_value_are_not_split():
    assert rows(decode([b'{"a":1}\n{"a":2}', b'{\n"a": 3\n}'])) == ["malformed", {"a": 3}]


def test_what_producers_write_though_json_forbids_it():
    values = [b'{"x": NaN}', b'{"x": -Infinity}', b'{"x": 1e999}', b'\xef\xbb\xbf{"x": 2}']
    x = decode(values).frame["x"].to_list()
    assert math.isnan(x[0])
    assert x[1:] == [-math.inf, math.inf, 2]
    assert rows(decode([rb'{"s": "cut \ud83d", "x": 1}'])) == [{"s": "cut ?", "x": 1}]


def test_a_column_of_mixed_types_is_text():
    values = [1, 3.0, 1.5, "n/a", True, [1, 2], None, 10**30]
    column = decode([{"x": value} for value in values]).frame["x"]
    assert column.to_list() == ["1", "3", "1.5", "n/a", "true", "[1,2]", None, str(10**30)]


def test_a_long_identifier_keeps_its_digits_beside_a_float():
    assert decode([{"id": 2**60 + 1}, {"id": 0.5}]).frame["id"][0] == str(2**60 + 1)


def test_vectors_may_be_absent_empty_or_of_any_length():
    vectors = [[1, 2], None, [], [3.5, None, 1]]
    assert decode([{"v": v} for v in vectors]).frame["v"].to_list() == vectors


def test_a_long_poll_keeps_every_record_in_its_place():
    values = [{"id": 2**60 + row} for row in range(9000)]
    values[5000], values[8999] = b"{oops", {"id": 0.5}
    found = rows(decode(values))
    assert (found[5000], found[8999]) == ("malformed", {"id": "0.5"})
    assert found[4090:4100] == [{"id": str(2**60 + row)} for row in range(4090, 4100)]


def test_a_rare_field_is_kept():
    values = [GOOD] * 1000 + [GOOD | {"new": 1, 'odd "key"': 2}] + [GOOD] * 1000
    assert rows(decode(values)) == values


def test_a_dotted_key_and_a_nested_one_are_the_same_field():
    assert rows(decode([{"a.b": 1}, {"a": {"b": 2}}, {"a": 3}])) == [
        {"a.b": 1},
        {"a.b": 2},
        {"a": 3},
    ]


def test_a_map_with_ever_new_keys_stays_bounded(caplog):
    batch = decode([GOOD | {"by_user": {f"u{i}": 1, "all": 2}} for i in range(3000)])
    assert rows(batch) == [GOOD | {"by_user.all": 2}] * 3000
    assert "by_user" in caplog.text


def test_so_does_one_in_a_small_batch():
    values = [GOOD | {f"u{i}_{j}": 1 for j in range(3000)} for i in range(5)]
    assert rows(decode(values)) == [GOOD] * 5


def test_an_ignored_object_or_list_is_not_held_to_the_limits():
    record = GOOD | {"blob": {"n" * 600: 1}, "v": [1] * 5000, "meta": {"at": NOW}}
    batch = decode([record], ignore="blob,v,meta", time="meta.at")
    assert rows(batch) == [GOOD | {"meta.at": NOW}]


def test_a_topic_in_another_encoding():
    values = ['{"city": "Köln"}'.encode("cp1252"), b'{"city": "\x81"}']
    assert rows(decode(values, input={"encoding": "cp1252"})) == [{"city": "Köln"}, "encoding"]


def test_an_empty_poll():
    assert len(decode([], time="at")) == 0


def test_dead_letters_are_unchanged_and_say_why():
    stream = settings(input={"dead_letter_topic": "rejects"})
    polled = records([GOOD, b"{oops", None], headers=[(), [("trace", b"7")], ()])
    batch = Decoder(stream).decode(polled)
    (letter,) = dead_letters(stream, polled, batch)
    assert (letter.topic, letter.value, letter.key) == ("rejects", b"{oops", b"key")
    assert dict(letter.headers) == {
        "trace": b"7",
        "drift-monitor-reason": b"malformed",
        "drift-monitor-detail": REASONS["malformed"].encode(),
        "drift-monitor-topic": b"payments",
        "drift-monitor-partition": b"3",
        "drift-monitor-offset": b"101",
    }
    assert dead_letters(settings(), polled, batch) == []


def test_a_dead_letter_never_holds_a_sensitive_value():
    stream = settings(input={"dead_letter_topic": "rejects"}, fields={"pin": {"sensitive": True}})
    polled = records([b'{"pin": 4711,'])
    (letter,) = dead_letters(stream, polled, Decoder(stream).decode(polled))
    assert "4711" not in repr(letter)
    assert dict(letter.headers)["drift-monitor-offset"] == b"100"
