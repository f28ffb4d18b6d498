"""A checkpoint is a set of named parts, of which only those that have changed are written."""

import itertools
from collections.abc import Iterable, Mapping

# A stream's state is megabytes, but while a window is open little more than its end changes.
BLOCK_BYTES = 128 << 10

Part = bytes | memoryview


class Changes:
    """Remembers what is saved by its hash, so that no second copy stays in memory."""

    def __init__(self, saved: Iterable[tuple[str, bytes]]) -> None:
        self._hashes = {name: hash(data) for name, data in saved}

    def among(self, parts: Mapping[str, Part]) -> dict[str, bytes]:
        """They count as saved from now on: after a failed write, start over from the store."""
        changed = {}
        for name, data in parts.items():
            if self._hashes.get(name) != (digest := hash(data)):
                self._hashes[name], changed[name] = digest, bytes(data)
        return changed


def in_blocks(name: str, data: bytes) -> dict[str, Part]:
    """The last block is the first that is not full. Any beyond it are left from a longer value."""
    starts, view = range(0, len(data) + 1, BLOCK_BYTES), memoryview(data)
    return {f"{name}/{k}": view[start : start + BLOCK_BYTES] for k, start in enumerate(starts)}


def from_blocks(name: str, saved: Mapping[str, bytes]) -> bytes | None:
    if f"{name}/0" not in saved:
        return None
    blocks = []
    for k in itertools.count():
        blocks.append(saved[f"{name}/{k}"])
        if len(blocks[-1]) < BLOCK_BYTES:
            break
    return b"".join(blocks)
