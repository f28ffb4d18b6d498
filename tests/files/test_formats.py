import contextlib
import gzip
import io
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from monitor import files
from monitor.config.load import stream_settings
from monitor.errors import UserError
from monitor.files import source
from tests.files.helpers import read

NOW = 1_772_445_900.0
LINES = b'{"x": 1.5, "s": "a"}\n{"x": 2, "s": "b"}\n'
MEANT = [{"x": 1.5, "s": "a"}, {"x": 2, "s": "b"}]


def parquet(frame):
    buffer = io.BytesIO()
    (frame.write_parquet if isinstance(frame, pl.DataFrame) else frame.to_parquet)(buffer)
    return buffer.getvalue()


FORMATS = {"csv": b"x,s\n1.5,a\n2,b\n", "jsonl": LINES, "parquet": parquet(pl.DataFrame(MEANT))}


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_format_is_known_by_content(tmp_path, kind, pack):
    assert read(tmp_path, pack(FORMATS[kind]), name="data [1].txt") == MEANT


def test_json_lines_as_windows_saves_them(tmp_path):
    assert read(tmp_path, b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n \r\n")) == MEANT


def test_bad_lines_cost_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK", 1 << 16)
    huge = b'{"s": "' + b"x" * (5 << 20) + b'"}\n'
    content = b"starting up\n" + LINES + b'{"s": "\xff"}\n' + huge + LINES + b'{"x": 3'
    found = read(tmp_path, content, name="app.log")
    assert found == ["malformed", *MEANT, "encoding", "too_large", *MEANT, "malformed"]


def test_parquet_types(tmp_path):
    frame = pl.DataFrame(
        {
            "at": [datetime.fromtimestamp(NOW, UTC), None],
            "price": [Decimal("33.10")] * 2,
            "shop": [{"city": "Oslo", "place": {"floor": 2}}] * 2,
            "kind": pl.Series(["card"] * 2, dtype=pl.Categorical),
            "v": pl.Series([[1, 2]] * 2, dtype=pl.Array(pl.Float32, 2)),
            "tags": [["new", "gift"]] * 2,
            "photos": [[b"\xff"]] * 2,
        }
    )
    expected = {
        "price": 33.1,
        "shop.city": "Oslo",
        "shop.place.floor": 2,
        "kind": "card",
        "v": [1, 2],
        "tags": '["new","gift"]',
        "photos": '["/w=="]',
    }
    assert read(tmp_path, parquet(frame), time="at") == [expected | {"time": NOW}, "no_time"]


def test_parquet_dates_and_a_pandas_index(tmp_path):
    frame = pd.DataFrame({"day": [date(1970, 1, 2)] * 3, "x": 1}, index=[7, 3, 5])
    assert read(tmp_path, parquet(frame), time="day") == [{"x": 1, "time": 86400}] * 3


def test_a_vector_past_the_limit_in_parquet(tmp_path):
    frame = pl.DataFrame({"v": [[0.0] * 4097, [1.0]]})
    assert read(tmp_path, parquet(frame)) == ["vector_too_long", {"v": [1]}]


@pytest.mark.parametrize(
    "content", [b"", b"\n\n", b"a,b\n", parquet(pl.DataFrame({"a": []}))], ids=len
)
def test_a_file_without_records(tmp_path, content):
    assert read(tmp_path, content) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(LINES * 99)[:-20], "cut short"),
        (FORMATS["parquet"][:-20], "not a readable Parquet file"),
        (b"PK\x03\x04...", "save the table as CSV"),
        (b'{"a": 1\n{"a": 2\n', "no record can be read"),
    ],
    ids=["gzip", "parquet", "workbook", "all bad"],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_a_missing_file_and_a_folder(tmp_path):
    for path, message in ((tmp_path / "none.csv", "No such file"), (tmp_path, "Is a directory")):
        with pytest.raises(UserError, match=message):
            next(files.read(path, stream_settings({"domain": "fraud"})))


def test_a_time_field_that_is_absent_or_needs_a_unit(tmp_path):
    with pytest.raises(UserError, match="no time field 'timestmp'; did you mean 'timestamp'"):
        read(tmp_path, "timestamp,x\n5,1\n", time="timestmp")
    with pytest.raises(UserError, match="time_unit"):
        read(tmp_path, "timestamp,x\n5,1\n", time="timestamp")
    settings = stream_settings({"domain": "fraud", "time": "at"})
    assert next(files.read(tmp_path / "data.csv", settings, need_time=False)).rejected == {}


def test_a_long_file_is_read_a_little_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK", 1 << 14)
    path, shares = tmp_path / "data.jsonl", []
    path.write_bytes(LINES * 20_000)
    batches = files.read(path, stream_settings({"domain": "fraud"}), progress=shares.append)
    assert len(next(batches)) < 1000
    assert shares[-1] < 0.1
    assert sum(map(len, batches)) > 39_000
    assert shares[-1] == 1


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_a_damaged_file_is_read_or_refused_in_plain_words(tmp_path, kind):
    chance, found = random.Random(1), []
    pieces = [bytes([c]) for c in b'",;\t\n\r\0 *#{}[].1-\xff']
    for _ in range(150):
        damaged = bytearray(FORMATS[kind] * 2)
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(damaged))
            damaged[at : at + chance.randint(0, 3)] = chance.choice(pieces)
        with contextlib.suppress(UserError):
            found += read(tmp_path, bytes(damaged))
    assert MEANT[1] in found
    assert "malformed" in found
