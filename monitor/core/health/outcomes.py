"""A model's predictions and labels, read from a frame, and what kind of model made them."""

import msgspec
import numpy as np
import polars as pl

from monitor.config.health import Task
from monitor.config.stream import StreamSettings
from monitor.core.casts import as_numbers, as_text
from monitor.core.summarising.encoding import LONGEST_WORD

FEW_CLASSES = 20  # whole numbers with more distinct values than this are quantities
OFTEN_EXACT = 0.3  # unless the model hits them exactly this often
SYNONYMS = {"true": "1", "false": "0", "": None, "nan": None}


class Outcomes(msgspec.Struct, frozen=True):
    """Predictions that have met their late labels.

    `frame` has the columns of `answers` as text, `at` and `known` for the moments of the prediction
    and of its label, and `weight`: 1, or -1 to take back a label that has been corrected.
    """

    frame: pl.DataFrame
    counts: dict[str, int]  # what happened in the join, to be added to the stream's totals


def answers(frame: pl.DataFrame, settings: StreamSettings) -> pl.DataFrame:
    """The columns `version`, `prediction` and `label`, null where absent."""
    names = {
        "version": settings.model_version,
        "prediction": settings.prediction,
        "label": settings.label,
    }
    return pl.DataFrame({role: column_of(frame, name) for role, name in names.items()})


def column_of(frame: pl.DataFrame, name: str | None) -> pl.Series:
    if name is not None and name in frame:
        return frame[name]
    return pl.Series([None], dtype=pl.String).new_from_index(0, frame.height)


def spelled(text: str) -> str | None:
    """One spelling for a class, since the model and the labeller are different programs."""
    text = text.strip()[:LONGEST_WORD].lower().removesuffix(".0")
    return SYNONYMS.get(text, text)


def infer_task(frame: pl.DataFrame, settings: StreamSettings) -> Task | None:
    """What the model predicts, by its output in the warm-up. None if there was none."""
    if not settings.prediction or settings.model.task:
        return settings.model.task
    seen = answers(frame, settings).drop_nulls("prediction")
    if not seen.height:
        return None
    values = as_numbers(seen["prediction"]).to_numpy()
    values = values[np.isfinite(values)]
    if len(values) < seen.height / 2:
        return "classes"
    labelled = seen.drop_nulls("label")
    if np.all(values == np.round(values)):
        equal = as_text(labelled["prediction"]) == as_text(labelled["label"])
        exact = equal.sum() > OFTEN_EXACT * labelled.height
        return "classes" if exact or len(np.unique(values)) <= FEW_CLASSES else "regression"
    unit = np.mean((values >= 0) & (values <= 1)) > 0.99
    return "probability" if unit and labelled["label"].n_unique() <= FEW_CLASSES else "regression"
