"""Mending a speed trace without flattening the driving in it.

Every rule looks only a bounded way along the trace and never past a long stop, which is what lets the
detector work on any batching.
"""

from typing import NamedTuple

import numpy as np

from cycletap.decoders.arrays import Bools, Floats, mask_within, stretches
from cycletap.decoders.ledger import Reason
from cycletap.decoders.runs import MAX_BRIDGE_S, MAX_GAP_S

from .settings import MAX_IDLE_S, TripSettings

SUDDEN_MPS2 = 3.0
HELD_S = 30  # a value held this long and then left suddenly was frozen
FROZEN_S = 600  # no driver holds one value this long, and no dropout is believed to last longer


class Repaired(NamedTuple):
    speed_kmh: Floats  # NaN where nothing can be known
    marks: dict[Reason, Bools]  # the seconds to count under each reason


def repair(raw_kmh: Floats, from_table: bool, settings: TripSettings) -> Repaired:
    """Fill short gaps, mend impossible steps and void what a faulty sensor made up."""
    speed = np.where(raw_kmh < settings.rest_kmh, 0.0, raw_kmh)
    standing = _standing(speed, settings) if from_table else np.zeros(len(speed), bool)
    speed[standing] = 0.0
    bridged = _bridge(speed)
    as_sent = speed.copy()

    speed[_spikes(speed, settings)] = np.nan
    _bridge(speed)
    false_zeros, frozen = _stuck(speed, settings)
    speed[false_zeros | frozen] = np.nan
    _bridge(speed)
    speed = _limit_steps(speed, settings)

    lost = np.isnan(speed)
    marks = {
        Reason.GAPS: np.isnan(as_sent),
        Reason.STANDING: standing,
        Reason.BRIDGED: bridged,
        Reason.SPIKES: np.abs(speed - as_sent) > 0.01,
        Reason.FALSE_ZEROS: false_zeros & lost,
        Reason.FROZEN: frozen & lost,
    }
    return Repaired(speed, marks)


def short_gaps(values: Floats) -> Bools:
    """The missing seconds that are few enough to fill, and have a value on both sides."""
    starts, ends = stretches(np.isnan(values))
    short = (ends - starts <= MAX_BRIDGE_S) & (starts > 0) & (ends < len(values))
    return mask_within(len(values), starts[short], ends[short])


def fill(values: Floats, gaps: Bools) -> None:
    known = np.flatnonzero(~np.isnan(values))
    if gaps.any():
        values[gaps] = np.interp(np.flatnonzero(gaps), known, values[known])


def _bridge(speed: Floats) -> Bools:
    gaps = short_gaps(speed)
    fill(speed, gaps)
    return gaps


def _standing(speed: Floats, settings: TripSettings) -> Bools:
    """Gaps between two slow rows: GPS loggers leave out the time spent standing."""
    starts, ends = stretches(np.isnan(speed))
    slow = np.pad(speed < settings.standing_kmh, 1)
    standing = (ends - starts > MAX_BRIDGE_S) & (ends - starts <= MAX_GAP_S) & slow[starts] & slow[ends + 1]
    return mask_within(len(speed), starts[standing], ends[standing])


def _spikes(speed: Floats, settings: TripSettings) -> Bools:
    """The seconds between an impossible step and a step, close by, that takes most of it back."""
    step = np.diff(speed)
    spikes = np.zeros(len(speed), bool)
    paired = -1
    for at in np.flatnonzero(settings.impossible(step)).tolist():
        if at <= paired:
            continue
        near = range(max(at - MAX_BRIDGE_S, paired + 1), min(at + MAX_BRIDGE_S + 1, len(step)))
        returns = [other for other in near if step[other] / step[at] < -0.6]
        if returns:
            first, paired = sorted([at, min(returns, key=lambda other: abs(other - at - 0.25))])
            spikes[first + 1 : paired + 1] = True
    return spikes & ~np.isnan(speed)


def _stuck(speed: Floats, settings: TripSettings) -> tuple[Bools, Bools]:
    """False zeros and frozen speeds: one value, repeated, that the steps around it give away."""
    step = np.diff(speed, prepend=np.nan, append=np.nan)
    changes = np.flatnonzero(step != 0)
    starts, ends = changes[:-1], changes[1:]
    entry, leaving, length = step[starts], step[ends], ends - starts
    zero, moving = speed[starts] == 0, speed[starts] > 0

    # After a gentle halt the stop is real, and a somewhat sharp start is only a late reading.
    halted = ~(entry < -settings.max_rise_kmh)
    dropped = zero & settings.impossible(entry)
    jumped = zero & (leaving > np.where(halted, settings.max_fall_kmh, settings.max_rise_kmh))
    false_from = np.maximum(starts + (halted & (length > MAX_BRIDGE_S)), ends - MAX_IDLE_S)
    false_zeros = mask_within(len(speed), starts[dropped], np.minimum(ends, starts + FROZEN_S)[dropped])
    false_zeros |= mask_within(len(speed), false_from[jumped], ends[jumped])

    sudden = (length >= HELD_S) & (np.abs(leaving) > SUDDEN_MPS2 * 3.6)
    frozen = moving & (settings.impossible(leaving) | sudden | (length >= FROZEN_S))
    return false_zeros, mask_within(len(speed), starts[frozen] + 1, ends[frozen])


def _limit_steps(speed: Floats, settings: TripSettings) -> Floats:
    """Lower the high side of each step that is still impossible, until it is not."""
    step = np.diff(speed)
    too_steep = np.flatnonzero(settings.impossible(step)).tolist()
    for at in too_steep:
        while at < len(step) and speed[at + 1] > speed[at] + settings.max_rise_kmh:
            speed[at + 1] = speed[at] + settings.max_rise_kmh
            at += 1
    for at in reversed(too_steep):
        while at >= 0 and speed[at] > speed[at + 1] + settings.max_fall_kmh:
            speed[at] = speed[at + 1] + settings.max_fall_kmh
            at -= 1
    return speed
