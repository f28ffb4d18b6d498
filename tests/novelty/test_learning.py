"""What the model learns from the stream, and what it must not."""

import numpy as np
import pytest

from monitor.api import Monitor
from monitor.config.load import stream_settings
from monitor.core.novelty import Learner
from monitor.core.packing import pack, unpack
from tests.core.streams import batch_of, start
from tests.novelty.baselines import Baseline, cut, named, normals, payments


def test_an_income_of_a_billion_is_flagged_and_moves_nothing():
    incomes = np.random.default_rng(0).normal(27_000, 4000, 10_000)
    clean = Baseline({"income": incomes})
    for count in (1, 400):
        spoiled = Baseline(
            {"income": np.where(np.arange(10_000) % (10_000 // count), incomes, 1e9)}
        )
        assert spoiled.model.space.centre == pytest.approx(clean.model.space.centre, rel=0.002)
        assert spoiled.model.space.scale == pytest.approx(clean.model.space.scale, rel=0.02)
    for place in range(4):  # so that one of them is in the sample that is kept
        spoiled = Baseline({"income": np.where(np.arange(10_000) == place, 1e9, incomes)})
        assert spoiled.score({"income": [1e9, 50_000, 30_000]})[1].tolist() == [True, True, False]


@pytest.mark.parametrize("domain", ["physical", "economic", "cyber"])
def test_41_after_150_values_between_4_and_6_is_always_flagged(domain):
    def last(seed):
        values = [*np.random.default_rng(seed).uniform(4, 6, 150), 41]
        result = Monitor(domain, window=10, warmup=150).feed({"v": v} for v in values)
        return result.score[-1], result.novel[-1]

    assert all(last(seed)[1] for seed in range(20))
    assert last(3) == last(3)


@pytest.mark.parametrize("share", [0.02, 0.1, 0.5])
def test_the_scale_of_a_mostly_zero_field_is_steady(share):
    rng = np.random.default_rng(0)
    x = rng.exponential(size=(2000, 60)) * (rng.random((2000, 60)) < share)
    scale = Baseline(named(x), "zscore").model.space.scale
    assert scale.max() < 3 * scale.min()


def attack(n, seed=5):
    return {name: 6 + 0.01 * values for name, values in normals(n, seed=seed).items()}


def test_the_last_of_2000_attack_records_is_flagged_like_the_first():
    baseline = Baseline(normals(1000))
    first, before = baseline.score(attack(1))[0], baseline.model
    assert baseline.follow(attack(2000)).all()
    assert baseline.model is not before
    assert baseline.score(attack(1))[0] == pytest.approx(first, rel=0.3)


def test_a_slow_attack_is_never_learned():
    baseline, later = Baseline(normals(1000)), normals(60_000, seed=1)
    planted = np.arange(60_000) % 250 == 7
    for name in later:
        later[name][planted] = attack(planted.sum())[name]
    flags = baseline.follow(later)
    assert flags[planted].all()
    assert flags[~planted].mean() < 0.004


def test_a_lasting_shift_is_novel_until_it_is_accepted():
    def shifted(seed):
        return {name: 6 + values for name, values in normals(3000, seed=seed).items()}

    stream = start(window=200, warmup=6000)
    stream.feed(batch_of(normals(6000)))
    assert stream.feed(batch_of(shifted(1), 6000)).novel.mean() > 0.99
    stream.accept()
    assert stream.feed(batch_of(shifted(2), 9000)).novel.mean() < 0.01


@pytest.mark.parametrize("make", [normals, payments])
def test_the_flag_rate_and_the_state_hold_steady_over_many_refits(make, monkeypatch):
    monkeypatch.setattr("monitor.core.novelty.learner.WORK", 20_000)
    columns = make(151_000)
    baseline, sizes = Baseline(cut(columns, 0, 1000), accept_after=2), []
    for at in range(1000, 151_000, 50_000):
        assert 0.0007 < baseline.follow(cut(columns, at, at + 50_000), 1000).mean() < 0.005
        sizes.append(len(pack(baseline.learner)))
    assert max(sizes) < 2 * min(sizes)


def test_a_following_model_keeps_up_with_a_slow_trend_and_a_pinned_one_remembers(monkeypatch):
    monkeypatch.setattr("monitor.core.novelty.learner.WORK", 2500)
    later = normals(40_000, 1, seed=1)
    later["x0"] += np.linspace(0, 6, 40_000)

    def origin_is_novel(kind):
        baseline = Baseline(normals(1000, 1), baseline=kind, accept_after=2)
        baseline.follow(later)
        return baseline.score({"x0": [-1.0]})[1][0]

    assert origin_is_novel("following")
    assert not origin_is_novel("pinned")


def test_the_trees_masses_grow_with_each_window_and_count_once_the_model_is_replaced():
    baseline = Baseline(normals(1000), "half_space_trees")
    [member], model = baseline.model.members, baseline.model
    unflagged = (~baseline.follow(normals(500, seed=1))).sum()
    assert baseline.model is model
    grown = baseline.learner.trees.masses - member.detector.masses
    assert (grown.sum(axis=1) == unflagged).all()

    unflagged += (~baseline.follow(normals(1500, seed=2))).sum()
    trees = baseline.model.members[0].detector
    assert trees.trees is member.detector.trees
    assert (trees.masses.sum(axis=1) == member.detector.masses[0].sum() + unflagged).all()


@pytest.mark.parametrize("step", [0, 50])
def test_a_new_segments_level_is_learned_unless_all_others_share_one(step):
    def pumps(n, count, seed):
        pump = np.arange(n) % count
        flow = normals(n, 1, seed)["x0"] + np.where(pump == 10, 5000, step * pump)
        return {"pump": [f"p{p}" for p in pump], "flow": flow}

    baseline = Baseline(pumps(20_000, 10, 0), domain="physical", segment="pump")
    flags = baseline.follow(pumps(11_000, 11, 1)).reshape(-1, 11)
    assert flags[:, :10].mean() < 0.01
    assert flags[:, 10].mean() == pytest.approx(float(step == 0), abs=0.02)
    assert baseline.score({"pump": ["p10", "p3"], "flow": [5010.0, 3 * step + 10.0]})[1].all()


def test_a_restored_learner_goes_on_alike():
    names = "mixture", "half_space_trees", "categories"
    one, other = (Baseline(payments(600), *names) for _ in range(2))
    for each in (one, other):
        each.follow(payments(750, seed=1))
    other.learner = unpack(pack(other.learner), Learner)
    for each in (one, other):
        each.follow(payments(5000, seed=2))
    assert pack(one.learner) == pack(other.learner)


def test_changed_settings_take_effect_at_the_next_window():
    baseline = Baseline(normals(3000))
    novelty = {"detectors": ["tukey"], "rate": 0.1}
    baseline.settings = stream_settings({"domain": "fraud", "window": 250, "novelty": novelty})
    assert baseline.follow(normals(3000, seed=1))[250:].mean() == pytest.approx(0.1, abs=0.03)
    assert [member.name for member in baseline.model.members] == ["tukey"]


def test_a_thousand_fields_stay_bounded_and_a_spike_in_one_is_named():
    baseline = Baseline(normals(1200, 1000))
    assert len(pack(baseline.learner)) < 13_000_000
    later = normals(300, 1000, seed=1)
    later["x777"][5] = 10
    rows = baseline.rows(later)
    novel = baseline.model.score(rows)[1]
    assert novel[5]
    assert novel.sum() <= 4
    assert baseline.model.explain(rows[5:6])[0].features[0] == "x777"
