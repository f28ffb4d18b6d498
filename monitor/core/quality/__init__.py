"""Faults that need a rule of their own: a stuck sensor, a change of unit, silence.

Missing values, invalid values and rejected records are channels, judged like any other.
"""
