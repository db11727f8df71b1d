"""Smoothing of speed, which by default only takes the stairs out of a coarse signal, and of grade."""

import numpy as np

from cycletap.decoders.arrays import Bools, Floats, Ints, mask_within, stretches

from .microtrips import DECIMALS
from .repair import fill, short_gaps
from .settings import MAX_GRADE_STEP_PCT, TripSettings

COMMON_STEPS_KMH = (1.0, 1.609344, 3.6)  # whole km/h, mph and m/s
STUCK_S = 120
STUCK_PCT = 2.0  # no real road stays this steep without a ripple for two minutes


def soften_steps(speed: Floats, step_kmh: float, settings: TripSettings) -> Floats:
    """Undo the acceleration noise that rounding adds, moving no value by more than part of a step."""
    step = np.full(len(speed), step_kmh)
    for common in COMMON_STEPS_KMH:
        # A signal's declared step can be finer than its true one, and tables declare none.
        whole = np.abs(speed - np.rint(speed / common) * common) < 0.006
        step[(_window_sums(whole, 7) == 7) & (step < common)] = common
    bend = np.nan_to_num(np.diff(np.pad(speed, 1, constant_values=np.nan), 2))
    # A bend of one step is what rounding makes of a straight line; a sharper one is real driving.
    return speed + bend / 4 * ((np.abs(bend) <= 1.5 * step) & (speed > settings.rest_kmh + step))


def moving_average(speed: Floats, width: int) -> Floats:
    """The first paper's filter. Beside a gap it averages the seconds that there are."""
    smoothed = speed.copy()
    for start, end in zip(*stretches(~np.isnan(speed)), strict=True):
        part = speed[start:end]
        smoothed[start:end] = _window_sums(part, width) / _window_sums(np.ones(len(part)), width)
    return smoothed


def creeping(speed: Floats, settings: TripSettings) -> Bools:
    """Motion that never reaches walking pace."""
    starts, ends = stretches(speed > 0)
    walking = np.append(0, np.cumsum(speed >= settings.creep_kmh))
    creep = walking[ends] == walking[starts]
    return mask_within(len(speed), starts[creep], ends[creep])


def stuck_grade(grade: Floats, speed: Floats) -> Bools:
    """Where a slope sensor repeats one steep value while the vehicle drives on."""
    starts, ends = stretches(
        (np.diff(grade, prepend=np.nan) == 0) & (np.abs(grade) >= STUCK_PCT) & (speed > 0)
    )
    stuck = ends - starts >= STUCK_S
    return mask_within(len(grade), starts[stuck], ends[stuck])


def clean_grade(raw_pct: Floats, offsets: Ints) -> Floats:
    """Bridge, despike and smooth the grade of each microtrip apart; `offsets` says where each begins."""
    if np.isnan(raw_pct).all():
        return raw_pct
    opens = np.zeros(len(raw_pct) + 1, bool)
    opens[offsets] = True
    gaps = short_gaps(raw_pct)
    starts, ends = stretches(gaps)
    opened = np.cumsum(opens)
    within = opened[starts - 1] == opened[ends]
    grade = raw_pct.copy()
    fill(grade, mask_within(len(grade), starts[within], ends[within]))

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


def _window_sums(values: Floats | Bools, width: int) -> Floats:
    padded = np.pad(values.astype(float), width // 2)
    return sum((padded[shift : shift + len(values)] for shift in range(width)), np.zeros(len(values)))
