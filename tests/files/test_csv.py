import csv
import io
import random

import pytest

from monitor.errors import UserError
from monitor.files import source
from tests.files.helpers import read

NOW = 1_772_445_900.0  # 2026-03-02T10:05:00Z
CLEAN = "at,amount,city\n2026-03-02T10:05:00Z,1234.5,Köln\n2026-03-13T10:05:00Z,-0.25,\n"
MEANT = [
    {"time": NOW, "amount": 1234.5, "city": "Köln"},
    {"time": NOW + 11 * 86400, "amount": -0.25},
]


def dated(first, second):
    return CLEAN.replace("2026-03-02T10:05:00Z", first).replace("2026-03-13T10:05:00Z", second)


SEMICOLONS = CLEAN.replace(",", ";")
SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("-0.25", '"-0,25"'),
    "thousands": CLEAN.replace("1234.5", '"1,234.50"'),
    "thousands with points": SEMICOLONS.replace("1234.5", "1.234,5").replace("0.25", "0,25"),
    "thousands with spaces": SEMICOLONS.replace("1234.5", "1\xa0234,5").replace("0.25", "0,25"),
    "money": CLEAN.replace("1234.5", "$1234.50").replace("-0.25", "($0.25)"),
    "percent": CLEAN.replace("1234.5", "123450%").replace("-0.25", "\u221225 %"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Payments, March\nExported today\n\n" + CLEAN,
    "padded title": "Payments,,\n,,\n" + CLEAN,
    "comment": "# payments, all cities, in euros\n" + CLEAN,
    "excel's sep line": "sep=;\n" + SEMICOLONS,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("at,amount", "AT, Amount "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "header again": CLEAN.replace("Köln\n", "Köln\nat,amount,city\n"),
    "joined with its mark": CLEAN.replace("Köln\n", "Köln\n\ufeffat,amount,city\n"),
    **{
        f"missing as {na}": CLEAN.replace(",\n", f",{na}\n")
        for na in ("NA", "#N/A", "null", "NaN", "-")
    },
    "day first": dated("02/03/2026 10:05", "13/03/2026 10:05"),
    "month first": dated("3/2/26 10:05 AM", "3/13/26 10:05 AM"),
    "dotted dates": dated("02.03.2026 10:05", "13.03.2026 10:05"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, way):
    assert read(tmp_path, SAVED[way], time="at", features="amount,city") == MEANT


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    with pytest.raises(UserError, match="--encoding"):
        read(tmp_path, CLEAN.encode(encoding), time="at")
    assert read(tmp_path, CLEAN.encode(encoding), time="at", input={"encoding": encoding}) == MEANT


def test_dates_that_could_go_either_way_are_not_guessed(tmp_path):
    text = "at,x\n02/03/2026 10:05,1\n"
    with pytest.raises(UserError, match=r"record 1: at is '02/03/2026 10:05'.*--date-order"):
        read(tmp_path, text, time="at")
    assert read(tmp_path, text, time="at", input={"date_order": "day_first"})[0]["time"] == NOW


def test_a_date_far_into_the_file_settles_the_order(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK", 200)
    text = "at,x\n" + "02/03/2026 10:05,1\n" * 100 + "13/03/2026 10:05,1\n"
    assert read(tmp_path, text, time="at")[0]["time"] == NOW


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)]
)
def test_numbers_that_could_go_either_way_are_not_guessed(tmp_path, cell, point, comma):
    text = f"x;y\n{cell};5\n"
    with pytest.raises(UserError, match=f"'{cell}' in the column 'x'.*--decimal"):
        read(tmp_path, text)
    assert read(tmp_path, text, input={"decimal": "point"})[0]["x"] == point
    assert read(tmp_path, text, input={"decimal": "comma"})[0]["x"] == comma
    assert read(tmp_path, text + "1;0.5\n")[0]["x"] == point
    assert read(tmp_path, text + "1;0,5\n")[0]["x"] == comma


def test_one_column(tmp_path):
    assert read(tmp_path, "x\n1.5\n2\n") == read(tmp_path, "x\n1,5\n2\n") == [{"x": 1.5}, {"x": 2}]
    assert read(tmp_path, "Readings\n\nx\n1.5\n") == [{"x": 1.5}]


