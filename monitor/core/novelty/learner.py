"""Keeps a sample of normal records, and refits the model from it now and then."""

import math

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.config.stream import StreamSettings
from monitor.core.novelty.detectors.half_space_trees import HalfSpaceTrees
from monitor.core.novelty.model import Model
from monitor.core.rows import Rows
from monitor.core.schema import Schema

CELLS, FEWEST, MOST = 400_000, 1000, 6000  # the sample's size, in values and in records
MOST_SEGMENTED = 20_000  # each segment needs records of its own
GROWTH = 2  # a young model is refitted once it has seen this many times as much again
# An older one is refitted after this many records, so that fitting stays a small share of the
# engine's time. A window of time counts for some too, or a slow stream would wait for years.
WORK, WINDOW_WORK = 500_000, 1000
NEWCOMER = 50  # records of a new segment that bring a refit forward
MEMORY = 10  # times `accept_after`: the windows that a following baseline remembers


class Learner(msgspec.Struct):
    schema: Schema
    model: Model
    kept: Rows  # what the model was fitted on, in stream order
    history: float  # how many windows that stands for
    trees: HalfSpaceTrees | None  # the model's, with the masses of the windows since
    recipe: bytes  # the settings that shaped the model
    fresh: list[Rows] = []  # a few records from each window since
    newcomers: Rows | None = None  # the latest records of segments that have no level yet
    windows: int = 0
    work: int = 0

    @classmethod
    def start(cls, rows: Rows, schema: Schema, settings: StreamSettings) -> "Learner":
        window, times = settings.window, rows.time[np.isfinite(rows.time)]
        if window.records:
            history = len(rows) / window.records
        else:
            history = len(np.unique(times // window.seconds))
        kept = _slim(_thinned(rows, _room(schema)))
        kept = replace(kept, novel=np.zeros(len(kept), bool))
        model = Model.fit(kept, schema, settings)
        return cls(schema, model, kept, max(history, 1.0), _trees(model), _recipe(settings))

    def learn(self, rows: Rows, settings: StreamSettings) -> None:
        """Take in a closed window's sample. This may replace the model."""
        self.windows += 1
        self.work += len(rows) + (WINDOW_WORK if settings.window.seconds else 0)
        expected = settings.novelty.rate * len(rows)
        if settings.novelty.flag == "rate" and rows.novel.sum() > expected + 4 * expected**0.5 + 2:
            # So many flags look like an attack, whose milder records passed unflagged.
            rows = rows[rows.novel][: math.ceil(2 * expected)]
        if self.trees and not rows.novel.all():
            self.trees = self.trees.learn(self.model.space.place(rows[~rows.novel]))
        rows, arrived = self._without_newcomers(rows, settings)
        self.fresh.append(_slim(rows.sample(math.ceil(_room(self.schema) / self.history))))
        if len(self.fresh) > 16:
            self.fresh = [Rows.join(self.fresh)]
        due = self.windows >= GROWTH * self.history or self.work >= WORK
        if due or arrived or self.recipe != _recipe(settings):
            self._refit(settings)

    def _without_newcomers(self, rows: Rows, settings: StreamSettings) -> tuple[Rows, bool]:
        """Set new segments' records aside, and say whether one has enough to be learned now."""
        space = self.model.space
        if space.segment is None or len(space.segments) >= settings.max_segments:
            return rows, False
        new = (space.slots(rows) == len(space.segments)) & ~rows.novel
        if not new.any():
            return rows, False
        earlier = [self.newcomers] if self.newcomers else []
        self.newcomers = Rows.join([*earlier, _slim(rows[new])])[-_room(self.schema) // 10 :]
        most = np.unique(self.newcomers.keys[:, space.segment], return_counts=True)[1].max()
        return rows[~new], bool(most >= NEWCOMER) and self.work >= WORK / 100

    def _refit(self, settings: StreamSettings) -> None:
        self.history += self.windows
        if settings.baseline == "following":
            self.history = min(self.history, max(MEMORY * settings.accept_after, 2 * self.windows))
        room, fresh = _room(self.schema), Rows.join(self.fresh)
        due = math.ceil(room * self.windows / self.history)
        fresh = _thinned(fresh, max(due, room - len(self.kept)))
        if self.newcomers:
            fresh, self.newcomers = Rows.join([fresh, self.newcomers]), None
        rows = Rows.join([_thinned(self.kept, max(room - len(fresh), 1)), fresh])
        # Flagged records are never fitted, but their number is kept: without it each refit would
        # cut off the tail and flag more. It is capped, so an attack cannot raise the bar.
        surplus = np.cumsum(rows.novel) > 2 * settings.novelty.rate * len(rows)
        self.kept = rows[~(rows.novel & surplus)]
        carried = {"half_space_trees": self.trees} if self.trees else {}
        self.model = Model.fit(self.kept, self.schema, settings, carried)
        self.trees, self.recipe = _trees(self.model), _recipe(settings)
        self.fresh, self.windows, self.work = [], 0, 0


def _recipe(settings: StreamSettings) -> bytes:
    return msgspec.json.encode((settings.novelty, settings.target, settings.outliers.tail))


def _room(schema: Schema) -> int:
    bare = replace(schema, texts=(), vectors=())
    return bare.rows_in(CELLS, FEWEST, MOST if schema.segment is None else MOST_SEGMENTED)


def _thinned(rows: Rows, size: int) -> Rows:
    """Drawn anew each time: by their lots, the same old records would win for ever."""
    if len(rows) <= size:
        return rows
    rng = np.random.default_rng(rows.lots()[-1])
    return rows[np.sort(rng.permutation(len(rows))[:size])]


def _slim(rows: Rows) -> Rows:
    """Without the columns that no detector reads."""
    unread = ("words", "faults", "runs", "texts", "vectors")
    return replace(rows, **{name: getattr(rows, name)[:, :0].copy() for name in unread})


def _trees(model: Model) -> HalfSpaceTrees | None:
    fitted = (member.detector for member in model.members)
    return next((each for each in fitted if isinstance(each, HalfSpaceTrees)), None)
