"""The one reader of all text logs: blocks of lines, through the sieve, cut by their layouts."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats, Ints
from ..errors import CycletapError
from ..frames import Frames
from ..ledger import Reason
from .layout import DATA_FRAME, Grammar, Layout, pattern
from .lines import MAX_LINE_BYTES, Bytes, Lines, at_every_byte, blocks, line_ends
from .log import Log
from .sieve import Label, Sieve

SIFT_BYTES = 1 << 20  # sifted at a time, to stay in the processor's cache
BATCH_LINES = 1 << 14  # parsed at a time, likewise

_REMARK = pattern(r"(?:\xef\xbb\xbf)?(?:(?:#|//|;)(?P<any>.*)|[\s,;\"\x1a]*+)")
_PART_OF_A_FRAME = re.compile(r"\d\.\d{3}\d*[) ]|\w#\w")


@dataclass
class Batch:
    """Parsed lines, a row each."""

    numbers: Ints  # in their block, from 0
    rows: Frames  # the fields; of a line that is no data frame, only the time
    kept: Ints  # the rows that are wanted data frames
    counts: Counter[Reason | None]
    damaged: list[tuple[int, str]] = field(default_factory=list)  # line number and text


def read_text(log: Log, grammar: Grammar, origin_s: float = 0.0, deltas: bool = False) -> Iterator[Frames]:
    """The frames of a text log whose times count from `origin_s`, or with `deltas` from the line before."""
    deltas |= log.options.delta_time
    sieve = Sieve()
    lines_read, elapsed_ns, started = 0, 0.0, False

    def parse_block(text: Bytes) -> tuple[int, list[Batch]]:
        count, numbers, lines = _sift(text, sieve)
        parts = (slice(start, start + BATCH_LINES) for start in range(0, len(lines), BATCH_LINES))
        # Every line's delta is needed, so then the sieve learns nothing.
        return count, [_parse(lines[p], numbers[p], grammar, log, None if deltas else sieve) for p in parts]

    for count, batches in log.map(parse_block, blocks(log)):
        log.ledger.add(Reason.FRAMES_READ, count - sum(len(batch.numbers) for batch in batches))
        for batch in batches:
            time_s = batch.rows.time_s
            _account(log, batch, lines_read, started)
            if deltas:  # summed as whole nanoseconds, so that ten steps of 0.1 s make exactly 1 s
                sums_ns = elapsed_ns + np.rint(np.nan_to_num(time_s) * 1e9).cumsum()
                elapsed_ns, time_s[:] = sums_ns[-1], sums_ns / 1e9
            elif not started and _stands_still(time_s[~np.isnan(time_s)]):
                log.warn(
                    "the clock does not advance; if each time counts from the line before "
                    "(candump -td), give --delta-time",
                    "deltas",
                )
            started |= batch.counts[DATA_FRAME] > 0
            time_s += origin_s
            yield batch.rows if len(batch.kept) == len(batch.rows) else batch.rows[batch.kept]
        lines_read += count


def _sift(text: Bytes, sieve: Sieve) -> tuple[int, Ints, Lines]:
    """The count of a block's lines, and those that need parsing with their numbers."""
    count, line_start, parts = 0, 0, []
    for offset in range(0, len(text), SIFT_BYTES):
        edges = np.concatenate([[line_start], line_ends(text[offset : offset + SIFT_BYTES]) + offset])
        lines = Lines(text, edges[:-1], np.diff(edges))
        rows = sieve.sift(lines)
        parts.append((count + rows, lines.starts[rows], lines.lengths[rows]))
        count, line_start = count + len(lines), edges[-1]
    numbers, starts, lengths = np.concatenate(parts, axis=1)
    return count, numbers, Lines(text, starts, lengths)


