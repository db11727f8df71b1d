"""Speed and slope as they were sent, in our units: where buses and tables meet."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .arrays import Floats


@dataclass(frozen=True)
class Source:
    """Where readings came from. The store keeps this with every run."""

    kind: Literal["bus", "table"]
    speed: str  # MESSAGE.SIGNAL, several joined by "+" for averaged wheels, or a column
    speed_unit: str
    speed_step_kmh: float = 0.0  # the signal's resolution; 0 where it is not known
    slope: str | None = None
    slope_unit: str | None = None
    slope_is_altitude: bool = False

    def __str__(self) -> str:
        slope = f"slope from {self.slope} ({self.slope_unit})" if self.slope else "no slope"
        return f"speed from {self.speed} ({self.speed_unit}), {slope}"


@dataclass(frozen=True)
class Readings:
    """Valid readings in the order they arrived. A row holds a speed, a slope or both; the other is NaN."""

    source: Source
    time_s: Floats  # finite; Unix time where the clock is a date
    speed_kmh: Floats  # negative when reversing
    slope: Floats  # grade in percent, or metres if source.slope_is_altitude
    vehicle: str | None = None  # from a table's own columns
    trip: str | None = None


def joined_readings(batches: Iterable[Readings | None]) -> Readings | None:
    """A bus's batches as one, under the latest source. Metres and percent do not mix."""
    parts = [part for part in batches if part]
    if len(parts) < 2:
        return parts[0] if parts else None
    source = parts[-1].source
    slopes = [
        part.slope if part.source.slope_is_altitude == source.slope_is_altitude else part.slope * np.nan
        for part in parts
    ]
    time_s = np.concatenate([part.time_s for part in parts])
    speed_kmh = np.concatenate([part.speed_kmh for part in parts])
    return Readings(source, time_s, speed_kmh, np.concatenate(slopes))
