"""The versioned bytes in which features and judges are stored."""

from typing import ClassVar, Self

import msgspec


class StaleFormatError(Exception):
    """The bytes come from another version: extract the features, or learn the judge, again."""


class Stored(msgspec.Struct, frozen=True):
    """Plain data that is stored as one version byte followed by MessagePack."""

    VERSION: ClassVar[int]

    def to_bytes(self) -> bytes:
        return bytes([self.VERSION]) + msgspec.msgpack.encode(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        if data[0] != cls.VERSION:
            raise StaleFormatError(f"{cls.__name__} format {data[0]} is not {cls.VERSION}.")
        return msgspec.msgpack.decode(memoryview(data)[1:], type=cls)
