"""The 1 Hz seconds of one recording: what the decoders produce and the store keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Floats
from .readings import Source

MAX_BRIDGE_S = 5  # this many missing seconds can be filled in
MAX_GAP_S = 180  # more missing seconds than this end a run
SENT_DECIMALS = 4  # what `decode` prints and the filter takes, so that a log and its CSV give one cycle

SECOND = np.dtype(
    [
        ("time_s", "<i8"),
        ("speed_kmh", "<f8"),
        ("grade_pct", "<f8"),  # NaN where unknown
        # How many readings each mean holds, so that a second split between two logs can be put together.
        ("speed_readings", "<u4"),
        ("slope_readings", "<u4"),
    ]
)
COLUMNS = SECOND.names or ()
Seconds = np.ndarray[tuple[int], np.dtype[np.void]]


@dataclass(frozen=True)
class Run:
    """A run, or a piece of one: at least one second, in time order, each with a valid speed."""

    vehicle: str
    trip: str  # a table's own label, or ""
    name: str  # RECORDING-NUMBER, shared by the pieces of one run
    source: Source
    seconds: Seconds

    def __len__(self) -> int:
        return len(self.seconds)

    @property
    def recording(self) -> str:
        return self.name.partition("-")[0]

    @property
    def first_s(self) -> int:
        return int(self.seconds["time_s"][0])

    @property
    def last_s(self) -> int:
        return int(self.seconds["time_s"][-1])

    @property
    def distance_km(self) -> float:
        """Each speed counts until the next, unless the gap is too long to bridge."""
        step_s = np.diff(self.seconds["time_s"], append=self.last_s + 1)
        return float(self.seconds["speed_kmh"] @ np.where(step_s > MAX_BRIDGE_S + 1, 1, step_s)) / 3600

    def between(self, from_s: float, to_s: float) -> "Run":
        """The seconds from `from_s` up to but excluding `to_s`, which may be none."""
        start, end = np.searchsorted(self.seconds["time_s"], [from_s, to_s])
        return replace(self, seconds=self.seconds[start:end])

    def dense(self, column: str, from_s: int, to_s: int) -> Floats:
        """A value for every second from `from_s` to `to_s`, NaN where there is none."""
        seconds = self.between(from_s, to_s).seconds
        values = np.full(to_s - from_s, np.nan)
        values[seconds["time_s"] - from_s] = seconds[column].round(SENT_DECIMALS)
        return values


def rejoin(pieces: Sequence[Run]) -> list[Run]:
    """Put together the consecutive pieces of each run."""
    runs: list[list[Run]] = []
    for piece in pieces:
        if runs and runs[-1][-1].name == piece.name and runs[-1][-1].last_s < piece.first_s:
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return [replace(run[-1], seconds=np.concatenate([piece.seconds for piece in run])) for run in runs]
