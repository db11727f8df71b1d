"""The driving in any mix of logs, tables and stores. All of it takes one path: through a store."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cycletap.decoders.ledger import Ledger

from ..settings import Settings, StrPath
from ..store.holdings import holdings_of
from ..store.snapshot import Snapshot
from ..store.store import Store
from .fleet import Fleet, Memory
from .inputs import refuse_overwriting, sort_inputs
from .recorder import Recorder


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
    stores = [Store.open(location) for location in found.stores]
    with tempfile.TemporaryDirectory(prefix="cycletap-", ignore_cleanup_errors=True) as folder:
        # Logs beside a store are taken for its own vehicle's, so that what it holds of them counts once.
        scratch = Store.create(folder, False, stores[0].default_vehicle if len(stores) == 1 else "vehicle")
        with Recorder(scratch, settings) as recorder:
            for batch in Fleet(settings, Memory(scratch.default_vehicle), ledger).batches(
                found.files, found.tables, progress
            ):
                recorder.record(batch)
        holdings = holdings_of(
            [*stores, scratch], all(store.root.is_local for store in stores), settings.cores
        )
        snapshot = Snapshot.of(
            holdings,
            settings.trips,
            window_s=settings.window_s,
            scratch=scratch.root / "derived",
            threads=settings.cores,
        )
        ledger.absorb(snapshot.ledger())
        try:
            yield Gathered(snapshot, ledger, found.names)
        finally:
            ledger.log_warnings()  # also when no cycle comes of it: they may say why
