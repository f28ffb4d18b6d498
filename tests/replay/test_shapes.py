"""Data as users really have it, from the file to the alert."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.replay.streams import START, payments

N, CHANGE = 20_000, 15_000


@pytest.fixture
def firing(command):
    def replay(records, flags="--domain social --window 500"):
        if isinstance(records, pl.DataFrame):
            records.write_ndjson("data.jsonl")
        else:
            Path("data.jsonl").write_text("\n".join(map(json.dumps, records)))
        run = command(f"replay data.jsonl {flags} --alerts -")
        assert run.code == 0, run.err
        return [alert for alert in run.lines if alert["status"] == "firing"]

    return replay


def blames(alerts, name):
    """The first alert, which must come soon after the change and name the field first."""
    assert CHANGE < alerts[0]["record"] <= CHANGE + 2500
    assert alerts[0]["features"][0]["name"] == name
    return alerts[0]


def embeddings(shift):
    chance = np.random.default_rng(1)
    direction = chance.normal(size=384)
    vectors = chance.normal(size=(N, 384))
    vectors[CHANGE:] += shift * direction / np.linalg.norm(direction)
    return pl.DataFrame({"face": vectors.round(3)})


def test_embeddings_that_shift_along_one_direction(firing):
    assert firing(embeddings(0)) == []
    blames(firing(embeddings(0.3)), "face")


def test_a_bad_value_costs_no_other_embedding(firing):
    records = embeddings(1).to_dicts()
    for record in records[::200]:
        record["face"] = "timeout"
    blames(firing(records), "face")


def posts(share):
    chance = np.random.default_rng(1)
    vocabulary = ["".join(chance.choice(list("aeioubdklmnrst"), 6)) for _ in range(3000)]
    usual = 1 / np.arange(1, 3001)
    words = chance.choice(vocabulary, (N, 20), p=usual / usual.sum())
    words[(np.arange(N) >= CHANGE) & (chance.random(N) < share), 2] = "rizz"
    return [{"body": " ".join(row[: chance.integers(6, 20)])} for row in words]


def test_a_new_word_is_named(firing):
    assert firing(posts(0)) == []
    assert "rizz" in blames(firing(posts(0.05)), "body")["summary"]


CHANGES = {
    "vanishes": ("age", lambda record: {k: v for k, v in record.items() if k != "age"}),
    "appears": ("fee", lambda record: record | {"fee": 1.5}),
    "becomes text": ("age", lambda record: record | {"age": "adult"}),
    "becomes an object": ("age", lambda record: record | {"age": {"years": record["age"]}}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_field_that_changes_in_mid_stream(firing, change):
    name, changed = CHANGES[change]
    records = payments(N, shift_at=N).to_dicts()
    blames(firing(records[:CHANGE] + [changed(record) for record in records[CHANGE:]]), name)


def test_numbers_that_become_strings_are_still_the_same_numbers(firing):
    records = payments(N, shift_at=N).to_dicts()
    assert firing(records[:CHANGE] + [r | {"age": str(r["age"])} for r in records[CHANGE:]]) == []


def sensors(step):
    """Long format: each tag has its own unit and scale."""
    chance, index = np.random.default_rng(1), np.arange(N)
    tags, level = np.array(["flow", "heat", "speed", "volts"]), np.array([0.5, 80, 3000, 230])
    noise = chance.normal(size=N) + step * ((index >= CHANGE) & (index % 4 == 0))
    value = level[index % 4] * (1 + 0.02 * noise)
    return pl.DataFrame({"tag": tags[index % 4], "time": START + index // 4, "value": value})


def test_long_format_sensor_rows(firing):
    flags = "--domain physical --time time --window 2m --segment tag"
    assert firing(sensors(0), flags) == []
    alerts = firing(sensors(2), flags)
    blames(alerts, "value")
    assert {alert["segment"] for alert in alerts} == {"flow"}
