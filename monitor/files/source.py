"""A file or standard input, as bytes or as blocks of lines."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from monitor.decoding.rejects import LARGEST
from monitor.errors import UserError

BLOCK = 2 << 20  # characters a batch


@dataclass
class Source:
    name: str
    stream: io.BufferedReader  # unpacked
    raw: io.BufferedReader
    size: int  # of `raw`; 0 for a pipe

    def head(self) -> bytes:
        return self.stream.peek(4096)

    def share_read(self) -> float | None:
        """None for a pipe, whose length is unknown."""
        if not self.size:
            return None
        return 1 if self.raw.closed else self.raw.tell() / self.size

    def lines(self, encoding: str, errors: str) -> Iterator[list[str]]:
        """Lines without their ends. One past the limit is cut short, though still past it."""
        text = io.TextIOWrapper(
            self.stream, "utf-8-sig" if encoding == "utf-8" else encoding, errors
        )
        rest = ""
        while block := text.read(BLOCK):
            lines = block.split("\n")
            lines[0] = rest + lines[0]
            rest = lines.pop()[: LARGEST + 1]
            if lines:
                yield lines
        if rest:
            yield [rest]


@contextmanager
def opened(path: Path | str) -> Iterator[Source]:
    """`-` is standard input. A fault while the file is read becomes a `UserError`."""
    piped = str(path) == "-"
    name = "standard input" if piped else str(path)
    try:
        with ExitStack() as stack:
            target = sys.stdin.fileno() if piped else Path(path).expanduser()
            stream = raw = stack.enter_context(open(target, "rb", closefd=not piped))
            if raw.peek(2).startswith(b"\x1f\x8b"):
                stream = cast(io.BufferedReader, stack.enter_context(gzip.GzipFile(fileobj=raw)))
            yield Source(name, stream, raw, os.fstat(raw.fileno()).st_size if raw.seekable() else 0)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{name} is a gzip file that is damaged or cut short") from None
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror or error}") from None
    except UnicodeError:
        hint = "name its encoding, such as --encoding cp1252 or utf-16 (`input.encoding`)"
        raise UserError(f"{name} is not text in the expected encoding; {hint}") from None
