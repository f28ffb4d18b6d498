"""Tells scattered outliers from a new pattern, and describes the pattern."""

import msgspec
import numpy as np

from monitor.core.alerts import Change
from monitor.core.arrays import Floats, Mask
from monitor.core.novelty.model import BLAMED, MOST_BLAMED, Model
from monitor.core.novelty.space import Points
from monitor.core.rows import Rows
from monitor.core.schema import Schema

COMPARED = 300  # flagged records that are compared with each other
ALIKE = 0.7  # the cosine between two records' reasons
FEWEST = 5  # records in a pattern; the median of fewer would give one record's values away
TIGHT_SHARE = 0.5
NAMED = 3  # fields in the phrase


class Pattern(msgspec.Struct, frozen=True):
    tight: bool  # most of the flagged records resemble each other
    share: float  # of the flagged records, those in the largest such group
    changes: tuple[Change, ...]  # how that group differs, most to blame first
    phrase: str


def describe(flagged: Rows, model: Model, schema: Schema) -> Pattern:
    if not len(flagged) or not model.members:
        return Pattern(False, 0.0, (), "scattered outliers")
    rows = flagged.sample(COMPARED)
    points = model.space.place(rows)
    blame = model.blame(points)[0]
    group = _largest_group(rows, points, blame, model)
    share = float(group.mean())
    tight = share >= TIGHT_SHARE and int(group.sum()) >= FEWEST
    if not tight:
        group = np.ones(len(rows), bool)
    weights = blame[group].mean(axis=0)
    leading = np.argsort(-weights, kind="stable")[:MOST_BLAMED]
    told = [
        _change(int(j), rows[group], points[group], blame[group, j] > BLAMED, model, schema)
        for j in leading
        if weights[j] > BLAMED * weights.max()
    ]
    changes = tuple(change for change, _ in told)
    if tight:
        traits = ", ".join(words for _, words in told[:NAMED])
        return Pattern(True, share, changes, f"{share:.0%} of them form a new pattern: {traits}")
    names = ", ".join(change.name for change in changes[:NAMED])
    return Pattern(False, share, changes, f"scattered outliers{names and ', mostly in '}{names}")


def _largest_group(rows: Rows, points: Points, blame: Floats, model: Model) -> Mask:
    """Records resemble each other if the same fields are to blame, with similar values."""
    reasons = blame / (np.linalg.norm(blame, axis=1, keepdims=True) + 1e-300)
    likeness, numbers = np.zeros((len(rows), len(rows))), len(model.space.numbers)
    for j in np.argsort(-reasons.sum(axis=0))[:64]:
        if j < numbers:
            z = np.nan_to_num(points.z[:, j])
            # Within two deviations or, far from the centre, within a factor of two.
            same = np.abs(z - z[:, None]) <= np.maximum(2, np.minimum.outer(abs(z), abs(z)))
        else:
            keys = rows.keys[:, model.space.categories[j - numbers]]
            same = keys == keys[:, None]
        likeness += same * np.outer(reasons[:, j], reasons[:, j])
    alike: Mask = likeness >= ALIKE
    group: Mask = alike[alike.sum(axis=1).argmax()]
    return group


def _change(
    j: int, rows: Rows, points: Points, blamed: Mask, model: Model, schema: Schema
) -> tuple[Change, str]:
    """How one field differs in the records that it is blamed for, as data and in words."""
    space, name = model.space, model.space.names[j]
    if blamed.any():
        rows, points = rows[blamed], points[blamed]
    if j < len(space.numbers):
        column, known = space.numbers[j], ~np.isnan(points.z[:, j])
        rows, effect = rows[known], float(np.median(points.z[known, j]))
        if schema.numbers[column].sensitive or len(rows) < FEWEST:
            words = f"{name} unusually {'high' if effect > 0 else 'low'}"
            return Change(name, "location", effect, None, None), words
        before = float(np.median(space.centre[space.slots(rows), j]))
        after = float(np.median(rows.numbers[:, column]))
        words = f"{name} near {_figure(after)} (usually {_figure(before)})"
        return Change(name, "location", effect, before, after), words

    j -= len(space.numbers)
    column = space.categories[j]
    _, first, counts = np.unique(rows.keys[:, column], return_index=True, return_counts=True)
    top = counts.argmax()
    before = float(space.vocabularies[j].shares[points.values[first[top], j]])
    after = float(counts[top] / len(rows))
    # Cohen's h, the difference between two shares in standard deviations.
    effect = float(2 * (np.arcsin(after**0.5) - np.arcsin(before**0.5)))
    kind = "rare" if before else "unseen"
    if schema.categories[column].sensitive or counts[top] < FEWEST:
        return Change(name, "category", effect, None, None), f"{kind} values of {name}"
    value = rows.words[first[top], column]
    words = f"{name} = {value} ({kind} before)"
    return Change(name, "category", effect, before, after, value), words


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
