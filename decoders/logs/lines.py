"""A text log as blocks of whole lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..arrays import Ints
from ..files import CutShort
from .log import Log

Bytes = NDArray[np.uint8]

MAX_LINE_BYTES = 1 << 16
FIRST_BLOCK_BYTES = 1 << 18
BLOCK_BYTES = 1 << 22
NEWLINE = ord("\n")


@dataclass(frozen=True)
class Lines:
    """Some of the lines of a block."""

    text: Bytes
    starts: Ints
    lengths: Ints  # with the newline

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | Ints) -> "Lines":
        return Lines(self.text, self.starts[rows], self.lengths[rows])

    def string(self, row: int) -> str:
        """One line, a character to a byte, so that its columns are those of the array."""
        start = self.starts[row]
        return self.text[start : start + self.lengths[row] - 1].tobytes().decode("latin-1")


def at_every_byte(data: Bytes, dtype: DTypeLike) -> NDArray[Any]:
    """A view whose item n begins at byte n: indexing it fetches unaligned fields in one step."""
    return np.ndarray(max(0, len(data) - np.dtype(dtype).itemsize + 1), dtype, data, strides=(1,))


def line_ends(text: Bytes) -> Ints:
    """The position after each newline."""
    return np.flatnonzero(text == NEWLINE) + 1


def blocks(log: Log) -> Iterator[Bytes]:
    """Blocks that end in a newline. They start small, since every line of the first is parsed."""
    size, unfinished, ended = FIRST_BLOCK_BYTES, b"", False
    while not ended:
        block = np.empty(len(unfinished) + size, np.uint8)
        block.data[: len(unfinished)] = unfinished
        filled, ended = _fill(log, block, len(unfinished))
        tail = block[max(0, filled - MAX_LINE_BYTES - 1) : filled].tobytes()
        if b"\n" not in tail:
            tail = block[:filled].tobytes()
        unfinished = tail[tail.rfind(b"\n") + 1 :]
        if filled > len(unfinished):
            yield block[: filled - len(unfinished)]
        if unfinished.endswith(b"\0"):  # a power cut leaves long runs of zeros
            unfinished = unfinished.rstrip(b"\0") + b"\0"
        ended |= len(unfinished) > MAX_LINE_BYTES  # the parser refuses it, knowing its line number
        size = min(2 * size, BLOCK_BYTES)
    if unfinished:
        yield np.frombuffer(unfinished + b"\n", np.uint8)


def _fill(log: Log, block: Bytes, filled: int) -> tuple[int, bool]:
    """Read until the block is full, or once from a pipe. Gives its length, and whether the log ended."""
    try:
        while count := log.stream.readinto1(block.data[filled:]):
            filled += count
            if log.is_pipe or filled == len(block):
                return filled, False
    except CutShort as cut:
        log.warn_cut_short(cut)
    return filled, True
