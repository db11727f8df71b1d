"""Where a value lies in a payload, and how to take it out of many payloads at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Bits:
    """A bit field, numbered as in a DBC: a big-endian field starts at its most significant bit."""

    start: int
    length: int
    big_endian: bool = False
    signed: bool = False
    is_float: bool = False

    @cached_property
    def size(self) -> int:
        """The bytes that a payload needs to hold the field."""
        return (self._first_bit + self.length + 7) // 8

    @property
    def footprint(self) -> int:
        """A number with a bit set for each payload bit that the field covers."""
        ones = (1 << self.length) - 1
        if not self.big_endian:
            return ones << self.start
        return int.from_bytes((ones << self._spare_bits).to_bytes(self.size, "big"), "little")

    def extract(self, data: NDArray[np.uint8]) -> NDArray[Any]:
        """The raw value in each row of bytes: unsigned, signed or floating, as the field is."""
        columns = range(self.start // 8, self.size)
        lowest, *higher = reversed(columns) if self.big_endian else columns
        raw = data[:, lowest].astype(np.uint64) >> self._spare_bits
        for place, column in enumerate(higher, 1):
            raw |= data[:, column].astype(np.uint64) << (8 * place - self._spare_bits)
        raw <<= 64 - self.length  # drops the neighbour's bits, and puts the sign where numpy expects it
        if self.is_float:
            return (
                raw.view(np.float64) if self.length == 64 else (raw >> 32).astype(np.uint32).view(np.float32)
            )
        return (raw.view(np.int64) if self.signed else raw) >> (64 - self.length)

    @property
    def _first_bit(self) -> int:
        """The start, counted in the field's own direction."""
        return self.start ^ 7 if self.big_endian else self.start

    @cached_property
    def _spare_bits(self) -> int:
        """The bits below the field in its least significant byte."""
        return -(self._first_bit + self.length) % 8 if self.big_endian else self.start % 8
