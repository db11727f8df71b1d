"""Vector's binary logs: a chain of objects, packed across zlib containers."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from ..arrays import Ints
from ..errors import CycletapError
from ..files import CutShort, InflateError
from ..frames import EXTENDED, Frames
from ..ledger import Reason
from .lines import Bytes, rows_at
from .log import MAX_ID, MAX_PAYLOAD_BYTES, Log, numbered_channels

MAX_BLOCK_BYTES = 1 << 24  # of a container, packed or not; Vector's have 128 KiB
BATCH_BYTES = 1 << 21

SIGNATURE = b"LOBJ"
MAX_PADDING_BYTES = 7
CONTAINER = 10
TEN_MICROSECONDS = 1  # an object's time flags; otherwise it has nanoseconds
ERROR_TYPES = 2, 73, 104

# By object type, where a frame has its fields, in bytes after its header. All begin with channel and id.
FRAME_TYPES = {
    1: (0xFFFF, 2, 0x80, 3, 8, 8),
    86: (0xFFFF, 2, 0x80, 3, 8, 8),
    100: (0xFFFF, 2, 0x80, 14, 20, MAX_PAYLOAD_BYTES),
    101: (0xFF, 12, 0x10, 2, 40, MAX_PAYLOAD_BYTES),
}
_PLACES = np.rec.fromrecords(
    [FRAME_TYPES.get(object_type, (0,) * 6) for object_type in range(256)],
    formats=["i8"] * 6,
    names="channel_mask,flags_at,remote_flag,length_at,data_at,max_length",
)

_FILE = struct.Struct("<4xI8xQ16x2H2x5H")  # header size, file size, start time
_OBJECT = struct.Struct("<8xII")  # size, type
_CONTAINER = struct.Struct("<16xH6xI4x")  # compression, unpacked size
_SLACK = bytes(512)  # lets a field be read before its object is known to be long enough


class _Container(NamedTuple):
    content: bytes
    size: int  # unpacked
    is_packed: bool = False
    follows_damage: bool = False


def recognises(lines: list[str]) -> bool:
    return lines[0].startswith("LOGG") and "\0" in lines[0][:8]


def read(log: Log) -> Iterator[Frames]:
    if len(header := log.stream.read(_FILE.size)) < _FILE.size:
        raise CycletapError(f"{log.name}: the file is cut short inside its header")
    header_bytes, file_bytes, year, month, day, hour, minute, second, ms = _FILE.unpack(header)
    start_s = 0.0  # where the logger had no date
    with suppress(ValueError, OverflowError):
        start_s = log.unix_s(datetime(year, month, day, hour, minute, second, 1000 * ms))

    rest = b""
    containers = _containers(log, header_bytes, file_bytes)
    for runs in log.map(_unpack, _batches(containers)):
        for number, run in enumerate(runs):
            if number:
                _count_damage(log)
                rest = b""
            data = np.frombuffer(b"".join([rest, *run, _SLACK]), np.uint8)
            starts, end = _chain(data, log)
            rest = data[end : -len(_SLACK)].tobytes()
            yield _frames(data, starts, start_s, log)
    if rest.strip(b"\0"):
        log.ledger.add(Reason.DAMAGED_LINES)
        log.warn_cut_short(CutShort(f"{log.name}: the file is cut short"))


def _containers(log: Log, header_bytes: int, file_bytes: int) -> Iterator[_Container]:
    """The file's containers, and any object outside one as if it had its own."""
    position, expected_at = _FILE.size, header_bytes
    try:
        window = log.stream.read(_OBJECT.size)
        while len(window) == _OBJECT.size:
            size, object_type = _OBJECT.unpack(window)
            if not window.startswith(SIGNATURE) or size < _CONTAINER.size:
                step = found if (found := window.find(SIGNATURE, 1)) > 0 else len(window) - 3
                window, position = window[step:] + log.stream.read(step), position + step
                continue
            _refuse_if_too_large(size, log)
            whole = window + log.stream.read(size - len(window))
            follows_damage = position > expected_at + MAX_PADDING_BYTES
            if object_type != CONTAINER:
                yield _Container(whole, size, False, follows_damage)
            elif len(whole) > _CONTAINER.size:
                compression, unpacked_size = _CONTAINER.unpack_from(whole)
                _refuse_if_too_large(unpacked_size, log)
                yield _Container(whole[_CONTAINER.size :], unpacked_size, bool(compression), follows_damage)
            window, position, expected_at = (
                log.stream.read(_OBJECT.size),
                position + len(whole),
                position + size,
            )
        position += len(window)
        if position < max(expected_at, file_bytes):
            raise CutShort(f"{log.name}: the file is cut short")
        if position > expected_at + MAX_PADDING_BYTES:
            yield _Container(b"", 0, follows_damage=True)
    except CutShort as cut:
        log.warn_cut_short(cut)


def _batches(containers: Iterator[_Container]) -> Iterator[list[_Container]]:
    batch, size = [], 0
    for container in containers:
        batch.append(container)
        size += max(container.size, len(container.content))
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _unpack(batch: list[_Container]) -> list[list[bytes]]:
    """The containers' contents, in runs with damage between them."""
    runs: list[list[bytes]] = [[]]
    for content, size, is_packed, follows_damage in batch:
        if follows_damage:
            runs.append([])
        try:
            unpacked = isal_zlib.decompressobj().decompress(content, size + 1) if is_packed else content
        except InflateError:
            runs.append([])
            continue
        if is_packed and len(unpacked) > size:
            runs.append([])
        else:
            runs[-1].append(unpacked)
    return runs


