"""Passing over the lines of unwanted messages, which are most of a log, without parsing them."""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Ints
from .lines import Lines, at_every_byte

Label = tuple[int, int]  # the columns that hold a line's channel and id, with their delimiters

MAX_LABELS = 16
_SLOT_BITS = 17
_MIXER = np.uint64(0x9E37_79B9_7F4A_7C15)  # 2**64 over the golden ratio


class Sieve:
    """Knows a line as unwanted when a sound, unwanted line had the same label in the same columns, and
    the same length. All else goes on to the parser, so a line that is cut, joined or new is never missed.

    Threads share it without a lock: a lost update only sends a few more lines to the parser.
    """

    def __init__(self) -> None:
        self._unwanted = np.ones(1 << _SLOT_BITS, np.uint64)
        self._catches: dict[Label, int] = {}

    def learn(self, unwanted: Lines, label: Label) -> None:
        keys = _keys(unwanted, label)
        self._unwanted[_slots(keys)] = keys
        self._catches = {label: len(unwanted)} | self._catches

    def sift(self, lines: Lines) -> Ints:
        """The rows that need parsing."""
        rows, catches = np.arange(len(lines)), self._catches
        caught = {}
        for label in sorted(catches, key=catches.__getitem__, reverse=True)[:MAX_LABELS]:
            keys = _keys(lines, label)
            passed = np.flatnonzero(self._unwanted.take(_slots(keys)) != keys)
            if len(passed) < len(lines):
                caught[label] = len(lines) - len(passed)
                rows, lines = rows[passed], lines[passed]
        self._catches = caught
        return rows


def _keys(lines: Lines, label: Label) -> NDArray[np.uint64]:
    """A 64-bit hash of each line's length and label."""
    start, end = label
    keys = (lines.lengths + (start << 20 | end << 40)).view(np.uint64) * _MIXER
    if len(lines.text) < end + 8:
        return keys
    starts = np.minimum(lines.starts, len(lines.text) - end - 8)  # the last lines may be too short
    for column in range(start, end, 8):
        word = at_every_byte(lines.text[column:], "<u8")[starts]
        if column + 8 > end:
            word <<= 8 * (column + 8 - end)
        keys ^= word
        keys ^= keys >> 32
        keys *= _MIXER
    return keys


def _slots(keys: NDArray[np.uint64]) -> Ints:
    return (keys >> 64 - _SLOT_BITS).view(np.int64)
