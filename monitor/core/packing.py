"""Typed structs to MessagePack and back, with arrays as bytes and frames as Arrow."""

import io
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

T = TypeVar("T")


def pack(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_plain)


def unpack(data: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_restored)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        content = value.ravel().tolist() if value.dtype == object else value.tobytes()
        return value.dtype.str, value.shape, content
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, pl.DataFrame):
        return value.write_ipc(None).getvalue()
    raise NotImplementedError(f"{type(value).__name__} is not plain data")


def _restored(kind: type, value: Any) -> object:
    if kind is pl.DataFrame:
        return pl.read_ipc(io.BytesIO(value))
    dtype, shape, content = value
    if isinstance(content, list):
        return np.array(content, dtype=object).reshape(shape)
    return np.frombuffer(content, dtype).reshape(shape).copy()
