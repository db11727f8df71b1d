"""Logs and tables in a temporary store, so that they join and merge as stored driving does."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from cycletap.decoders.ledger import Ledger

from ..settings import Settings
from ..store.folder import Folder
from ..store.holdings import Holdings, holdings_of
from ..store.store import Store
from .fleet import Fleet, Memory
from .inputs import Inputs
from .recorder import Recorder


@contextmanager
def as_stored(
    found: Inputs, settings: Settings, ledger: Ledger, progress: bool
) -> Iterator[tuple[list[Holdings], Folder]]:
    """What all the inputs hold of each vehicle, and the temporary folder. Both last until the block ends."""
    stores = [Store.open(location) for location in found.stores]
    with tempfile.TemporaryDirectory(prefix="cycletap-", ignore_cleanup_errors=True) as folder:
        # Logs beside a store are taken for its own vehicle's, so that what it holds of them counts once.
        scratch = Store.create(folder, False, stores[0].default_vehicle if len(stores) == 1 else "vehicle")
        fleet = Fleet(settings, Memory(scratch.default_vehicle), ledger)
        with Recorder(scratch, settings) as recorder:
            for batch in fleet.batches(found.files, found.tables, progress):
                recorder.record(batch)
        are_near = all(store.root.is_local for store in stores)
        yield holdings_of([*stores, scratch], are_near, settings.threads), scratch.root
