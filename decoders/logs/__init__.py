"""CAN logs of every format, recognised by their content, as batches of frames."""

import codecs
import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import chain
from typing import NamedTuple

from ..errors import CycletapError
from ..files import PIECE_BYTES, CutShort, is_pipe, joined, open_bytes
from ..frames import Frames, Wanted
from ..ledger import Ledger
from ..options import SourceOptions
from . import candump
from .log import Log

HEAD_BYTES = 1 << 16


class Format(NamedTuple):
    recognises: Callable[[list[str]], bool]  # from the first lines
    read: Callable[[Log], Iterator[Frames]]


FORMATS = {
    "candump": Format(candump.is_logged, candump.read),
    "candump screen": Format(candump.is_shown, candump.read),
}


def log_format(path: str) -> str | None:
    """The name of a log's format, or None for any other file."""
    if is_pipe(path):
        return "piped"  # looking would use it up
    with _open(path) as (_, first_lines):
        return _recognise(first_lines)


def read_log(
    path: str,
    options: SourceOptions,
    ledger: Ledger,
    wanted: Wanted | None = None,
    *,
    message_ids: Mapping[str, int] = {},
    threads: int = 1,
) -> Iterator[Frames]:
    """A log's data frames, in constant memory.

    `wanted` may narrow meanwhile. Lines of other ids are only counted and checked for their shape; without
    it, every line is validated. `message_ids` resolves the names that an ASC log may have in place of ids.
    """
    name = "standard input" if path == "-" else path
    with _open(path) as (stream, first_lines):
        if not (found := _recognise(first_lines)):
            raise CycletapError(f"{name}: not a CAN log in a known format ({', '.join(FORMATS)})")
        log = Log(name, stream, first_lines, is_pipe(path), options, ledger, wanted, message_ids, threads)
        try:
            yield from FORMATS[found].read(log)
        except OSError as error:
            raise CycletapError(f"{name}: reading failed: {error.strerror or error}") from None


def start_time_s(path: str, options: SourceOptions) -> float | None:
    """When a log starts, to put logs in order. None for a pipe or a log without frames."""
    if is_pipe(path):
        return None
    return next(
        (float(frames.time_s[0]) for frames in read_log(path, options, Ledger()) if len(frames)), None
    )


def _recognise(first_lines: list[str]) -> str | None:
    return next((name for name, found in FORMATS.items() if found.recognises(first_lines)), None)


@contextmanager
def _open(path: str) -> Iterator[tuple[io.BufferedReader, list[str]]]:
    """The whole stream, and its first lines."""
    with open_bytes(path) as stream:
        head = stream.peek()
        yield stream, head.decode("latin-1").split("\n")
