"""The frames held back until the signals are chosen."""

import numpy as np

from ..frames import Frames

LOOK_EVERY_S = 30.0
LOOK_EVERY_FRAMES = 25_000
MAX_LOOKS = 20


class Prefix:
    """A bounded buffer that says when to look at it: at frames fixed by the data, however they were batched."""

    def __init__(self, width: int) -> None:
        self._width = max(width, 8)
        self._channels: dict[str, int] = {}
        self._batches: list[Frames] = []
        self._looks = 0
        self._last_look_s: float | None = None
        self._frames_since_look = 0

    @property
    def is_full(self) -> bool:
        return self._looks >= MAX_LOOKS

    def fill(self, frames: Frames) -> tuple[int, bool]:
        """Hold frames up to the next look. Returns how many were taken, and whether the look is due."""
        if self._last_look_s is None:
            self._last_look_s = float(frames.time_s[0])
        room = LOOK_EVERY_FRAMES - self._frames_since_look
        late = np.flatnonzero(abs(frames.time_s[:room] - self._last_look_s) >= LOOK_EVERY_S)
        taken = int(late[0]) + 1 if len(late) else min(room, len(frames))
        self.hold(frames[:taken])
        self._frames_since_look += taken
        is_due = len(late) > 0 or taken == room
        if is_due:
            self._looks += 1
            self._last_look_s, self._frames_since_look = float(frames.time_s[taken - 1]), 0
        return taken, is_due

    def hold(self, frames: Frames) -> None:
        # Batches number their channels as they like, and differ in width.
        numbers = [self._channels.setdefault(name, len(self._channels)) for name in frames.channel_names]
        channel = np.array(numbers, np.uint16)[frames.channel]
        data = np.zeros((len(frames), self._width), np.uint8)
        data[:, : frames.data.shape[1]] = frames.data[:, : self._width]
        self._batches.append(
            Frames(frames.time_s.copy(), frames.can_id.copy(), channel, frames.length.copy(), data, ())
        )

    def frames(self) -> Frames | None:
        if not self._batches:
            return None
        names = tuple(sorted(self._channels))  # so that ties between channels fall alike for any batching
        columns = zip(
            *((f.time_s, f.can_id, f.channel, f.length, f.data) for f in self._batches), strict=True
        )
        time_s, can_id, channel, length, data = map(np.concatenate, columns)
        self._batches = [Frames(time_s, can_id, channel, length, data, ())]
        renumbered = np.array([names.index(name) for name in self._channels], np.uint16)[channel]
        return Frames(time_s, can_id, renumbered, length, data, names)

    def clear(self) -> None:
        self._batches, self._looks = [], 0
