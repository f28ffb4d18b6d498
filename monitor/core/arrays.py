"""Array types, and the one way that a kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Keys = NDArray[np.uint64]
Mask = NDArray[np.bool_]
Words = NDArray[np.object_]

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, and release the GIL so that Kafka's heartbeats go on."""
    import numba  # slow, and a process that only reads a file needs none of it

    options = {"nogil": True, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # a read-only install with no writable cache folder
        return cast(F, numba.njit(**options)(function))


def picked(array: NDArray[Any], which: Ints, fill: float | None) -> NDArray[Any]:
    """The array's last axis rearranged, with `fill` where `which` is -1."""
    spare = np.full((*array.shape[:-1], 1), fill, array.dtype)
    return np.ascontiguousarray(np.concatenate([array, spare], axis=-1)[..., which])
