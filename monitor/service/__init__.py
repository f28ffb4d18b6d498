"""The long-running monitor: source, decode, judge, checkpoint, deliver. `loop.py` is the way in."""
