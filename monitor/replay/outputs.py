"""The files that a replay writes."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import numpy as np
import polars as pl

from monitor.core.alerts import Alert, Result
from monitor.errors import UserError


class Paths(NamedTuple):
    """`-` is standard output."""

    alerts: str | None = None
    scores: str | None = None
    report: str | None = None


class Outputs(NamedTuple):
    alerts: BinaryIO | None
    scores: BinaryIO | None
    report: BinaryIO | None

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
    try:
        with ExitStack() as stack:
            yield Outputs(*(_open(path, stack) if path else None for path in paths))
    except BrokenPipeError:
        raise  # the reader has seen enough
    except OSError as error:
        raise UserError(
            f"cannot write {error.filename or 'the output'}: {error.strerror}"
        ) from None


def refuse_clashes(paths: Mapping[str, str | None], inputs: Iterable[str | None]) -> None:
    """No output, named by its flag, may overwrite an input or another output."""
    taken = {_identity(path): "an input" for path in inputs if path and path != "-"}
    for flag, path in paths.items():
        if path and (user := taken.setdefault(_identity(path), f"--{flag}")) != f"--{flag}":
            raise UserError(f"--{flag} {path} is already used as {user}; name another file")


def _identity(path: str) -> object:
    file = Path(path)
    return (file.stat().st_dev, file.stat().st_ino) if file.is_file() else file.resolve()


def _open(path: str, stack: ExitStack) -> BinaryIO:
    if path == "-":
        return sys.stdout.buffer
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return stack.enter_context(Path(path).open("wb"))