@pytest.mark.parametrize("mark", ";|\t")
def test_another_delimiter_inside_every_row_is_only_text(tmp_path, mark):
    text = f"n,tags\n1,a{mark}b\n2,c{mark}d\n"
    assert read(tmp_path, text) == [{"n": 1, "tags": f"a{mark}b"}, {"n": 2, "tags": f"c{mark}d"}]


def test_a_title_with_a_comma_above_decimal_commas(tmp_path):
    text = "Sales, March\nn;x\n" + "1;2,5\n" * 9
    assert read(tmp_path, text) == [{"n": 1, "x": 2.5}] * 9


def test_text_that_only_looks_like_a_number_or_a_gap_is_kept(tmp_path):
    text = "region,ip,ok\nNA,192.168.100.200,TRUE\n"
    assert read(tmp_path, text, segment="region") == [
        {"region": "NA", "ip": "192.168.100.200", "ok": "true"}
    ]


def test_a_bad_row_costs_no_other(tmp_path):
    lines = [
        "1,a",
        "2",
        "3,c,extra",
        '4,"open',
        "5,e",
        '6,"f"',
        '7,"two\nlines"',
        '8,5" nail',
        '9,"end',
    ]
    assert read(tmp_path, "n,s\n" + "0,z\n" * 9 + "\n".join(lines))[9:] == [
        *[{"n": 1, "s": "a"}, "wrong_columns", "wrong_columns", "malformed", {"n": 5, "s": "e"}],
        *[{"n": 6, "s": "f"}, {"n": 7, "s": "two\nlines"}, {"n": 8, "s": '5" nail'}, "malformed"],
    ]


def test_a_last_row_of_totals_is_no_record(tmp_path):
    assert read(tmp_path, "s,n\na,1\nb,2\nTotal,3\n")[1:] == [{"s": "b", "n": 2}, "totals"]
    assert read(tmp_path, "s,n\ntotal,1\nb,2\ntotal,3\n")[2] == {"s": "total", "n": 3}


def test_a_row_past_the_limit_costs_no_other(tmp_path):
    text = "n,s\n1,a\n2," + "x" * (9 << 20) + "\n3,c\n"
    assert read(tmp_path, text) == [{"n": 1, "s": "a"}, "too_large", {"n": 3, "s": "c"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2026-03-02,DE,1.5\n2026-03-03,FR,4\n", "has no header"),
        ("a,b,a\n1,2,3\n", "2 columns named 'a'"),
        (",".join(f"c{i}" for i in range(5001)) + "\n", "the limit is 5,000"),
        ("a," + "n" * 501 + "\n1,2\n", "more than 500 characters"),
    ],
    ids=["none", "twice", "wide", "long"],
)
def test_a_header_that_cannot_be_used(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


def test_the_widest_file_and_one_that_starts_like_zlib(tmp_path):
    names = [f"c{i}" for i in range(5000)]
    assert read(tmp_path, ",".join(names) + "\n" + '"1",' * 5000) == [dict.fromkeys(names, 1)]
    assert read(tmp_path, "x^2,y\nx^3,1\n") == [{"x^2": "x^3", "y": 1}]


def test_pandas_default_names(tmp_path):
    assert read(tmp_path, ",0,1\n0,1.5,2\n") == [{"column 1": 0, "0": 1.5, "1": 2}]


@pytest.mark.parametrize("seed", range(12))
def test_any_table_comes_back_wherever_its_blocks_are_cut(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    table = [
        {
            "n": n,
            "s": "a" + "".join(chance.choices('b,;\t"\n é', k=chance.randrange(6))) + "z",
            "x": n / 8,
        }
        for n in range(150)
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, ["n", "s", "x"], delimiter=chance.choice(",;\t"))
    writer.writeheader()
    writer.writerows(table)
    monkeypatch.setattr(source, "BLOCK", chance.randrange(100, 300))
    assert read(tmp_path, text.getvalue(), input={"decimal": "point"}) == table
