"""Drift, by one mechanism: whatever can change is a channel, one number a window.

`gauge` turns a window's rows into a reading of every channel, `tracker` compares readings with the
`fit` of their `history`, and `explain` puts an alarm into the field's own units.
"""
