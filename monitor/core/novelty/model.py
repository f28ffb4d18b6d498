"""An ensemble of detectors on one calibrated scale."""

import math
from collections.abc import Iterator, Mapping

import msgspec
import numpy as np

from monitor.config.stream import StreamSettings
from monitor.core.alerts import Flag
from monitor.core.arrays import Floats, Mask
from monitor.core.novelty import detectors
from monitor.core.novelty.calibration import Tail
from monitor.core.novelty.detectors import Fitted
from monitor.core.novelty.detectors.base import Training
from monitor.core.novelty.kernels import total
from monitor.core.novelty.space import Points, Space
from monitor.core.novelty.wander import widened
from monitor.core.rows import Rows
from monitor.core.schema import Schema

FOLDS = 4
# A detector's tail follows its own scores up to the fourth highest. Extrapolated from lower down,
# one with a lumpy tail would take all of the ensemble's flags.
DEPTH = 4
FITTED = 1500  # records that the multivariate detectors learn from; more measured no better
CELLS = 1 << 17  # values that are scored at once, to stay in the processor's cache
# The least slopes of the tails, for baselines whose highest scores are all alike.
DETECTOR_SLOPE, ENSEMBLE_SLOPE = 0.02, 0.5
AGREEING = -math.log(0.01)  # a detector agrees if the record is in its own strangest 1%
BLAMED = 0.3  # of the most blamed field's share
MOST_BLAMED = 5


class Member(msgspec.Struct, frozen=True):
    name: str
    detector: Fitted
    tail: Tail  # of ln(1 + score)
    cutoff: float  # the score beyond which it flags by its classic rule


