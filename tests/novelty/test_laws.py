"""What every detector must do, on its own and in each domain's ensemble."""

import itertools
from functools import cache

import numpy as np
import pytest

from monitor.config.novelty import DETECTORS, ONE_VIEW
from monitor.config.stream import presets
from monitor.core.novelty import Model, detectors
from monitor.core.packing import pack, unpack
from monitor.core.summarising.order import Order
from tests.core.streams import MONDAY
from tests.novelty.baselines import Baseline, cut, named, normals, payments

PLUGGED = ["river.LODA", "river.GaussianScorer"]
EVERY = [*DETECTORS, *PLUGGED, *presets()]
# These two judge something other than one record's numbers; test_detectors.py has their cases.
OF_NUMBERS = [name for name in EVERY if name not in ("categories", "smoothed")]
N = 2000


def timed(columns, first=0):
    return {
        **columns,
        "ts": MONDAY + 300 * np.arange(first, first + len(next(iter(columns.values())))),
    }


def fitted(name, columns, **settings):
    if name in presets():
        return Baseline(timed(columns), domain=name, **settings)
    if name == "cook":
        settings["target"] = next(iter(columns))
    if name == "river.LODA":
        settings["novelty"] = {"river": {"LODA": {"n_random_cuts": 5}}}
    names = [name, "zscore"] if name in ONE_VIEW else [name]
    return Baseline(timed(columns), *names, ordered=name == "smoothed", **settings)


@cache
def on_payments(name):
    baseline = fitted(name, payments(N))
    assert name in presets() or baseline.model.members[0].name == name
    return baseline, baseline.rows(timed(payments(700, seed=1), N))


def test_the_settings_name_every_detector():
    assert {*DETECTORS, "river"} == {*detectors.KINDS}


@pytest.mark.parametrize("name", EVERY)
def test_scores_are_the_same_to_the_bit_wherever_batches_are_cut(name):
    baseline, rows = on_payments(name)
    whole = baseline.model.score(rows)[0]
    assert np.ptp(whole) > 0
    edges = [0, 1, 2, 5, 22, 23, 23, 290, 699, 700]
    parts = [baseline.model.score(rows[a:b])[0] for a, b in itertools.pairwise(edges)]
    assert np.concatenate(parts).tobytes() == whole.tobytes()
    backwards = baseline.model.score(rows[np.arange(len(rows))[::-1]])[0]
    assert backwards[::-1].tobytes() == whole.tobytes()


@pytest.mark.parametrize("name", EVERY)
def test_scoring_changes_nothing_and_a_saved_or_repeated_fit_is_the_same(name):
    baseline, rows = on_payments(name)
    saved = pack(baseline.model)
    scores, flags = baseline.model.score(rows)[0], baseline.model.explain(rows[:20])
    assert pack(baseline.model) == saved == pack(fitted(name, payments(N)).model)
    restored = unpack(saved, Model)
    assert restored.score(rows)[0].tobytes() == scores.tobytes()
    assert restored.explain(rows[:20]) == flags


@pytest.mark.parametrize("name", OF_NUMBERS)
@pytest.mark.parametrize("position", range(3))
def test_both_tails_flag_and_farther_is_always_stranger(name, position):
    baseline = on_normals(name)
    for side in (1, -1):
        points = np.zeros((5, 3))
        points[:, 0] = 2 * (name == "cook")  # a record on the fitted line has no influence
        points[:, position] += side * np.array([0, 10, 100, 1e6, 1e90])
        baseline.order = Order()  # so that the running levels stay out of it
        rows = baseline.rows({**named(points), "ts": [MONDAY] * 5})
        scores, novel = baseline.model.score(rows)
        assert novel.tolist() == [False, True, True, True, True]
        assert np.isfinite(scores).all()
        assert (np.diff(scores) > 0).all()
        assert baseline.model.explain(rows[4:])[0].features[0] == f"x{position}"


@cache
def on_normals(name):
    return fitted(name, normals(N))


@pytest.mark.parametrize("name", OF_NUMBERS)
def test_clean_records_flag_at_the_stated_rate(name):
    later = timed(normals(6000, seed=1), N)
    scores, _ = fitted(name, normals(N)).score(later)
    assert 0.07 < np.mean(scores > 1) < 0.13
    assert 0.004 < np.mean(scores > 2) < 0.02


@pytest.mark.parametrize("name", OF_NUMBERS)
def test_units_do_not_matter(name):
    def in_other_units(columns):
        return columns | {"x0": 1e9 * columns["x0"], "x1": 1e-6 * columns["x1"] + 1}

    later = timed(normals(200, seed=1), N)
    expected = fitted(name, normals(N)).score(later)[0]
    scores = fitted(name, in_other_units(normals(N))).score(in_other_units(later))[0]
    assert np.abs(scores - expected).max() < 0.05


@pytest.mark.parametrize("name", EVERY)
def test_a_missing_field_is_not_strange(name):
    baseline, _ = on_payments(name)
    for field in ("amount", "age", "channel"):
        later = timed(payments(300, seed=2), N)
        del later[field]
        rows = baseline.rows(later)
        assert baseline.model.score(rows)[1].mean() < 0.03
        assert not any(field in flag.features for flag in baseline.model.explain(rows[:30]))


AWKWARD = {
    "one record": cut(payments(9), 0, 1),
    "three records": cut(payments(9), 0, 3),
    "constants": {"a": [0.0] * 200, "b": [0.1] * 200, "c": ["x"] * 200},
    "copies": {"a": normals(200)["x0"], "b": 2 * normals(200)["x0"]},
    "no overlap": {"a": [1.0, None, 2.0, None] * 50, "b": [None, 5.0, None, 7.0] * 50},
    "extreme": {"a": [1e-300, 2e-300, 1e99] * 70, "b": [-1e99, 1e99, 0.0] * 70},
    "more fields than records": normals(20, width=150),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [name for name in EVERY if name not in PLUGGED])
def test_awkward_baselines_give_finite_scores_and_do_not_flag_themselves(name):
    for case, columns in AWKWARD.items():
        baseline = fitted(name, columns)
        scores, novel = baseline.model.score(baseline.first)
        assert np.isfinite(scores).all(), case
        assert novel.mean() <= 0.05, case
        for value in (1e99, None):
            rows = baseline.rows({field: [value] for field in columns})
            assert np.isfinite(baseline.model.score(rows)[0]).all(), case
            assert len(baseline.model.explain(rows)) == 1
