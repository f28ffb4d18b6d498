"""Self-contained HTML: the status page, the backtest report, and the parts they are made of."""