def _chain(data: Bytes, log: Log) -> tuple[Ints, int]:
    """Where the whole objects start, and where the unfinished rest does.

    Every signature is found at once. Only where one does not lead to the next is the chain followed by hand.
    """
    filled = len(data) - len(_SLACK)
    starts, sizes = _signatures(data[:filled])
    ends = starts + sizes
    gaps = starts[1:] - ends[:-1]
    breaks = np.flatnonzero(np.append((gaps < 0) | (gaps > MAX_PADDING_BYTES), len(starts)))

    is_object, first = np.ones(len(starts), bool), 0
    for last in breaks.tolist():
        if last < first:
            continue
        first = int(starts.searchsorted(ends[last]))  # past any signature that is part of a payload
        is_plausible = _OBJECT.size <= sizes[last] <= MAX_BLOCK_BYTES
        if is_plausible and ends[last] + MAX_PADDING_BYTES + _OBJECT.size > filled:
            is_whole = bool(ends[last] <= filled)
            is_object[last + is_whole :] = False
            return starts[is_object], int(ends[last] if is_whole else starts[last])
        if is_plausible and first < len(starts) and starts[first] - ends[last] <= MAX_PADDING_BYTES:
            is_object[last + 1 : first] = False
        else:
            _count_damage(log)
            is_object[last], first = False, last + 1
    if not len(starts) and filled > MAX_PADDING_BYTES + _OBJECT.size:
        _count_damage(log)
    return starts[is_object], max(0, filled - MAX_PADDING_BYTES - _OBJECT.size)


def _signatures(data: Bytes) -> tuple[Ints, Ints]:
    """Where the signature occurs with a whole object header, and the size stated there."""
    signature, searched = int.from_bytes(SIGNATURE, "little"), max(0, len(data) - _OBJECT.size + 1)
    starts = 4 * np.flatnonzero(_words(data)[: (searched + 3) // 4] == signature)
    sizes = _word_at(data, starts + 8)
    edges = np.append(0, starts + sizes)
    if edges[-1] < searched or not np.array_equal(edges[:-1], starts):  # not every object is aligned
        starts = np.flatnonzero(data[:searched] == SIGNATURE[0])
        starts = starts[_word_at(data, starts) == signature]
        sizes = _word_at(data, starts + 8)
    return starts, sizes.astype(np.int64)


def _words(data: Bytes) -> NDArray[np.uint32]:
    return data[: len(data) // 4 * 4].view("<u4")


def _word_at(data: Bytes, at: Ints) -> NDArray[np.uint32]:
    return rows_at(data, at, 4).view("<u4").ravel() if (at & 3).any() else _words(data).take(at >> 2)


def _frames(data: Bytes, starts: Ints, start_s: float, log: Log) -> Frames:
    """Count all the objects, and cut out the wanted data frames."""
    types = np.minimum(_word_at(data, starts + 12), len(_PLACES) - 1).astype(np.intp)
    counts = np.bincount(types, minlength=len(_PLACES))
    errors, frames = counts[list(ERROR_TYPES)].sum(), counts[list(FRAME_TYPES)].sum()
    if frames < len(starts):
        is_frame = _PLACES.data_at[types] > 0
        starts, types = starts[is_frame], types[is_frame]
    bodies = starts + data[starts + 4]
    is_data = data[bodies + _PLACES.flags_at[types]] & _PLACES.remote_flag[types] == 0
    log.ledger.add(Reason.FRAMES_READ, frames + errors)
    log.ledger.add(Reason.ERROR_FRAMES, errors)
    log.ledger.add(Reason.REMOTE_FRAMES, frames - np.count_nonzero(is_data))
    log.ledger.add(Reason.OTHER_EVENTS, counts.sum() - frames - errors)

    can_id = _word_at(data, bodies + 4) & np.uint32(MAX_ID | EXTENDED)
    rows = np.flatnonzero(is_data & log.wanted(can_id) if log.wanted else is_data)
    starts, bodies, types, can_id = starts[rows], bodies[rows], types[rows], can_id[rows]
    payloads = bodies + _PLACES.data_at[types]
    length = np.minimum(data[bodies + _PLACES.length_at[types]], _PLACES.max_length[types])
    length = length.clip(0, (starts + _word_at(data, starts + 8) - payloads).clip(0))  # what the object holds
    ticks_per_s = np.where(_word_at(data, starts + 16) == TEN_MICROSECONDS, 1e5, 1e9)
    channel, channel_names = numbered_channels(_word_at(data, bodies) & _PLACES.channel_mask[types])
    return Frames(
        start_s + rows_at(data, starts + 24, 8).view("<u8").ravel() / ticks_per_s,
        can_id,
        channel,
        length.astype(np.uint8),
        rows_at(data, payloads, int(length.max(initial=8))),
        channel_names,
    )


def _refuse_if_too_large(size: int, log: Log) -> None:
    if size > MAX_BLOCK_BYTES:
        raise CycletapError(
            f"{log.name}: a block of {size:,} bytes is past the limit of {MAX_BLOCK_BYTES:,}; "
            "the file is damaged, or must be saved again in smaller blocks"
        )


def _count_damage(log: Log) -> None:
    log.ledger.add(Reason.DAMAGED_LINES)
    log.warn("part of the file is damaged and was skipped", "damage")
