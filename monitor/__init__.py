"""Drift and novelty alerts for streams of records. `Monitor` is the way in from Python."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from monitor.api import Alert, Monitor, Result, Snapshot, UserError

__all__ = ["Alert", "Monitor", "Result", "Snapshot", "UserError"]


def __getattr__(name: str) -> object:
    """The engine is imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("monitor.api"), name)
