"""A model's figures, against scikit-learn's."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from monitor.config.load import stream_settings
from monitor.core.health import Tally, infer_task
from monitor.core.health.figures import Model, estimated, positive_class, realised
from monitor.core.health.tally import MOST_CLASSES, MOST_VERSIONS, Table


def settings(**more):
    return stream_settings({"domain": "fraud", "prediction": "p", "label": "y", **more})


def tallied(p, y, **more):
    frame = pl.DataFrame({"p": p, "y": y})
    task = infer_task(frame, settings(**more))
    table = Tally.of(frame, task, settings(**more)).tables[""]
    return table, Model(task, positive_class(table, task))


def scores(n=20_000, centre=-3.0):
    rng = np.random.default_rng(0)
    p = 1 / (1 + np.exp(-rng.normal(centre, 2, n)))
    return p, (rng.random(n) < p).astype(int)


@pytest.mark.parametrize("threshold", [0.5, 0.07])
def test_probabilities(threshold):
    p, y = scores()
    figures = realised(*tallied(p, y, model={"threshold": threshold}))
    assert figures.pop("roc_auc") == pytest.approx(metrics.roc_auc_score(y, p), abs=0.003)
    assert figures == pytest.approx(
        {
            "loss": metrics.brier_score_loss(y, p),
            "accuracy": metrics.accuracy_score(y, p >= threshold),
            "precision": metrics.precision_score(y, p >= threshold),
            "recall": metrics.recall_score(y, p >= threshold),
        }
    )


@pytest.mark.parametrize(("classes", "average"), [(2, "binary"), (5, "macro")])
def test_classes(classes, average):
    rng = np.random.default_rng(0)
    y = rng.integers(0, classes, 5000)
    p = np.where(rng.random(5000) < 0.3, rng.integers(0, classes, 5000) // 2, y)
    assert realised(*tallied(p, y)) == pytest.approx(
        {
            "loss": metrics.zero_one_loss(y, p),
            "accuracy": metrics.accuracy_score(y, p),
            "precision": metrics.precision_score(y, p, average=average),
            "recall": metrics.recall_score(y, p, average=average),
        }
    )


def test_regression():
    p, y = np.random.default_rng(0).normal(50, 9, (2, 5000))
    assert realised(*tallied(p, y)) == pytest.approx(
        {"loss": metrics.mean_squared_error(y, p), "mae": metrics.mean_absolute_error(y, p)}
    )


@pytest.mark.parametrize(
    "names", [(False, True), ("False", "TRUE"), (0.0, 1.0), (" 0", "1.0"), ("legit", "fraud")]
)
def test_labels_may_be_spelled_any_way(names):
    p, y = scores(2000)
    assert realised(*tallied(p, np.array(names)[y])) == pytest.approx(realised(*tallied(p, y)))


def test_values_that_are_no_prediction_are_left_out():
    p = ["0.9", "0.2", "n/a", "NaN", "1.5", "inf", None, "0.8"]
    table, model = tallied(p, [1, 0, 1, 1, 1, 1, 1, None], model={"task": "probability"})
    assert (table.predictions, table.labelled) == (3, 2)
    assert realised(table, model)["accuracy"] == 1


def test_labelling_one_class_more_often_does_not_flatter_precision():
    p, y = scores(100_000)
    kept = (y == 1) | (np.random.default_rng(1).random(len(y)) < 0.1)
    figures = realised(*tallied(p, pl.Series(np.where(kept, y, np.nan))))
    assert figures["precision"] == pytest.approx(metrics.precision_score(y, p >= 0.5), abs=0.04)


def test_calibrated_probabilities_need_no_labels_for_an_estimate():
    p, y = scores(centre=-1)
    table, model = tallied(p, [None] * len(p))
    truth = realised(*tallied(p, y))
    del truth["loss"]
    assert estimated(table, Table(), model) == pytest.approx(truth, abs=0.015)


@pytest.mark.parametrize("task", ["classes", "probability", "regression"])
def test_tallies_of_parts_add_up_to_that_of_the_whole(task):
    rng = np.random.default_rng(0)
    p = rng.integers(0, 6, 300) if task == "classes" else rng.random(300)
    frame = pl.DataFrame({"p": p, "y": rng.integers(0, 6, 300), "v": rng.integers(0, 2, 300)})
    chosen = settings(model_version="v")
    parts = [Tally.of(frame[i : i + 3], task, chosen) for i in rng.permutation(range(0, 300, 3))]
    whole, summed = Tally.of(frame, task, chosen), sum(parts, Tally())
    assert summed.tables.keys() == whole.tables.keys() == {"0", "1"}
    for version, table in whole.tables.items():
        assert summed.tables[version].classes == table.classes
        assert summed.tables[version].predictions == table.predictions
        np.testing.assert_allclose(summed.tables[version].sums, table.sums)
        np.testing.assert_allclose(summed.tables[version].stated, table.stated)


def test_a_tally_is_bounded_whatever_the_values():
    tally = Tally()
    for first in range(0, 5000, 1000):
        names = [f"c{i}" for i in range(first, first + 1000)]
        frame = pl.DataFrame({"p": names, "y": names, "v": ["a"] * 500 + names[:500]})
        tally += Tally.of(frame, "classes", settings(model_version="v"))
    assert len(tally.tables) == MOST_VERSIONS
    assert len(tally.tables["a"].classes) <= MOST_CLASSES + 1
    assert tally.tables["a"].labelled == 2500
