from pathlib import Path

import polars as pl
import pytest

from monitor.config.load import load
from tests.replay.streams import START, payments


def started(command, line):
    run = command(f"init {line} --output c.yaml")
    assert run.code == 0, run.err
    (stream,) = load("c.yaml").streams.values()
    return stream


def test_a_config_from_a_file_finds_its_drift(command):
    born = pl.from_epoch(pl.col("at").shuffle(1) * 3 - 2 * START)
    payments().with_columns(born=born).write_csv("card+payments.csv")
    stream = started(command, "card+payments.csv")
    assert (stream.topic, stream.time, str(stream.window)) == ("card-payments", "at", "5m")
    assert "Numbers: age, amount" in Path("c.yaml").read_text()
    assert "amount rose" in command("replay card+payments.csv --config c.yaml").out


@pytest.mark.parametrize(
    ("gap", "window"),
    [(0.001, "1m"), (10, "30m"), (3600, "1d"), (7 * 86400, "7d"), (None, "500 records")],
)
def test_the_window_suits_the_record_rate(command, gap, window):
    frame = payments(1000)
    frame = frame.with_columns(at=START + (pl.col("at") - START) * gap) if gap else frame.drop("at")
    frame.write_ndjson("pay.jsonl")
    assert str(started(command, "pay.jsonl").window) == window


def test_names_from_the_data_stay_names(command):
    name = 'time: ${HOME} "#\nx'
    payments(500).rename({"at": name, "age": "a\n    window: 1"}).write_ndjson("pay.jsonl")
    assert started(command, "pay.jsonl --encoding cp1252").time == name


def test_an_existing_config_is_never_overwritten(command):
    payments(500).write_csv("pay.csv")
    Path("c.yaml").write_text("mine")
    assert "File exists" in command("init pay.csv --output c.yaml").err
    assert Path("c.yaml").read_text() == "mine"


def test_a_config_from_a_topic(command, kafka):
    topic = kafka.topic(2)
    kafka.send(topic, payments(2000).to_dicts())
    Path("login.yaml").write_text(f"kafka: {kafka.settings()}")
    stream = started(command, f"--topic {topic} --config login.yaml --domain cyber")
    assert (stream.topic, stream.time, str(stream.window)) == (topic, "at", "2m")
    assert load("c.yaml").kafka.servers == kafka.settings()["bootstrap_servers"]
