"""What each detector is for."""

import subprocess
import sys

import numpy as np
import pytest
from river import anomaly

from monitor.errors import UserError
from tests.core.streams import DAY, HOUR, MONDAY, cycle, sensor, times
from tests.novelty.baselines import Baseline, cut, named, normals, payments


def correlated(n, seed=0):
    columns = normals(n, 4, seed)
    return columns | {"x1": columns["x0"] + 0.1 * columns["x1"]}


@pytest.mark.parametrize("name", ["mixture", "pca"])
def test_a_broken_relation_is_flagged_and_blamed_on_its_two_fields(name):
    broken = named([[1, -1, 0, 0]])
    baseline = Baseline(correlated(2000), name)
    assert baseline.score(broken)[1].all()
    assert {*baseline.model.explain(baseline.rows(broken))[0].features} == {"x0", "x1"}
    assert not Baseline(correlated(2000), "zscore").score(broken)[1].any()


@pytest.mark.parametrize("names", [["mixture"], ["dbscan"], ["kmeans"], ["plane", "zscore"]])
def test_the_gap_between_two_clusters_is_strange(names):
    rng = np.random.default_rng(0)
    clusters = rng.normal(size=(2000, 2)) + rng.choice([-8, 8], (2000, 1))
    novel = Baseline(named(clusters), *names).score(named([[0, 0], [8, 8], [-8, -8]]))[1]
    assert novel.tolist() == [True, False, False]


def test_a_gap_in_a_record_is_filled_from_its_other_fields():
    later = correlated(2000, seed=1) | {"x1": np.full(2000, np.nan)}
    assert Baseline(correlated(2000)).score(later)[1].mean() < 0.006


def test_the_fringe_raises_mild_cases_of_what_went_wrong_before():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 10))
    x[rng.random(2000) < 0.05] += 2.5
    scores = Baseline(named(x), "fringe", "zscore").score(named([[1.0] * 10, [-1.0] * 10]))[0]
    assert scores[0] > scores[1] + 0.7


def test_extremes_sees_a_spike_beside_a_heavy_tail():
    columns = normals(5000, 1) | {"wealth": np.random.default_rng(1).pareto(2.5, 5000)}
    spike = {"x0": [8.0], "wealth": [0.3]}
    assert Baseline(columns, "extremes").score(spike)[1].all()
    assert not Baseline(columns, "zscore").score(spike)[1].any()


@pytest.mark.parametrize("domain", ["physical", "fraud", "cyber"])
def test_each_ensemble_flags_seven_deviations_in_one_field_of_100(domain):
    later = normals(200, 100, seed=1) | {"x42": np.tile([7.0, -7.0], 100)}
    assert Baseline(normals(1000, 100), domain=domain).score(later)[1].all()


def test_an_unseen_value_is_novel_only_where_new_values_are_rare():
    baseline, usual = Baseline(payments(3000)), cut(payments(9, seed=3), 0, 1)
    assert not baseline.score(usual | {"merchant": ["new"]})[1].any()
    rows = baseline.rows(usual | {"channel": ["new"]})
    assert baseline.model.score(rows)[1].all()
    [flag] = baseline.model.explain(rows)
    assert (flag.features[0], flag.detectors[0]) == ("channel", "categories")


def test_an_unseen_combination_of_common_values_is_novel():
    country = np.random.default_rng(0).choice(["de", "us", "jp"], 2000).tolist()
    money = {"de": "EUR", "us": "USD", "jp": "JPY"}
    baseline = Baseline({"country": country, "currency": [money[c] for c in country]})
    novel = baseline.score({"country": ["de", "de"], "currency": ["EUR", "JPY"]})[1]
    assert novel.tolist() == [False, True]


def test_smoothing_finds_a_shift_smaller_than_the_noise_and_ignores_a_spike():
    later = normals(600, seed=1)
    later["x1"][300:] += 1.5
    later["x2"][100] = 1e9
    baseline = Baseline(normals(3000), "smoothed", ordered=True)
    novel = baseline.score(later)[1]
    assert novel[:300].mean() < 0.03
    assert novel[330:].mean() > 0.95
    assert Baseline(normals(3000), "zscore").score(later)[1][330:].mean() < 0.1


def test_noons_values_are_strange_at_three_in_the_morning():
    ts = times(days=21, per_hour=12)
    baseline = Baseline({"ts": ts, "load": cycle(ts)})
    tuesday = MONDAY + 22 * DAY
    rows = baseline.rows({"ts": [tuesday + 12 * HOUR, tuesday + 3 * HOUR], "load": [60.0, 60.0]})
    assert baseline.model.score(rows)[1].tolist() == [False, True]
    assert baseline.model.explain(rows)[1].detectors == ("hourly",)


