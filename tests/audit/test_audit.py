"""`drift-monitor audit`, as a user types it."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_diabetes

from tests.support.browser import MARKUP

RICH = 123


@pytest.fixture
def people(command):
    """Writes people.csv, with one income of a billion."""
    rng = np.random.default_rng(0)
    age = rng.integers(20, 60, 1000)
    income = np.round(27_000 + 100 * (age - 40) + rng.normal(0, 3000, 1000), 2)
    income[RICH] = 1e9
    frame = pl.DataFrame(
        {
            "person_id": [f"{i:05}" for i in range(1000)],
            "age": age,
            "income": income,
            "rent": np.round(300 + 10 * age + rng.normal(0, 30, 1000)),
            "country": rng.choice(["NA", "DE", "None"], 1000),
        }
    )
    frame.write_csv("people.csv")
    return frame


def audited(command, line):
    run = command(f"audit {line} --json -")
    assert run.code == 0, run.err
    return json.loads(run.out)


def lines(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("fields", ["--ignore target", "--target target"])
def test_the_known_figures_of_the_diabetes_data(command, fields):
    load_diabetes(as_frame=True).frame.to_csv("diabetes.csv", index=False)
    found = audited(command, f"diabetes.csv {fields} --eps 2.5 --min-samples 25")
    assert [len(found["flagged"][name]) for name in ("zscore", "tukey", "dbscan")] == [12, 31, 28]
    shares = found["pca"]["explained_variance"]
    assert (round(sum(shares[:2]), 3), round(sum(shares[-2:]), 3)) == (0.552, 0.009)
    both = {*found["flagged"]["zscore"]} & {*found["flagged"]["tukey"]}
    assert found["overlap"]["zscore"]["tukey"] == len(both)


@pytest.mark.parametrize("rule", ["3x_mean", "4/n"])
def test_cooks_flags_are_those_of_the_textbook_formula(command, rule):
    rng = np.random.default_rng(1)
    x = rng.lognormal(0, 1.5, (500, 2))  # with leverage far beyond 8 deviations
    y = x @ [2, 1] + rng.standard_t(3, 500)
    order = np.argsort(y)  # sorted by the target, which is then no counter
    x, y = x[order], y[order]
    pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y}).write_parquet("fit.parquet")
    design = np.column_stack([np.ones(500), x])
    hat = design @ np.linalg.pinv(design)
    residual, leverage = y - hat @ y, hat.diagonal()
    cook = residual**2 / (3 * (residual**2).sum() / 497) * leverage / (1 - leverage) ** 2
    expected = np.flatnonzero(cook > (4 / 500 if rule == "4/n" else 3 * cook.mean())).tolist()
    assert expected
    assert audited(command, f"fit.parquet --target y --cook {rule}")["flagged"]["cook"] == expected


def test_a_billion_leads_the_outliers_and_leaves_the_kept_statistics(command, people):
    found = audited(command, "people.csv")
    assert (found["outliers"][0]["row"], found["outliers"][0]["features"]) == (RICH, ["income"])
    assert found["statistics"]["income"]["all"]["mean"] > 1e6
    assert found["statistics"]["income"]["without_outliers"]["mean"] == pytest.approx(
        27_000, rel=0.02
    )
    assert found["skipped"] == {"person_id": "identifier"}
    said = command("audit people.csv").out
    assert f"{len(found['outliers'])} outliers in 1,000 rows" in said
    assert "1,000,000,000" in said


@pytest.mark.parametrize("planted", [0, 160])
def test_the_outliers_are_about_as_many_as_there_really_are(command, planted):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 8))
    x[:planted] += rng.choice([-3, 3], (planted, 8))
    pl.DataFrame(x).write_csv("table.csv")
    rows = np.array([each["row"] for each in audited(command, "table.csv")["outliers"]])
    assert (rows < planted).sum() >= 0.97 * planted
    assert (rows >= planted).sum() < 30


def test_an_object_marked_sensitive_hides_the_fields_inside_it(command, people):
    people.select("age", pay=pl.struct("income", "rent")).write_ndjson("people.jsonl")
    assert list(audited(command, "people.jsonl --sensitive pay")["statistics"]) == ["age"]


def test_robust_scaling_finds_what_a_billion_hides(command, people):
    people[7, "income"] = 90_000
    people.write_csv("people.csv")
    line = "people.csv --features income --detectors zscore"
    assert audited(command, line)["flagged"]["zscore"] == [RICH]
    assert {7, RICH} <= {*audited(command, f"{line} --robust")["flagged"]["zscore"]}


def test_rows_keep_their_numbers_past_one_that_cannot_be_read(command, people):
    texts = people.write_ndjson().splitlines()
    Path("people.jsonl").write_text("\n".join([*texts[:5], "{broken", *texts[5:]]))
    found = audited(command, "people.jsonl")
    assert (found["rejected"], found["outliers"][0]["row"]) == ({"5": "malformed"}, RICH + 1)


@pytest.mark.parametrize(
    ("treatment", "income"),
    [("flag", 1e9), ("weight", 1e9), ("cap", 36_600), ("winsorise", 34_500), ("missing", 0)],
)
def test_a_treatment_changes_only_the_outliers(command, people, treatment, income):
    found = audited(command, f"people.csv --ignore country --clean out.csv --treatment {treatment}")
    odd, before, after = (
        {o["row"] for o in found["outliers"]},
        lines("people.csv"),
        lines("out.csv"),
    )
    assert all(before[i].items() <= after[i].items() for i in {*range(1000)} - odd)
    assert float(after[RICH]["income"] or 0) == pytest.approx(income, rel=0.03)
    assert after[RICH]["age"] == before[RICH]["age"]
    if treatment == "flag":
        assert {i for i, line in enumerate(after) if line["audit_outlier"] == "true"} == odd
    elif treatment == "weight":
        assert {i for i, line in enumerate(after) if float(line["audit_weight"]) < 1} == odd


def test_a_piped_file_keeps_the_words_that_look_like_gaps(people):
    line = [sys.executable, "-m", "monitor", "audit", "-", "--detectors=tukey", "--clean=out.csv"]
    subprocess.run(line, input=Path("people.csv").read_bytes(), capture_output=True, check=True)
    assert [line["country"] for line in lines("out.csv")] == people["country"].to_list()


def test_a_wide_table_shows_the_fields_that_are_blamed_most(command):
    x = np.random.default_rng(0).normal(size=(200, 30))
    x[:3, 29] = 50
    pl.DataFrame(x).write_csv("wide.csv")
    said = command("audit wide.csv").out
    assert said.count(" all ") == 21  # with the title's
    assert "column_29 all" in " ".join(said.split())
    assert "and 10 that are blamed less" in said


def test_names_match_a_header_in_capitals_and_a_sensitive_one_stays_out(command, people):
    people.rename(str.upper).write_csv("people.csv")
    line = "people.csv --sensitive income --ignore rent --clean out.csv --treatment cap"
    assert audited(command, line)["skipped"]["rent"] == "ignored"
    assert list(lines("out.csv")[0]) == ["PERSON_ID", "AGE", "rent", "COUNTRY"]


def test_values_that_are_no_number_are_told(command, people):
    rent = people["rent"].cast(pl.String).scatter([4, 5, 6], ["#DIV/0!", "inf", None])
    people.with_columns(rent).write_csv("people.csv")
    assert audited(command, "people.csv")["invalid"] == {"rent": [4, 5]}
    assert "count as missing: rent (2)" in command("audit people.csv --report r.html").out
    assert "<bdi>rent</bdi> (2)." in Path("r.html").read_text()


def test_quarantine_splits_the_file_and_drops_nothing(command, people):
    assert command("audit people.csv --clean out.csv --treatment quarantine").code == 0
    kept, held = (
        [line["person_id"] for line in lines(p)] for p in ("out.csv", "out-quarantine.csv")
    )
    assert f"{RICH:05}" in held
    assert sorted(kept + held) == people["person_id"].to_list()


@pytest.mark.parametrize("treatment", ["flag", "quarantine"])
def test_a_cleaned_file_serves_as_a_reference(command, people, treatment):
    assert command(f"audit people.csv --clean out.csv --treatment {treatment}").code == 0
    run = command("replay people.csv --domain fraud --window 100 --reference out.csv --alerts -")
    assert run.code == 0
    assert [line for line in run.lines if line["kind"] == "quality"] == []


@pytest.mark.parametrize(
    ("name", "read"),
    [("o.parquet", pl.read_parquet), ("o.jsonl", pl.read_ndjson), ("o.jsonl.gz", pl.read_ndjson)],
)
def test_the_clean_file_takes_the_format_of_its_name(command, people, name, read):
    assert command(f"audit people.csv --clean {name}").code == 0
    assert read(name).select(people.columns).equals(people)


def test_no_cell_of_a_clean_csv_runs_as_a_formula(command, people):
    formulas = ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "\t=1", " =1", "\uff1d1", "-inf"]
    people.with_columns(
        pl.Series("=HYPERLINK(1)", formulas * 125), change=pl.lit(-1.5), text=pl.lit("-3e-2")
    ).write_parquet("people.parquet")
    assert command("audit people.parquet --clean out.csv").code == 0
    written = lines("out.csv")
    assert [line["'=HYPERLINK(1)"] for line in written[:8]] == [f"'{cell}" for cell in formulas]
    assert (written[0]["change"], written[0]["text"]) == ("-1.5", "-3e-2")


def test_a_sensitive_field_is_judged_but_its_values_appear_nowhere(command, people):
    run = command("audit people.csv --sensitive income --json a.json --report a.html --clean a.csv")
    assert json.loads(Path("a.json").read_text())["outliers"][0]["features"] == ["income"]
    everything = run.out + "".join(Path(f"a.{end}").read_text() for end in ("json", "html", "csv"))
    for spelling in ("1000000000", "1,000,000,000", "1e9", str(people["income"][0])):
        assert spelling not in everything


@pytest.mark.parametrize("width", [1280, 390])
def test_the_report_has_every_chart_and_keeps_names_as_text(command, people, visit, width):
    people.rename({"age": MARKUP}).write_csv("people.csv")
    assert command("audit people.csv --target rent --report out.html").code == 0
    page = visit(Path("out.html").resolve(), width)
    assert page.locator("#fields .area.baseline").count() == 3
    assert page.locator("#target .dots.critical").count() == 2
    titles = " ".join(page.locator("#structure figcaption b").all_inner_texts())
    for chart in ("First two components", "Last two components", "k-distance", "Influence"):
        assert chart in titles
    assert MARKUP in page.locator("#statistics").inner_text()


def test_names_cannot_steer_the_terminal(command, people):
    people.rename({"age": "[bold]\x1b[2Jage"}).write_parquet("people.parquet")
    said = command("audit people.parquet").out
    assert "[bold]" in said
    assert "\x1b" not in said


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "columns",
    [
        {"a": [1.0] * 20, "y": [2.0] * 20},
        {"y": [1.0, 5.0] * 10},
        {"c": list("ab") * 10, "y": [1.0, None] * 10},
        {"a": [1e99, -1e99, 0.0, float("inf")] * 5, "y": [1e-99, 0.0] * 10, "v": [[1.0, 2.0]] * 20},
    ],
)
def test_awkward_tables_give_every_output(command, columns):
    pl.DataFrame(columns).write_parquet("odd.parquet")
    line = "odd.parquet --target y --report out.html --clean out.csv --treatment cap"
    assert audited(command, line)["rows"] == len(lines("out.csv")) == 20


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.csv", "absent.csv"),
        ("short.csv", "2 readable rows"),
        ("people.csv --target incme", "did you mean 'income'"),
        ("people.csv --sensitive incme", "did you mean 'income'"),
        ("people.csv --target country", "must hold numbers"),
        ("people.csv --ignore age,income,rent,country", "no numbers or categories"),
        ("people.csv --detectors cook", "--target"),
        ("people.csv --detectors tuckey", "did you mean 'tukey'"),
        ("people.csv --votes 40", "methods apply"),
        ("people.csv --treatment trim", "winsorise"),
        ("people.csv --clean ./people.csv", "already used"),
        ("people.csv --clean - --treatment quarantine", "give --clean a name"),
        ("people.csv --report people.csv/x", "cannot write"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_lost(command, people, line, message):
    Path("short.csv").write_text("a,b\n1,2\n3,4\n")
    before = Path("people.csv").read_bytes()
    run = command(f"audit {line}")
    assert run.code == 2
    assert message in run.err
    assert Path("people.csv").read_bytes() == before


def test_a_file_past_the_limit_is_refused(command, people, monkeypatch):
    monkeypatch.setattr("monitor.audit.table.MOST_CELLS", 4000)
    assert "more than 4,000 values" in command("audit people.csv").err
