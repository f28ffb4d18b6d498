"""The long-running monitor: source, decode, judge, checkpoint, deliver.

`process.py` is the way in. `loop.py` turns either `single.py` or the roles in `replicas/`.
"""
