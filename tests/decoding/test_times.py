import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from monitor.decoding import Decoder
from tests.decoding.helpers import NOW, decode, records, settings

MIDNIGHT = NOW - 10 * 3600 - 300


def read(*values, **written):
    batch = decode([{"at": value, "x": 1} for value in values], time="at", **written)
    return [batch.rejected.get(row, time) for row, time in enumerate(batch.time)]


SPELLINGS = {
    NOW: [
        *(int(NOW) * unit for unit in (1, 10**3, 10**6, 10**9)),
        str(int(NOW)),
        "2026-03-02T10:05:00Z",
        "2026-03-02t10:05:00z",
        "2026-03-02T10:05Z",
        "2026-03-02 10:05:00",
        "2026-03-02T11:05:00+01:00",
        "2026-03-02 05:05:00-05",
        "2026-03-02 15:35:00 +0530",
        "2026-03-02T11:05:00+01:00[Europe/Paris]",
        "2026-03-02 10:05:00 UTC",
        "20260302T100500Z",
        20260302100500,
        "2026/3/2 10:05",
        "02.03.2026 10:05:00",
        "2 March 2026 10:05",
        "Mar 2nd, 2026, 10:05 AM",
        "Mon, 02 Mar 2026 10:05:00 GMT",
    ],
    NOW + 0.25: [NOW + 0.25, "2026-03-02T10:05:00.250000000Z", "2.3.26 10:05:00,25"],
    MIDNIGHT: ["2026-03-02", 20260302, "02-Mar-26", "March 2, 2026 12:00 am"],
    MIDNIGHT + 12.5 * 3600: ["2026-03-02 12:30 PM"],
}


@pytest.mark.parametrize("moment", SPELLINGS)
def test_every_spelling_alone_and_mixed(moment):
    spellings = SPELLINGS[moment]
    assert read(*spellings) == [moment] * len(spellings)
    assert [read(each)[0] for each in spellings] == [moment] * len(spellings)


def test_a_time_that_cannot_be_read_is_rejected_with_its_cause():
    values = [None, "soon", "2026-02-30", True, [1], 12.5, 1e300, "01/02/2026", "2026-03-02 25:00"]
    assert read(*values) == [
        *["no_time", "bad_time", "bad_time", "bad_time", "bad_time"],
        *["time_unit", "time_unit", "date_order", "bad_time"],
    ]


def test_a_stated_unit_reads_any_epoch():
    assert read(0, 1500, 1e300, time_unit="ms") == [0, 1.5, "bad_time"]


def test_a_stated_order_reads_slashed_dates():
    assert read("02/03/2026", "2-3-26", input={"date_order": "day_first"}) == [MIDNIGHT] * 2
    assert read("3/2/26 10:05", "31/1/26", input={"date_order": "month_first"}) == [NOW, "bad_time"]


def test_a_time_without_a_zone_is_in_the_streams_own():
    local = [
        "2026-03-02 11:05",
        "2026-07-01T02:00:00",
        "2026-03-29T02:30:00",
        "2026-03-02T10:05:00Z",
    ]
    summer, skipped = datetime(2026, 7, 1, tzinfo=UTC), datetime(2026, 3, 29, 1, 30, tzinfo=UTC)
    expected = [NOW, summer.timestamp(), skipped.timestamp(), NOW]
    assert read(*local, timezone="Europe/Berlin") == expected


def test_the_hour_that_the_clocks_repeat_runs_on():
    moments = [
        datetime(2026, 10, 24, 23, tzinfo=UTC).timestamp() + 600 * step for step in range(30)
    ]
    shown = [f"{datetime.fromtimestamp(t, ZoneInfo('Europe/Berlin')):%F %T}" for t in moments]
    assert len(set(shown)) == 24
    assert read(*shown, timezone="Europe/Berlin") == moments
    decoder = Decoder(settings(time="at", timezone="Europe/Berlin"))
    assert [decoder.decode(records([{"at": each}])).time[0] for each in shown] == moments


def test_a_time_is_the_same_to_the_last_bit_whatever_comes_before_it():
    chance = random.Random(0)
    fractions = [f"{chance.randrange(10**9):09}"[: chance.randint(1, 9)] for _ in range(500)]
    values = [f"2026-03-02T10:05:59.{fraction}+01:00" for fraction in fractions]
    assert read("2026-03-02 10:05:00", *values)[1:] == read(*values)
