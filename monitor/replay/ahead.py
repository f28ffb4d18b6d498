"""Reads a large file in a second process, while the first one runs the engine.

A thread would not help, since parsing holds the GIL. Nothing heavy is imported at the top, so
that both processes load their libraries at the same time.
"""

import fcntl
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import IO, TYPE_CHECKING

import msgspec

from monitor.config import values
from monitor.config.stream import StreamSettings
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.core.batch import Batch

Progress = Callable[[float | None], object]
Reading = Callable[[Progress], Iterator["Batch"]]

WORTH_IT = 32 << 20  # bytes; a smaller file is read before a second process has started
PIPE_BYTES = 1 << 20
AHEAD = 16  # batches


@contextmanager
def reading(path: str, settings: StreamSettings) -> Iterator[Reading]:
    """A function that gives what `files.read` would."""
    file = Path(path)
    large = file.is_file() and file.stat().st_size >= WORTH_IT
    if not large or file.suffix == ".parquet" or os.cpu_count() == 1:
        yield partial(_read_here, path, settings)
        return
    written = msgspec.json.encode(settings, enc_hook=_written)
    command = [sys.executable, "-P", "-m", __name__, path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as reader:
        try:
            assert reader.stdin
            with reader.stdin:
                reader.stdin.write(written)
            messages = Queue[bytes](AHEAD)
            Thread(target=_collect, args=(reader.stdout, messages), daemon=True).start()
            yield partial(_receive, reader, messages, path)
        finally:
            reader.kill()


def _read_here(path: str, settings: StreamSettings, progress: Progress) -> Iterator["Batch"]:
    from monitor import files

    return files.read(path, settings, progress=progress)


def _written(value: object) -> str:
    if isinstance(value, values.Span):
        return str(value.records or f"{value.seconds:f}s")
    return f"{value:f}s"


def _collect(pipe: IO[bytes], messages: Queue[bytes]) -> None:
    """A pipe holds less than one batch, so without this each process would wait for the other."""
    with suppress(AttributeError, OSError):  # only Linux can, and only up to a quota
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    with suppress(ValueError):  # the replay has ended, and closed the pipe
        while (size := int.from_bytes(pipe.read(8))) and len(message := pipe.read(size)) == size:
            messages.put(message)
    messages.put(b"")


def _receive(
    reader: "subprocess.Popen[bytes]", messages: Queue[bytes], path: str, progress: Progress
) -> Iterator["Batch"]:
    from monitor.core.batch import Batch
    from monitor.core.packing import unpack

    for message in iter(messages.get, b""):
        share, batch = unpack(message, tuple[float | None, Batch | str])
        if isinstance(batch, str):
            raise UserError(batch)
        progress(share)
        yield batch
    if reader.wait():
        raise UserError(f"the process that was reading {path} ended with {reader.returncode}")


def _send(path: str, settings: StreamSettings, pipe: IO[bytes]) -> None:
    from monitor.core.packing import pack

    def send(share: float | None, batch: "Batch | str") -> None:
        message = pack((share, batch))
        pipe.write(len(message).to_bytes(8) + message)
        pipe.flush()

    shares: list[float | None] = [None]
    try:
        for batch in _read_here(path, settings, shares.append):
            send(shares[-1], batch)
    except UserError as error:
        send(None, str(error))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process answers Ctrl-C
    given = msgspec.json.decode(sys.stdin.read(), type=StreamSettings, dec_hook=values.parse)
    with suppress(BrokenPipeError):
        _send(sys.argv[1], given, sys.stdout.buffer)
