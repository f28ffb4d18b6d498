"""The engine: batches and the time go in, scores and alerts come out.

Nothing here does I/O, reads a clock, starts a thread or draws an unseeded random number.
`stream.py` is the way in.
"""
