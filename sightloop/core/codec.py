"""Typed values to bytes and back, for sockets and for the run's records. No pickle."""

import hashlib
import zlib
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np


def to_parts(value: object) -> list[Any]:
    """A MessagePack header, then each array's own memory, uncopied."""
    arrays: list[np.ndarray] = []

    def set_aside(array: np.ndarray) -> tuple[int, str, tuple[int, ...]]:
        arrays.append(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        return len(arrays), array.dtype.str, array.shape

    header = msgspec.msgpack.encode(value, enc_hook=set_aside)
    return [header, *(array.data for array in arrays)]


def from_parts(parts: Sequence[Any], kind: Any) -> Any:
    def take_up(_: type, reference: Any) -> np.ndarray:
        position, dtype, shape = reference
        return np.frombuffer(parts[position], dtype).reshape(shape)

    return msgspec.msgpack.decode(parts[0], type=kind, dec_hook=take_up)


def to_bytes(value: object) -> bytes:
    return msgspec.msgpack.encode(to_parts(value))


def from_bytes(blob: bytes, kind: Any) -> Any:
    return from_parts(msgspec.msgpack.decode(blob, type=list[bytes]), kind)


def to_checked_bytes(value: object) -> bytes:
    """With a checksum in front, for what is stored."""
    content = to_bytes(value)
    return zlib.crc32(content).to_bytes(4) + content


def from_checked_bytes(blob: bytes, kind: Any) -> Any:
    """None if it is damaged."""
    checksum, content = blob[:4], blob[4:]
    return from_bytes(content, kind) if zlib.crc32(content).to_bytes(4) == checksum else None


def digest(*values: object) -> str:
    """A name that differs whenever they do."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]
