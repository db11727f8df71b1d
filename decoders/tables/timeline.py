"""Choosing the column of time, by its name and its first rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..errors import CycletapError
from ..options import SourceOptions
from .arrow import Cells, as_text, count_matches
from .columns import alternatives
from .headings import SECONDS_PER_UNIT, SETTLED, Heading, heading, time_unit
from .numbers import LargeNumbers
from .sheet import Batch, Column, Sheet
from .times import Clock, Counter, Stamps, UnitNeeded, is_clock_text, usual_step

COARSE_STEP_S = 30
COARSE_REPEATS = 5


class Timeline(NamedTuple):
    column: Column
    read: Clock


def choose_time(
    sheet: Sheet,
    found: dict[Column, Heading],
    dates: list[Column],
    sample: Batch,
    speed: Column,
    options: SourceOptions,
) -> Timeline:
    """The column that tells the most rows apart, among those named as a time."""
    if options.time_unit and not time_unit(options.time_unit):
        raise CycletapError(
            f"unknown --time-unit {options.time_unit!r}; use one of {', '.join(SECONDS_PER_UNIT)}"
        )
    stamped = [column for column in dates if _is_stamped(column, sample)]
    if not options.time:
        found = found | {column: heading(column.name) for column in stamped}
    days = min(dates, key=lambda column: _variety(sample[column]), default=None)
    most = max((_variety(sample[column]) for column in found), default=0) if len(found) > 1 else 0

    def rank(column: Column) -> tuple[bool, bool, float]:
        score = found[column].score
        return score == SETTLED, most > 0 and _variety(sample[column]) > 0.8 * most, score

    def clock(column: Column) -> Callable[[], Clock]:
        return lambda: _clock(sheet, column, found[column], days, sample, speed, options)

    named = sorted(
        (column for column in found if found[column].score or options.time), key=rank, reverse=True
    )
    faults = []
    for column in named:
        if found[column].score < 0.5 and not (options.time or _is_stamped(column, sample)):
            continue  # a nameless first column is time only if it looks it
        if not (fault := _fault(clock(column)()(sample), sample, column, speed)):
            return Timeline(column, clock(column)())
        faults.append(f"column {sheet.label(column)!r} {fault}")
    others = [
        column for column in found if column not in named and _is_clock(clock(column), sample, column, speed)
    ]
    raise sheet.fault(
        f"{faults[0] if faults else f'no column of time among {sheet.listing()}'}; give "
        f"{alternatives(sheet, '--time', others) or '--time COLUMN'}, or --sample-rate with the rows a second"
    )


def _clock(
    sheet: Sheet,
    column: Column,
    said: Heading,
    days: Column | None,
    sample: Batch,
    speed: Column,
    options: SourceOptions,
) -> Clock:
    name = f"{sheet.name}, column {sheet.label(column)!r}"
    if _is_stamped(column, sample):
        alone = Stamps(column, None, name, options)
        if days is None or days == column or not _are_days(sample[days]):
            return alone
        alone(sample)
        return Stamps(column, None if alone.has_date else days, name, options)
    numbers = LargeNumbers(name, sample[speed])
    plain = heading(speed.name).score == SETTLED and column.name.lower() == "time"  # as good as time_s
    return Counter(column, numbers, sample[column], time_unit(options.time_unit) or said.unit, plain, options)


def _fault(time_s: Floats, sample: Batch, column: Column, speed: Column) -> str | None:
    known = time_s[np.isfinite(time_s)]
    if not len(known):
        example = next((cell for cell in as_text(sample[column][:100]).to_pylist() if cell), "")
        return f"holds no times that can be read (the first is {example[:60]!r})"
    step_s, different = usual_step(known), len(np.unique(known))
    is_fleet = any(heading(other.name).role == "vehicle" and _variety(sample[other]) > 1 for other in sample)
    per_time = min(len(known), len(sample[speed]) - sample[speed].null_count) / different
    if per_time > COARSE_REPEATS and (not step_s or (step_s >= COARSE_STEP_S and not is_fleet)):
        return f"repeats each time for {len(known) // different:,} rows, as if a spreadsheet had rounded it"
    return None


def _is_clock(new_clock: Callable[[], Clock], sample: Batch, column: Column, speed: Column) -> bool:
    try:
        return not _fault(new_clock()(sample), sample, column, speed)
    except UnitNeeded:
        return True


def _is_stamped(column: Column, sample: Batch) -> bool:
    return column.holds_times or is_clock_text(sample[column])


def _are_days(cells: Cells) -> bool:
    first = cells.drop_null()[:100]
    return count_matches(first, r"\d\D+\d.*\d|\d{5}") > 0 and not count_matches(
        first, r"[1-9]0?:\d\d|:0?[1-9]"
    )


def _variety(cells: Cells) -> int:
    return len(as_text(cells).unique())
