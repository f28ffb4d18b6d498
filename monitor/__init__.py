"""Drift and novelty alerts for streams of records."""
