"""The one reader of all text logs: blocks of lines, through the sieve, cut by their layouts."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Ints
from ..errors import CycletapError
from ..frames import Frames, Wanted
from ..ledger import Reason
from .batch import Batch
from .layout import Grammar
from .lines import MAX_LINE_BYTES, Bytes, Lines, blocks
from .log import Log
from .sieve import Sieve

BATCH_LINES = 1 << 14  # parsed at a time, to stay in the processor's cache
OPENING_LINES = 100  # looked at for a title

_PART_OF_A_FRAME = re.compile(r"\d\.\d{3}\d*[) ]|\w#\w")


class _Parsed(NamedTuple):
    batch: Batch
    numbers: Ints  # of its lines in their block, from 0
    kept: Ints  # its rows that are wanted data frames


def read_text(log: Log, grammar: Grammar, origin_s: float = 0.0, deltas: bool = False) -> Iterator[Frames]:
    """The frames of a text log whose times count from `origin_s`, or with `deltas` from the line before."""
    opening = [grammar(line) for line in log.first_lines[:OPENING_LINES]]
    title_lines = next((number for number, layout in enumerate(opening) if layout), 0)
    deltas = deltas or log.options.delta_time
    sieve = Sieve()

    def parse(text: Bytes) -> tuple[int, list[_Parsed]]:
        count, numbers, lines = sieve.sift(text)
        parts = [slice(start, start + BATCH_LINES) for start in range(0, len(lines), BATCH_LINES)]
        learner = None if deltas else sieve  # every line's delta is needed
        return count, [_parse(lines[part], numbers[part], grammar, log.wanted, learner) for part in parts]

    lines_read, elapsed_ns = 0, 0.0
    for count, parsed in log.map(parse, blocks(log)):
        log.ledger.add(Reason.FRAMES_READ, count - sum(len(numbers) for _, numbers, _ in parsed))
        for batch, numbers, kept in parsed:
            _count(batch, log)
            for row, line in sorted(batch.damaged):
                _report(line, lines_read + int(numbers[row]) + 1, title_lines, log)
            if deltas:  # summed as whole nanoseconds, so that ten steps of 0.1 s make exactly 1 s
                sums_ns = elapsed_ns + np.rint(batch.time_s * 1e9).cumsum()
                elapsed_ns, batch.time_s = sums_ns[-1], sums_ns / 1e9
            batch.time_s += origin_s
            yield batch.frames if len(kept) == len(numbers) else batch.frames[kept]
        lines_read += count


def _parse(
    lines: Lines, numbers: Ints, grammar: Grammar, wanted: Wanted | None, sieve: Sieve | None
) -> _Parsed:
    batch = Batch(lines, grammar)
    is_kept = batch.is_data & wanted(batch.can_id) if wanted else batch.is_data
    for label, rows in batch.labelled:
        if sieve and len(unwanted := rows[~is_kept[rows]]):
            sieve.learn(lines[unwanted], label)
    return _Parsed(batch, numbers, np.flatnonzero(is_kept))


def _count(batch: Batch, log: Log) -> None:
    for kind, count in batch.counts.items():
        if kind:
            log.ledger.add(kind, count)
        if kind in (Reason.ERROR_FRAMES, Reason.REMOTE_FRAMES):
            log.ledger.add(Reason.FRAMES_READ, count)


def _report(line: str, number: int, title_lines: int, log: Log) -> None:
    """Account for a line that the grammar could not explain."""
    if len(line.replace("\0", "")) > MAX_LINE_BYTES:
        raise CycletapError(
            f"{log.name}: line {number} is longer than the limit of {MAX_LINE_BYTES:,} bytes; remove it"
        )
    if number > title_lines or _PART_OF_A_FRAME.search(line):
        log.ledger.add(Reason.DAMAGED_LINES)
        log.warn(f"line {number} is damaged and was skipped: {line.strip()[:60]!a}", "damage")
