"""Scattered outliers, new patterns, and what is said about them."""

import msgspec
import numpy as np
import pytest

from monitor.core.novelty import describe
from tests.core.streams import firing, run
from tests.novelty.baselines import Baseline, named, normals, payments


def campaign(n):
    columns = payments(n, seed=4)
    return columns | {"age": np.random.default_rng(0).normal(987, 1, n), "channel": ["bot"] * n}


def described(baseline, columns):
    rows = baseline.rows(columns)
    return describe(rows[baseline.model.score(rows)[1]], baseline.model, baseline.schema)


def test_a_campaign_is_a_tight_pattern_told_in_the_fields_own_units():
    pattern = described(Baseline(payments(3000)), campaign(100))
    changes = {change.name: change for change in pattern.changes}
    assert pattern.tight
    assert pattern.share > 0.9
    assert changes.keys() == {"age", "channel"}
    assert (changes["age"].before, changes["age"].after) == pytest.approx((45, 987), abs=1)
    assert (changes["channel"].value, changes["channel"].before) == ("bot", 0)
    assert "age near 987" in pattern.phrase
    assert "channel = bot (unseen before)" in pattern.phrase


def test_spikes_in_every_direction_are_scattered():
    rng = np.random.default_rng(0)
    spikes = rng.normal(size=(200, 6))
    spikes[np.arange(200), rng.integers(0, 6, 200)] = rng.choice([-9, 9], 200)
    pattern = described(Baseline(normals(3000, 6)), named(spikes))
    assert not pattern.tight
    assert pattern.phrase.startswith("scattered outliers, mostly in x")


def test_a_pattern_is_found_among_scattered_outliers():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 6))
    x[:140, 4] -= 12
    x[140:] *= 9
    pattern = described(Baseline(normals(3000, 6)), named(x))
    assert pattern.share == pytest.approx(0.7, abs=0.06)
    assert [(c.name, round(c.effect)) for c in pattern.changes] == [("x4", -12)]


def test_no_value_is_told_of_a_few_records():
    pattern = described(Baseline(payments(3000)), campaign(3))
    assert not pattern.tight
    assert {(c.after, c.value) for c in pattern.changes} == {(None, None)}


def test_nothing_flagged_is_no_pattern():
    assert described(Baseline(normals(500)), named([[0, 0, 0]])).changes == ()


@pytest.mark.parametrize("sensitive", [False, True])
def test_an_alert_describes_the_pattern_but_never_a_sensitive_value(sensitive):
    columns, odd = payments(16_000), campaign(200)
    for name in ("age", "channel"):
        columns[name][12_000:14_000:10] = odd[name]
    fields = {name: {"sensitive": sensitive} for name in ("age", "channel")}
    alerts = run(columns, window=250, warmup=10_000, fields=fields)
    [alert] = [alert for alert in firing(alerts) if alert.kind == "novelty"]
    assert {change.name for change in alert.features} == {"age", "channel"}
    assert "new pattern" in alert.summary
    told = msgspec.json.encode(
        [(a.summary, [(c.after, c.value) for c in a.features]) for a in alerts]
    )
    assert (b"bot" in told, b"near 98" in told) == (not sensitive, not sensitive)
