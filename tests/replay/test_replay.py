import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from monitor.config.stream import StreamSettings
from monitor.replay import ahead
from tests.replay.streams import payments

FLAGS = "--domain fraud --time at --window 200s"


@pytest.fixture(autouse=True)
def file(tmp_path):
    payments().write_csv(tmp_path / "pay.csv")


def test_a_shift_is_summarised_and_written_to_every_output(command):
    run = command(f"replay pay.csv {FLAGS} --alerts out/a.jsonl --scores s.jsonl --report r.html")
    assert run.code == 0
    assert "pay (fraud): 12,000 records" in run.out
    assert "amount rose" in run.out
    alerts = [json.loads(line) for line in Path("out/a.jsonl").read_text().splitlines()]
    drift = next(alert for alert in alerts if alert["kind"] == "drift")
    assert (drift["status"], drift["features"][0]["name"]) == ("firing", "amount")
    assert 9000 < min(alert["record"] for alert in alerts) <= 9600
    assert "amount rose" in Path("r.html").read_text()
    assert len(Path("s.jsonl").read_text().splitlines()) == 12_000


def test_every_format_gives_the_same_alerts_and_scores(command):
    frame = payments()
    frame.write_ndjson("pay.jsonl")
    frame.write_parquet("pay.parquet")
    european = frame.with_columns(pl.from_epoch("at").dt.strftime("%d.%m.%Y %H:%M:%S"))
    european.write_csv("pay.txt", separator=";", decimal_comma=True, include_bom=True)
    found = set()
    for suffix in ("csv", "jsonl", "parquet", "txt"):
        alerts = command(f"replay pay.{suffix} {FLAGS} --scores s --alerts -").out
        found.add((alerts, Path("s").read_text()))
    assert len(found) == 1
    assert "firing" in alerts


@pytest.mark.parametrize("flags", [FLAGS + " --warmup 30m", "--domain cyber --ignore at"])
def test_a_second_process_reads_a_large_file_to_the_same_result(command, monkeypatch, flags):
    alone = command(f"replay pay.csv {flags} --scores -")
    monkeypatch.setattr(ahead, "WORTH_IT", 0)
    assert command(f"replay pay.csv {flags} --scores -") == alone
    assert "did you mean 'at'" in command("replay pay.csv --domain fraud --time att").err


def test_scores_have_a_line_for_every_record(command):
    lines = [json.dumps(row) for row in payments(2000).iter_rows(named=True)]
    lines[1500], lines[1700] = "{oops", json.dumps(json.loads(lines[1700]) | {"age": 400})
    Path("pay.jsonl").write_text("\n".join(lines))
    run = command(f"replay pay.jsonl {FLAGS} --warmup 1000 --scores -")
    scores = run.lines
    assert [line["record"] for line in scores] == list(range(1, 2001))
    assert [row for row, line in enumerate(scores) if line["score"] is None] == [*range(1000), 1500]
    assert (scores[1700]["novel"], scores[1700]["features"][0]) == (True, "age")
    assert scores[0] == {"record": 1, "score": None, "novel": False, "features": []}
    assert "Set aside: 1 (malformed" in run.err


def test_fail_on_alert(command):
    payments(shift_at=10**9).write_csv("calm.csv")
    calm = command(f"replay calm.csv {FLAGS} --fail-on-alert --alerts none.jsonl")
    assert (calm.code, Path("none.jsonl").read_text()) == (0, "")
    assert "No incidents" in calm.out
    assert command(f"replay pay.csv {FLAGS} --fail-on-alert").code == 1


def test_a_file_without_time_uses_count_windows_and_says_so(command):
    run = command("replay pay.csv --domain fraud --warmup 1h --alerts -")
    assert "a window is 500 records instead of 5m" in run.err
    assert "the warm-up is the default instead of 1h" in run.err
    assert "try --time at." in run.err


@pytest.mark.parametrize("flags", ["--domain economic --time at", "--domain fraud"])
@pytest.mark.parametrize("records", [450, 4000])
def test_a_short_file_suggests_values_that_work(command, flags, records):
    payments(records, shift_at=0.7 * records).write_csv("short.csv")
    advice = re.search(r"too short.*Try (.*)", command(f"replay short.csv {flags}").out)[1]
    run = command(f"replay short.csv {flags} {advice}")
    assert "too short for its window" not in run.out
    assert "amount rose" in run.out


