"""Tells scattered outliers from a new pattern, and describes the pattern."""

import msgspec
import numpy as np

from monitor.core.alerts import Change
from monitor.core.novelty.model import Model
from monitor.core.rows import Rows
from monitor.core.schema import Schema


class Pattern(msgspec.Struct, frozen=True):
    tight: bool  # the flagged records resemble each other
    share: float  # of the flagged records, those in the pattern
    changes: tuple[Change, ...]  # most to blame first
    phrase: str


def describe(flagged: Rows, model: Model, schema: Schema) -> Pattern:
    z = model.deviations(flagged)
    if not z.size:
        return Pattern(False, 0.0, (), "scattered outliers")
    worst = np.abs(z).argmax(axis=1)
    j = int(np.bincount(worst).argmax())
    share = float(np.mean(worst == j))
    change = Change(model.names[j], "location", float(np.median(z[worst == j, j])), None, None)
    return Pattern(share > 0.5, share, (change,), f"mostly unusual in {model.names[j]}")
