"""The files that a replay writes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple

import msgspec
import numpy as np
import polars as pl

from monitor.core.alerts import Alert, Result
from monitor.files.writing import opened_to_write, refuse_clashes


class Paths(NamedTuple):
    """`-` is standard output."""

    alerts: str | None = None
    scores: str | None = None
    report: str | None = None


class Outputs(NamedTuple):
    alerts: IO[bytes] | None
    scores: IO[bytes] | None
    report: IO[bytes] | None

    def write_alerts(self, alerts: Sequence[Alert]) -> None:
        if self.alerts and alerts:
            self.alerts.write(msgspec.json.Encoder().encode_lines(alerts))
            self.alerts.flush()

    def write_scores(self, result: Result, before: int) -> None:
        """`before` records came earlier."""
        if not self.scores:
            return
        count = len(result.score)
        places = np.zeros(count, np.int64)  # in `blamed`
        places[list(result.flags)] = np.arange(1, len(result.flags) + 1)
        blamed = [(), *(flag.features for flag in result.flags.values())]
        lines = {
            "record": np.arange(before + 1, before + count + 1),
            "score": pl.Series(result.score, nan_to_null=True),
            "novel": result.novel,
            "features": pl.Series(blamed, dtype=pl.List(pl.String)).gather(places),
        }
        self.scores.write(pl.DataFrame(lines).write_ndjson().encode())


@contextmanager
def created(paths: Paths, inputs: Iterable[str | None]) -> Iterator[Outputs]:
    """Opened before the work starts, so that a wrong path costs no time."""
    refuse_clashes(paths._asdict(), inputs)
    with ExitStack() as stack:
        yield Outputs(*(stack.enter_context(opened_to_write(p)) if p else None for p in paths))