@pytest.mark.parametrize("content", ["", "at,amount\n", "at,amount\n2026-03-02,5\n"])
def test_a_file_with_next_to_nothing_still_creates_its_outputs(command, content):
    Path("tiny.csv").write_text(content)
    run = command(f"replay tiny.csv {FLAGS} --alerts a --scores s --report r")
    assert run.code == 0
    assert "It takes about 300 good records" in run.out
    assert all(Path(name).exists() for name in "asr")


def test_flags_override_a_config(command):
    Path("c.yaml").write_text("streams: {cards: {domain: fraud, time: at, window: 1h}}")
    run = command("replay pay.csv --config c.yaml --window 100s --set fields.age.type=category")
    assert re.search(r"cards \(fraud\).* windows of 100s", run.out)
    assert "already used" in command("replay pay.csv --config c.yaml --alerts c.yaml").err


def test_a_reference_needs_no_time_and_no_warm_up(command):
    payments(6000, seed=2).drop("at").write_parquet("training.parquet")
    payments(1000, shift_at=0).write_csv("live.csv")
    run = command(f"replay live.csv {FLAGS} --reference training.parquet --scores -")
    assert "amount rose" in run.err
    assert run.lines[0]["score"] is not None


def test_late_labels_show_concept_drift(command):
    chance, index = np.random.default_rng(1), np.arange(12_000)
    frame = payments(shift_at=10**9).with_columns(id=index, score=chance.random(12_000))
    truth = chance.random(12_000) < np.where(index < 8000, frame["score"], 1 - frame["score"])
    frame.write_csv("scored.csv")
    frame.select("id", at=pl.col("at") + 300, fraud=truth).write_ndjson("labels.jsonl")
    model = "--id id --prediction score --label fraud --labels labels.jsonl"
    first = command(f"replay scored.csv {FLAGS} {model} --alerts -").lines[0]
    assert first["kind"] == "concept"
    assert 8300 < first["record"] < 10_000


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pay.csv", "say --domain"),
        ("pay.csv --domain fruad", "did you mean 'fraud'?"),
        ("pay.csv --domain fraud --window 5x", "window: '5x' is not a span"),
        ("pay.csv --domain fraud --segment contry", "did you mean 'country'?"),
        ("pay.csv --domain fraud --features amont", "did you mean 'amount'?"),
        ("pay.csv --domain fraud --time age", "time_unit"),
        ("pay.csv --domain fraud --set window", "needs a value"),
        ("none.csv --domain fraud", "cannot read none.csv"),
        ("pay.csv --domain fraud --scores ./pay.csv", "already used as an input"),
        ("pay.csv --domain fraud --scores kept", "already used as --alerts"),
    ],
)
def test_a_mistake_is_named_and_overwrites_nothing(command, line, message):
    Path("kept").write_text("earlier")
    run = command(f"replay {line} --alerts kept")
    assert run.code == 2
    assert message in run.err
    assert (Path("kept").read_text(), pl.read_csv("pay.csv").height) == ("earlier", 12_000)


def test_a_full_disk(command):
    if not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    assert "No space left" in command(f"replay pay.csv {FLAGS} --scores /dev/full").err


def test_names_from_the_data_cannot_steer_the_terminal(command):
    payments().rename({"amount": "[red]\x1b[2Jamount"}).write_ndjson("odd.jsonl")
    out = command(f"replay odd.jsonl {FLAGS}").out
    assert r"[red]\x1b[2Jamount rose" in out
    assert "\x1b" not in out


def test_pipes(tmp_path):
    line = [sys.executable, "-m", "monitor", "replay", "-", *FLAGS.split(), "--alerts", "-"]
    run = subprocess.run(line, input=(tmp_path / "pay.csv").read_bytes(), capture_output=True)
    assert {json.loads(alert)["stream"] for alert in run.stdout.splitlines()} == {"stdin"}
    assert b"12,000 records" in run.stderr


def test_every_plain_stream_setting_is_a_flag(command):
    flags = set(re.findall(r"--([a-z-]+)", command("replay --help").out))
    sections = {"input", "fields", "labels", "model", "novelty", "outliers", "retrain"}
    settings = set(StreamSettings.__struct_fields__) - sections - {"topic", "start"}
    assert {name.replace("_", "-") for name in settings} <= flags
