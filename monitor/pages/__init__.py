"""Self-contained HTML: the status page, the backtest report, and the parts they are made of."""

from monitor.pages.status import render

__all__ = ["render"]
