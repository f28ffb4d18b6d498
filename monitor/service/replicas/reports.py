"""One stream's deltas, gathered into reports, and how far ahead a replica may run."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Mapping

from monitor.config.stream import StreamSettings
from monitor.core.schema import Schema
from monitor.core.summarising.summariser import Delta
from monitor.core.summarising.summary import Summary, merge, sample_size
from monitor.core.summarising.windows import MOST_OPEN, MOST_OPEN_CELLS, edges
from monitor.service.merging import Merger
from monitor.service.replicas.messages import Report, setup_of

RAW_ROWS = 1000  # in one report, and ahead of the other replicas while the baseline is gathered
MOST_UNJUDGED_BYTES = 64 << 20
MOST_UNJUDGED_RAW_BYTES = 1 << 20  # raw records are the judge's work, so the lens is waited for


class Reports:
    def __init__(self, settings: StreamSettings) -> None:
        self._settings, self._setup = settings, setup_of(settings)
        self._deltas: list[Delta] = []
        self._reported: dict[int, int] | None = None
        self._ahead: Counter[float] = Counter()  # rows that the judge holds, by their time
        self._unjudged: deque[tuple[dict[int, int], int]] = deque()  # offsets and bytes

    @property
    def waiting(self) -> bool:
        return bool(self._deltas)

    @property
    def raw(self) -> bool:
        return any(delta.raw for delta in self._deltas)

    def add(self, delta: Delta, time: float) -> None:
        """`time` is the merger's, which no wild clock moves."""
        self._deltas.append(delta)
        if delta.raw:
            self._ahead[time] += len(delta.raw)
        for index, part in delta.windows:
            assert delta.schema
            start = min(edges(index, self._settings).start, time)
            rows = self._ahead[start] + len(part.sample)
            self._ahead[start] = min(rows, sample_size(delta.schema))

    def until(
        self,
        merger: Merger,
        schema: Schema | None,
        others: float,
        share: float,
        judged: Mapping[int, int],
    ) -> float:
        """The event time up to which records may be summarised now.

        The judge keeps a window open until the slowest partition, now at `others`, is past it,
        and it has room for only so many. Half of that room is divided between the replicas.
        """
        while self._unjudged and _covers(judged, self._unjudged[0][0]):
            self._unjudged.popleft()
        most = MOST_UNJUDGED_BYTES if schema else MOST_UNJUDGED_RAW_BYTES
        if sum(size for _, size in self._unjudged) > most:
            return -math.inf
        self._ahead = Counter({time: rows for time, rows in self._ahead.items() if time > others})
        if schema is None:
            room = int(RAW_ROWS * share) + 1 - self._ahead.total()
            allowed = max(others, merger.time_after(max(room, 0)))
            return min(allowed, merger.time_after(4 * RAW_ROWS))
        window = self._settings.window.seconds
        room = int(schema.rows_in(MOST_OPEN_CELLS, 0, MOST_OPEN_CELLS) * share / 2)
        by_rows = merger.time_after(max(room - self._ahead.total(), 0))
        by_windows = others + window * MOST_OPEN / 2 if others > -math.inf else math.inf
        return max(others + window, min(by_rows, by_windows))

    def take(self, offsets: dict[int, int]) -> list[Report]:
        """Each is of a bounded size, and the last one carries the offsets."""
        reports = [Report(delta, {}, self._setup) for delta in _pieces(self._deltas)]
        if offsets and (reports or offsets != self._reported):
            reports.append(Report(reports.pop().delta if reports else None, offsets, self._setup))
        self._deltas, self._reported = [], offsets
        return reports

    def sent(self, offsets: dict[int, int], size: int) -> None:
        # A recreated topic starts again from lower offsets, which the old ones must not outwait.
        if self._unjudged and not _covers(offsets, self._unjudged[-1][0]):
            self._unjudged.clear()
        self._unjudged.append((offsets, size))


def _covers(offsets: Mapping[int, int], earlier: Mapping[int, int]) -> bool:
    return all(offsets.get(p, 0) >= at for p, at in earlier.items())


def _pieces(deltas: list[Delta]) -> Iterator[Delta]:
    """The same, with each window once: what the judge gets does not grow with the record rate."""
    windows: dict[int, list[Summary]] = {}
    for delta, following in zip(deltas, [*deltas[1:], None], strict=False):
        if raw := delta.raw:
            for start in range(0, len(raw), RAW_ROWS):
                yield Delta(raw=raw.slice(start, min(start + RAW_ROWS, len(raw))))
        for index, part in delta.windows:
            windows.setdefault(index, []).append(part)
        if delta.schema and (following is None or following.schema != delta.schema):
            size, rows = sample_size(delta.schema), 0
            piece: list[tuple[int, Summary]] = []
            for index in sorted(windows):
                if rows >= size:
                    yield Delta(None, delta.schema, piece)
                    piece, rows = [], 0
                piece.append((index, merge(windows.pop(index), size)))
                rows += len(piece[-1][1].sample)
            yield Delta(None, delta.schema, piece, delta.clocks)
