"""Cleaning the grade."""

import numpy as np

from cycletap.decoders.arrays import Bools, Floats, Ints

from .gaps import bridge
from .microtrips import DECIMALS
from .settings import MAX_GRADE_STEP_PCT

# No real road keeps exactly one grade for this far, or for this much height.
STUCK_DISTANCE_M = 5000
STUCK_CLIMB_M = 60
NEVER_STEADY_PCT = 6.0  # a milder value that never changed at all may be a test track or a simulation


class StuckSlope:
    """Tells when a slope sensor has died on one value."""

    def __init__(self) -> None:
        self._last_pct = np.nan
        self._held_cm = 0
        self._has_varied = False

    def update(self, grade: Floats, speed_kmh: Floats) -> Bools:
        stuck, known = np.zeros(len(grade), bool), ~np.isnan(grade)
        if not known.any():
            return stuck
        values = grade[known]
        changed = np.abs(np.diff(values, prepend=self._last_pct)) > 1e-9
        road_cm = self._held_cm + np.cumsum(np.nan_to_num(speed_kmh[known] / 0.036).astype(np.int64))
        held_cm = road_cm - np.maximum.accumulate(road_cm * changed)
        has_varied = np.logical_or.accumulate(changed) | self._has_varied
        too_long = (held_cm > 100 * STUCK_DISTANCE_M) | (held_cm * np.abs(values) > 1e4 * STUCK_CLIMB_M)
        stuck[known] = too_long & (has_varied | (np.abs(values) >= NEVER_STEADY_PCT))
        self._last_pct, self._held_cm, self._has_varied = values[-1], held_cm[-1], has_varied[-1]
        return stuck


def clean_grade(raw_pct: Floats, offsets: Ints) -> Floats:
    """Bridge, despike and smooth the grade of each microtrip apart; `offsets` says where each begins."""
    if np.isnan(raw_pct).all():
        return raw_pct
    opens = np.zeros(len(raw_pct) + 1, bool)
    opens[offsets] = True
    grade = raw_pct.copy()
    bridge(grade, apart=opens)

    known = ~np.isnan(grade)
    opens[1:-1] |= known[1:] != known[:-1]
    bounds = np.flatnonzero(opens)
    stretch = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    first, last, here = bounds[stretch], bounds[stretch + 1] - 1, np.arange(len(grade))
    far_back, back, ahead, far_ahead = (np.clip(here + shift, first, last) for shift in (-2, -1, 1, 2))

    median = _median_of_five(grade, grade[far_back], grade[back], grade[ahead], grade[far_ahead])
    grade = np.where(np.abs(grade - median) > MAX_GRADE_STEP_PCT, median, grade)
    grade = (grade[back] + 2 * grade + grade[ahead]) / 4
    units = np.rint(np.nan_to_num(grade) * 10**DECIMALS).astype(np.int64)
    # One unit under the limit, so that it also holds in floating point.
    units = _limit_change(units, stretch, round(MAX_GRADE_STEP_PCT * 10**DECIMALS) - 1)
    return np.where(known, units / 10**DECIMALS, np.nan)


def _limit_change(values: Ints, stretch: Ints, limit: int) -> Ints:
    """Midway between the nearest curves above and below that change by at most `limit` a second."""
    if not ((np.abs(np.diff(values)) > limit) & (np.diff(stretch) == 0)).any():
        return values
    ramp = limit * (np.arange(len(values)) + 10**4 * stretch)  # stretches too far apart to bind each other

    def below(curve: Ints) -> Ints:
        backwards = np.minimum.accumulate((curve + ramp)[::-1])[::-1] - ramp
        return np.minimum(np.minimum.accumulate(curve - ramp) + ramp, backwards)

    return (below(values) - below(-values)) // 2


def _median_of_five(a: Floats, b: Floats, c: Floats, d: Floats, e: Floats) -> Floats:
    low = np.maximum(np.minimum(a, b), np.minimum(c, d))
    high = np.minimum(np.maximum(a, b), np.maximum(c, d))
    return np.clip(e, np.minimum(low, high), np.maximum(low, high))
