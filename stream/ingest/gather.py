"""The driving in any mix of logs, tables and stores. All of it takes one path: through a store."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cycletap.decoders.ledger import Ledger

from ..settings import Settings, StrPath
from ..store.snapshot import Snapshot
from .inputs import refuse_overwriting, sort_inputs
from .scratch import as_stored


@dataclass(frozen=True)
class Gathered:
    snapshot: Snapshot
    ledger: Ledger
    names: list[str]  # of the inputs


@contextmanager
def gather(
    inputs: Any, settings: Settings, progress: bool = False, outputs: Sequence[StrPath] = ()
) -> Iterator[Gathered]:
    """The snapshot can be read until the block ends. `outputs` are the files that the caller will write."""
    ledger = Ledger()
    found = sort_inputs(inputs, ledger)
    refuse_overwriting((file.path for file in found.files), outputs)
    with as_stored(found, settings, ledger, progress) as (holdings, scratch):
        snapshot = Snapshot.of(
            holdings,
            settings.trips,
            window_s=settings.window_s,
            scratch=scratch / "derived",
            threads=settings.threads,
        )
        ledger.absorb(snapshot.ledger())
        try:
            yield Gathered(snapshot, ledger, found.names)
        finally:
            ledger.log_warnings()  # also when no cycle comes of it: they may say why
