"""A batch of CAN data frames: what every log reader and the live bus produce."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from .arrays import Bools, Floats, Ints
from .ledger import Ledger, Reason

if TYPE_CHECKING:
    import can

EXTENDED = 1 << 31  # marks a 29-bit id, as in DBC files and SocketCAN

Ids = NDArray[np.uint32]
Wanted = Callable[[Ids], Bools]  # which ids are worth parsing; readers may call it from any thread


@dataclass(frozen=True)
class Frames:
    """Data frames in the order they arrived. Error and remote frames are counted, never held."""

    time_s: Floats
    can_id: Ids
    channel: NDArray[np.uint16]  # indexes channel_names
    length: NDArray[np.uint8]
    data: NDArray[np.uint8]  # a row a frame, at least 8 wide; bytes past its length mean nothing
    channel_names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: slice | Bools | Ints) -> "Frames":
        columns = self.time_s[rows], self.can_id[rows], self.channel[rows], self.length[rows], self.data[rows]
        return Frames(*columns, self.channel_names)

    @classmethod
    def from_messages(cls, messages: Sequence["can.Message"], ledger: Ledger) -> Self:
        """The data frames among python-can's messages, all of which are counted."""
        kept = [message for message in messages if not (message.is_error_frame or message.is_remote_frame)]
        error_frames = sum(message.is_error_frame for message in messages)
        ledger.add(Reason.FRAMES_READ, len(messages))
        ledger.add(Reason.ERROR_FRAMES, error_frames)
        ledger.add(Reason.REMOTE_FRAMES, len(messages) - len(kept) - error_frames)

        names: dict[object, int] = {}
        channel = np.array([names.setdefault(message.channel, len(names)) for message in kept], np.uint16)
        length = np.array([len(message.data) for message in kept], np.uint8)
        width = int(length.max(initial=8))
        payloads = b"".join([message.data.ljust(width, b"\0") for message in kept])
        return cls(
            np.array([message.timestamp for message in kept], np.float64),
            np.array([m.arbitration_id | m.is_extended_id * EXTENDED for m in kept], np.uint32),
            channel,
            length,
            np.frombuffer(payloads, np.uint8).reshape(-1, width),
            tuple("" if name is None else str(name) for name in names),
        )
