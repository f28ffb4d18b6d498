"""The one reader of files: CSV, JSON Lines and Parquet, gzipped or not, a batch at a time."""

from monitor.files.reader import read

__all__ = ["read"]
