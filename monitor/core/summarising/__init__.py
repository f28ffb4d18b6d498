"""The work that is done for every record: give it a type, a window and a score, and sum it up.

`summariser.py` is the way in.
"""
