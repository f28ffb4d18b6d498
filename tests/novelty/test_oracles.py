"""The kernels against River, scikit-learn and the textbook."""

import numpy as np
import pytest
from river import anomaly
from scipy.stats import spearmanr
from sklearn import cluster, ensemble, mixture, neighbors

from monitor.core.novelty import detectors, kernels
from monitor.core.novelty.detectors.half_space_trees import HalfSpaceTrees
from monitor.core.novelty.detectors.isolation_forest import IsolationForest
from monitor.core.novelty.detectors.trees import LEAVES, Trees
from tests.novelty.baselines import Baseline, named


@pytest.fixture(scope="module")
def data():
    """Two clusters and some scatter."""
    rng = np.random.default_rng(0)
    parts = rng.normal(0, 1, (600, 4)), rng.normal(4, 0.5, (370, 4)), rng.uniform(-6, 9, (30, 4))
    return named(rng.permutation(np.vstack(parts)))


@pytest.fixture(scope="module")
def training(data):
    return Baseline(data, "zscore").training()


def river_trees(x, count):
    limits = {j: (column.min(), column.max()) for j, column in enumerate(x.T)}
    river = anomaly.HalfSpaceTrees(count, height=8, window_size=len(x), limits=limits, seed=1)
    for line in x:
        river.learn_one(dict(enumerate(line)))
    return river, [river.score_one(dict(enumerate(line))) for line in x]


def test_half_space_trees_equal_rivers_given_the_same_cuts(training):
    x = training.x
    river, expected = river_trees(x, 5)
    fields, cuts = np.zeros((5, LEAVES), np.uint32), np.zeros((5, LEAVES), np.float32)
    for t, root in enumerate(river.trees):
        nodes = [None, root]
        for i in range(1, LEAVES):
            fields[t, i], cuts[t, i] = nodes[i].feature, nodes[i].threshold
            nodes += nodes[i].children
    ours = HalfSpaceTrees(Trees(fields, cuts), np.zeros((5, LEAVES)), box=None)
    for part in (slice(300), slice(300, 301), slice(301, None)):
        ours = ours.learn(training.core[part])
    assert 1 - ours.mass(x) == pytest.approx(expected, abs=1e-9)


def test_half_space_trees_agree_with_rivers_given_their_own_cuts(training):
    ours = 1 - HalfSpaceTrees.fit(training).mass(training.x)
    theirs = np.array(river_trees(training.x, 100)[1])
    assert np.corrcoef(ours, theirs)[0, 1] > 0.8
    assert len({*np.argsort(ours)[-30:]} & {*np.argsort(theirs)[-30:]}) >= 24


def test_the_isolation_forest_differs_from_scikit_learns_no_more_than_its_seeds_do(training):
    def scores(trees, seed):
        forest = ensemble.IsolationForest(n_estimators=trees, random_state=seed).fit(training.x)
        return -forest.score_samples(training.x)

    expected, ours = scores(500, 0), IsolationForest.fit(training).isolation(training.x)
    errors = [np.abs(scores(64, seed) - expected).mean() for seed in range(1, 6)]
    assert np.abs(ours - expected).mean() < 1.3 * max(errors)
    assert np.corrcoef(ours, expected)[0, 1] > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_nearest_equals_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    n, p, k = rng.integers(1, [600, 40, 9])
    x, prototypes = rng.normal(size=(n, p)), rng.normal(size=(50, p))
    for metric, caps in (("euclidean", None), ("cityblock", np.full(p, np.inf))):
        search = neighbors.NearestNeighbors(n_neighbors=k, metric=metric).fit(prototypes)
        expected = search.kneighbors(x)[0].mean(axis=1)
        assert kernels.nearest(x, prototypes, k, caps) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("given", [{}, {"eps": 0.3, "min_samples": 12}])
def test_dbscan_finds_scikit_learns_noise(data, given):
    training = Baseline(data, "zscore", novelty=given).training()
    ours = detectors.fit("dbscan", training)
    assert ours.min_samples == given.get("min_samples", 5)
    theirs = cluster.DBSCAN(eps=ours.eps * (1 + 1e-7), min_samples=ours.min_samples)
    noise = theirs.fit_predict(training.points.x.astype(float)) == -1
    assert (ours.score(training.points) > ours.cutoff).tolist() == noise.tolist()
    assert given or 20 <= noise.sum() <= 40  # the elbow finds the scatter


def test_the_mixture_ranks_like_scikit_learns(training):
    theirs = mixture.GaussianMixture(n_components=6, reg_covar=0.015, random_state=0).fit(
        training.x
    )
    ours = detectors.fit("mixture", training).score(training.core)
    assert spearmanr(ours, -theirs.score_samples(training.x)).statistic > 0.9


def test_cooks_distance_is_how_far_the_fit_moves_without_the_record():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 3))
    y = x @ [1, -2, 0] + rng.normal(size=60)
    training = Baseline({**named(x), "y": y}, "zscore", target="y").training()

    design = np.column_stack([np.ones(60), x])

    def predicted(rows):
        return design @ np.linalg.lstsq(design[rows], y[rows])[0]

    whole = predicted(slice(None))
    moves = [np.square(whole - predicted(np.arange(60) != i)).sum() for i in range(60)]
    expected = np.array(moves) / 4 / (np.square(y - whole).sum() / 56)
    ours = detectors.fit("cook", training).distances(training.points)
    assert ours == pytest.approx(expected, rel=1e-3, abs=1e-8)