class Model(msgspec.Struct, frozen=True):
    """A score of s means that one clean record in 10^s is as strange."""

    space: Space
    members: tuple[Member, ...]
    tail: Tail
    threshold: float | None  # None: a record is novel where any member's classic rule says so

    @classmethod
    def fit(
        cls,
        rows: Rows,
        schema: Schema,
        settings: StreamSettings,
        carried: Mapping[str, Fitted] = {},
    ) -> "Model":
        """Rows marked novel are counted and nothing more. `carried` detectors are not refitted."""
        withheld, rows = int(rows.novel.sum()), rows[~rows.novel]
        if rows.smooth.shape[1]:
            rows = widened(rows, Space.fit(rows, schema, settings))
        novelty = settings.novelty
        space = Space.fit(rows, schema, settings)
        training = Training.of(space, rows, settings, FITTED)
        names = [name for name in novelty.detectors if detectors.applies(name, training)]

        def fit(training: Training) -> list[Fitted]:
            return [carried.get(name) or detectors.fit(name, training) for name in names]

        fitted = fit(training)
        seen = _scores(fitted, training.points)
        # A detector flatters the records that it learned from, so each is scored again by one
        # that did not. The folds are stretches, since neighbouring records may be alike.
        unseen, folds = seen.copy(), np.array_split(np.arange(len(rows)), min(FOLDS, len(rows)))
        for fold in folds if len(folds) > 1 else ():
            others = Rows.join([rows[: fold[0]], rows[fold[-1] + 1 :]])
            theirs = Space.fit(others, schema, settings, segments=space.segments)
            strangers = fit(Training.of(theirs, others, settings, FITTED))
            unseen[:, fold] = _scores(strangers, theirs.place(rows[fold[0] : fold[-1] + 1]))
        members = tuple(
            Member(
                name,
                detector,
                Tail.fit(np.log1p(new), np.log1p(old), withheld, DETECTOR_SLOPE, DEPTH),
                detector.limit(new, novelty.contamination),
            )
            for name, detector, new, old in zip(names, fitted, unseen, seen, strict=True)
        )
        new, old = (_combined(members, scores) for scores in (unseen, seen))
        tail = Tail.fit(new, old, withheld, ENSEMBLE_SLOPE)
        threshold = -math.log10(novelty.rate) if novelty.flag == "rate" else None
        return cls(space, members, tail, threshold)

    def score(self, rows: Rows) -> tuple[Floats, Mask]:
        score, novel = np.zeros(len(rows)), np.zeros(len(rows), bool)
        for part in self._parts(len(rows)):
            scores = _scores([m.detector for m in self.members], self.space.place(rows[part]))
            score[part] = self.tail.cautious(_combined(self.members, scores)) / math.log(10)
            if self.threshold is None:
                novel[part] = self._over(scores).any(axis=0)
            else:
                novel[part] = score[part] > self.threshold
        return score, novel

    def explain(self, rows: Rows) -> list[Flag]:
        if not self.members:
            return [Flag((), ())] * len(rows)
        flags, names = [], self.space.names
        for part in self._parts(len(rows)):
            blame, votes = self.blame(self.space.place(rows[part]))
            fields = _leading(blame, BLAMED * blame.max(axis=1, keepdims=True), MOST_BLAMED)
            voters = _leading(votes, np.zeros(1), len(self.members))
            flags += [
                Flag(tuple(names[j] for j in blamed), tuple(self.members[m].name for m in agreeing))
                for blamed, agreeing in zip(fields, voters, strict=True)
            ]
        return flags

    def blame(self, points: Points) -> tuple[Floats, Floats]:
        """For each record, each field's share of the blame, and each agreeing member's surprise."""
        scores = _scores([m.detector for m in self.members], points)
        surprises = _surprises(self.members, scores)
        agrees = self._over(scores) if self.threshold is None else surprises >= AGREEING
        agrees |= ~agrees.any(axis=0) & (surprises == surprises.max(axis=0))
        votes = np.where(agrees, surprises + 1e-9, 0)
        blame = np.zeros((len(points), len(self.space.names)))
        for member, vote in zip(self.members, votes, strict=True):
            if (voted := vote > 0).any():
                # The logarithm lets a category be named beside a number that is far out.
                shares = shares_of_blame(member.detector, points[voted])
                blame[voted] = np.maximum(blame[voted], np.log1p(vote[voted, None]) * shares)
        return _of_largest(blame), votes.T

    def _over(self, scores: Floats) -> Mask:
        return scores > np.array([member.cutoff for member in self.members])[:, None]

    def _parts(self, n: int) -> Iterator[slice]:
        size = max(256, CELLS // (len(self.space.names) + 1))
        return (slice(at, at + size) for at in range(0, n, size))


def shares_of_blame(detector: Fitted, points: Points) -> Floats:
    """For each record and field, the blame over that of the record's most blamed field."""
    present = ~np.isnan(np.hstack([points.z, points.rarity]))
    parts = detector.blame(points)
    return _of_largest(np.pad(parts, ((0, 0), (0, present.shape[1] - parts.shape[1]))) * present)


def _scores(fitted: list[Fitted], points: Points) -> Floats:
    return np.array([each.score(points) for each in fitted]).reshape(len(fitted), len(points))


def _surprises(members: tuple[Member, ...], scores: Floats) -> Floats:
    lines = [m.tail.surprise(line) for m, line in zip(members, np.log1p(scores), strict=True)]
    return np.array(lines).reshape(scores.shape)


def _combined(members: tuple[Member, ...], scores: Floats) -> Floats:
    """The harmonic mean of the chances (Wilson, 2019): one sure detector is enough to flag, and
    several that agree count for more."""
    weights = np.log([member.detector.weight for member in members])
    weights -= weights.max(initial=-np.inf)
    surprises = _surprises(members, scores) + weights[:, None]
    top = surprises.max(axis=0, initial=0)
    combined: Floats = top + np.log(np.maximum(total(np.exp(surprises - top)), 1))
    return combined


def _of_largest(lines: Floats) -> Floats:
    shares: Floats = lines / (lines.max(axis=1, keepdims=True, initial=0) + 1e-30)
    return shares


def _leading(values: Floats, least: Floats, most: int) -> list[list[int]]:
    """For each line, the places of its highest values above `least`."""
    order = np.argsort(-values, axis=1, kind="stable")[:, :most]
    counts = (values > least).sum(axis=1)
    return [line[:count] for line, count in zip(order.tolist(), counts.tolist(), strict=True)]
