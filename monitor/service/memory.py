"""Keeps a process that runs for months quick, and at the size that it needs."""

import ctypes
import gc
import threading
import time

TRIM_SECONDS = 2


def tend() -> None:
    # A batch is many thousand short-lived objects, each of which counts towards a collection.
    gc.freeze()
    gc.set_threshold(100_000)
    # Batches leave holes between the long-lived arrays, which glibc keeps unless it is asked.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):

        def keep_trimming() -> None:
            while True:
                time.sleep(TRIM_SECONDS)
                trim(0)

        threading.Thread(target=keep_trimming, name="trim", daemon=True).start()