def _parse(lines: Lines, numbers: Ints, grammar: Grammar, log: Log, sieve: Sieve | None) -> Batch:
    count = len(lines)
    time_s, can_id = np.full(count, np.nan), np.zeros(count, np.uint32)
    channel, length = np.zeros(count, np.uint16), np.zeros(count, np.uint8)
    data, is_kept = np.zeros((count, 8), np.uint8), np.zeros(count, bool)
    channels: dict[str, int] = {}
    labelled: list[tuple[Label, Ints]] = []
    counts: Counter[Reason | None] = Counter()
    damaged = []

    for group in _of_equal_length(lines):
        text = None
        todo = np.ones(len(group), bool)
        while todo[first := int(todo.argmax())]:
            line = lines.string(group[first])
            if len(line) <= MAX_LINE_BYTES and (layout := grammar(line) or _remark(line)):
                text = _columns(lines[group]) if text is None else text
                cut = layout.cut(text, todo)
                todo[cut.rows], rows = False, group[cut.rows]
                counts[layout.kind] += len(rows)
                time_s[rows] = cut.time_s if layout.kind else np.nan
                if cut.data is not None:
                    if layout.length > data.shape[1]:
                        data = np.pad(data, [(0, 0), (0, layout.length - data.shape[1])])
                    data[rows, : layout.length], length[rows] = cut.data.T, layout.length
                    can_id[rows], is_kept[rows] = cut.can_id, True
                    channel[rows] = channels.setdefault(layout.channel, len(channels))
                    labelled.append((layout.label, rows))
            if todo[first]:
                todo[first] = False
                damaged.append((int(numbers[group[first]]), line))

    if log.wanted and labelled:
        is_kept[is_kept] = log.wanted(can_id[is_kept])
        for label, rows in labelled:
            if sieve and len(unwanted := rows[~is_kept[rows]]):
                sieve.learn(lines[unwanted], label)
    fields = Frames(time_s, can_id, channel, length, data, tuple(channels))
    return Batch(numbers, fields, np.flatnonzero(is_kept), counts, sorted(damaged))


def _of_equal_length(lines: Lines) -> list[Ints]:
    # As 16-bit keys, which numpy sorts by radix. Longer lines are refused, so they need no group each.
    order = np.argsort(np.minimum(lines.lengths, 0xFFFF).astype(np.uint16), kind="stable")
    return np.split(order, np.flatnonzero(np.diff(lines.lengths[order])) + 1)


def _columns(lines: Lines) -> Bytes:
    """Lines of equal length, without their newlines, as a column each."""
    length = int(lines.lengths[0])
    rows = at_every_byte(lines.text, f"V{length}")[lines.starts].view(np.uint8).reshape(-1, length)
    return rows.T[:-1].copy()


def _remark(line: str) -> Layout | None:
    return Layout(match, None) if (match := _REMARK(line)) else None


def _account(log: Log, batch: Batch, lines_before: int, started: bool) -> None:
    """Enter a batch in the ledger."""
    for kind, count in batch.counts.items():
        if kind in (Reason.ERROR_FRAMES, Reason.REMOTE_FRAMES):
            log.ledger.add(Reason.FRAMES_READ, count)
        if kind:
            log.ledger.add(kind, count)
    timed = batch.numbers[~np.isnan(batch.rows.time_s)]
    first_frame = 0 if started else timed.min(initial=np.iinfo(np.int64).max)
    for number, line in batch.damaged:
        where = f"line {lines_before + number + 1}"
        if len(line.strip("\0")) > MAX_LINE_BYTES:
            raise CycletapError(
                f"{log.name}: {where} is longer than the limit of {MAX_LINE_BYTES:,} bytes; remove it"
            )
        is_title = number < first_frame and not _PART_OF_A_FRAME.search(line)
        if not is_title:
            log.ledger.add(Reason.DAMAGED_LINES)
            log.warn(f"{where} is damaged and was skipped, like any others: {line.strip()[:60]!a}", "damage")


def _stands_still(time_s: Floats) -> bool:
    """Whether the first times of a log look like the steps between its lines."""
    if len(time_s) < 3 or time_s.max() > 3600:
        return False
    return bool((time_s[0] == 0 < time_s[-1] <= time_s[1]) or (np.diff(time_s) < 0).mean() > 0.25)
