"""The work that is done once a window: compare it with what is normal, and keep the incidents.

`judge.py` is the way in.
"""