@pytest.mark.parametrize(("per_hour", "days"), [(2, 28), (12, 14), (12, 28)])
def test_a_seasonal_series_flags_at_about_the_rate(per_hour, days):
    ts = times(days + 60, per_hour)
    columns, n = {"ts": ts, "load": cycle(ts)}, days * 24 * per_hour
    assert Baseline(cut(columns, 0, n), domain="physical").score(cut(columns, n))[1].mean() < 0.008


@pytest.mark.parametrize("warmup", [1000, 20_000])
def test_slow_sensors_flag_at_about_the_rate(warmup):
    def rate(seed):
        columns = {f"s{j}": sensor(50_000, 0.99, 10 * seed + j) for j in range(4)}
        baseline = Baseline(cut(columns, 0, warmup), domain="physical")
        return baseline.score(cut(columns, warmup))[1].mean()

    assert np.mean([rate(seed) for seed in range(5)]) < 0.008


def readings(rounds, seed):
    """500 sensors in long format, with levels from 1 to 10,000 and 2% of noise."""
    levels = np.tile(np.geomspace(1, 10_000, 500), rounds)
    noise = np.random.default_rng(seed).normal(1, 0.02, len(levels))
    return {"sensor": [f"s{j}" for j in range(500)] * rounds, "value": levels * noise}


@pytest.mark.parametrize("rounds", [12, 40])
def test_a_reading_is_judged_against_its_own_segment(rounds):
    baseline = Baseline(readings(rounds, 0), domain="physical", segment="sensor")
    assert baseline.score(readings(60, 1))[1].mean() < 0.006
    rows = baseline.rows({"sensor": ["s0", "s499", "new"], "value": [1.5, 10_000, 500]})
    assert baseline.model.score(rows)[1].tolist() == [True, False, False]
    assert baseline.model.explain(rows)[0].features == ("value",)


def test_a_models_output_and_label_are_not_scored():
    baseline = Baseline(normals(1000), prediction="x0", label="x1")
    assert baseline.model.space.names == ("x2",)
    assert baseline.score(named([[99, 99, 0], [0, 0, 99]]))[1].tolist() == [False, True]


def test_a_stream_with_nothing_to_judge_scores_zero():
    baseline = Baseline({"n": np.arange(200)})
    assert not baseline.schema.watched
    rows = baseline.rows({"n": [5, 6]})
    assert baseline.model.score(rows)[0].tolist() == [0, 0]
    assert [flag.features for flag in baseline.model.explain(rows)] == [(), ()]


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [("zscore", 2.8, 3.2), ("tukey", 2.55, 2.85), ("mad", 3.3, 3.7), ("chebyshev", 4.2, 4.7)],
)
def test_classic_flags_follow_the_methods_own_cut_off(name, inside, outside):
    baseline = Baseline(normals(6000, 1), name, novelty={"flag": "classic"})
    novel = baseline.score({"x0": [inside, -inside, outside, -outside]})[1]
    assert novel.tolist() == [False, False, True, True]


def test_contamination_sets_the_share_that_the_forest_flags_classically():
    novelty = {"flag": "classic", "contamination": 0.1}
    baseline = Baseline(normals(3000), "isolation_forest", novelty=novelty)
    assert baseline.score(normals(5000, seed=1))[1].mean() == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("kind", [name for name in anomaly.__all__ if "Filter" not in name])
def test_every_detector_of_rivers_can_be_plugged_in(kind):
    baseline = Baseline(normals(100, 2), f"river.{kind}")
    scores, novel = baseline.score(named([[0, 0], [30, 0]]))
    assert novel.tolist() == [False, True]
    assert np.isfinite(scores).all()


@pytest.mark.parametrize(
    ("novelty", "message"),
    [
        ({"detectors": ["isolation_forrest"]}, "did you mean 'isolation_forest'"),
        ({"detectors": ["river.LODDA"]}, "did you mean 'LODA'"),
        ({"detectors": ["river.LODA"], "river": {"LODA": {"bins": 3}}}, "refuses the options"),
        ({"river": {"LODA": {}}}, "add river.LODA"),
        ({"detectors": ["plane"]}, "add zscore"),
        ({"rate": 0}, "rate"),
    ],
)
def test_a_wrong_setting_is_refused_with_the_fix(novelty, message):
    with pytest.raises(UserError, match=message):
        Baseline(normals(100), novelty=novelty)


def test_the_default_path_loads_no_heavy_library():
    code = (
        "import sys; from tests.novelty.baselines import *;"
        "Baseline(payments(300)).follow(payments(1000));"
        "print({'sklearn', 'river', 'scipy.stats', 'scipy.spatial'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
