"""Lines of text to fields, one layout after another."""

from collections import Counter

import numpy as np

from ..arrays import Ints
from ..frames import Frames
from ..ledger import Reason
from .layout import Cut, Grammar, Layout, pattern
from .lines import MAX_LINE_BYTES, Lines, rows_at
from .sieve import Label

# A spreadsheet's #VALUE! starts no comment.
_REMARK = pattern(r"(?:#(?![\w/]++[!?,;])|//)(?P<any>.*)|[\s,;\"\x1a]*+")


class Batch:
    """Parsed lines, a row each. A line that is no data frame has only a time, or 0."""

    def __init__(self, lines: Lines, grammar: Grammar) -> None:
        count = len(lines)
        self.time_s = np.zeros(count)
        self.can_id = np.zeros(count, np.uint32)
        self.is_data = np.zeros(count, bool)
        self.counts: Counter[Reason | None] = Counter()
        self.labelled: list[tuple[Label, Ints]] = []  # the data frames' rows, by layout
        self.damaged: list[tuple[int, str]] = []  # row and text
        self._channel = np.zeros(count, np.uint16)
        self._channel_numbers: dict[str, int] = {}
        self._length = np.zeros(count, np.uint8)
        self._data = np.zeros((count, 8), np.uint8)
        for rows in _of_equal_length(lines):
            self._parse(lines[rows], rows, grammar)

    @property
    def frames(self) -> Frames:
        columns = self.time_s, self.can_id, self._channel, self._length, self._data
        return Frames(*columns, tuple(self._channel_numbers))

    def _parse(self, lines: Lines, rows: Ints, grammar: Grammar) -> None:
        """Explain the first line that is left, cut all that are like it, and so on."""
        text = rows_at(lines.text, lines.starts, int(lines.lengths[0])).T[:-1].copy()
        is_left = np.ones(len(lines), bool)
        while is_left[first := int(is_left.argmax())]:
            line = lines.string(first)
            if len(line) <= MAX_LINE_BYTES and (layout := grammar(line) or _remark(line)):
                cut = layout.cut(text, is_left)
                is_left[cut.rows] = False
                self._add(layout, cut, rows[cut.rows])
            if is_left[first]:
                is_left[first] = False
                self.damaged.append((int(rows[first]), line))

    def _add(self, layout: Layout, cut: Cut, rows: Ints) -> None:
        self.counts[layout.kind] += len(rows)
        self.time_s[rows] = cut.time_s
        if cut.data is None:
            return
        if (missing := layout.length - self._data.shape[1]) > 0:
            self._data = np.pad(self._data, [(0, 0), (0, missing)])
        self._data[rows, : layout.length] = cut.data.T
        self._length[rows] = layout.length
        self._channel[rows] = self._channel_numbers.setdefault(layout.channel, len(self._channel_numbers))
        self.can_id[rows] = cut.can_id
        self.is_data[rows] = True
        self.labelled.append((layout.label, rows))


def _of_equal_length(lines: Lines) -> list[Ints]:
    # As 16-bit keys, which numpy sorts by radix.
    order = np.argsort(lines.lengths.astype(np.uint16), kind="stable")
    return np.split(order, np.flatnonzero(np.diff(lines.lengths[order])) + 1)


def _remark(line: str) -> Layout | None:
    """A comment or an empty row."""
    return Layout(match, None) if (match := _REMARK(line)) else None
