"""The files that a command writes. `-` is standard output."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from monitor.errors import UserError


@contextmanager
def opened_to_write(path: str, mode: Literal["wb", "xb"] = "wb") -> Iterator[IO[bytes]]:
    try:
        if path == "-":
            yield sys.stdout.buffer
            return
        target = Path(path).expanduser()
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open(mode) as file:
            yield file
    except BrokenPipeError:
        raise  # whoever reads standard output has seen enough
    except OSError as error:
        name = error.filename or "the output"  # of several open ones, any may have failed
        raise UserError(f"cannot write {name}: {error.strerror}") from None


def refuse_clashes(paths: Mapping[str, str | None], inputs: Iterable[str | None]) -> None:
    """No output, named by its flag, may overwrite an input or another output."""
    taken = {_identity(path): "an input" for path in inputs if path and path != "-"}
    for flag, path in paths.items():
        if path and (user := taken.setdefault(_identity(path), f"--{flag}")) != f"--{flag}":
            raise UserError(f"--{flag} {path} is already used as {user}; name another file")


def _identity(path: str) -> object:
    file = Path(path).expanduser()
    return (file.stat().st_dev, file.stat().st_ino) if file.is_file() else file.resolve()
