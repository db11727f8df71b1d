"""When a rebuild is due. It goes by a record in the store, so it does not matter how briefly a box is on."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from cycletap.decoders.ledger import Reason

from ..store.cycles import Version
from ..store.folder import digest
from ..store.holdings import holdings_of
from ..store.snapshot import Snapshot
from ..store.store import Store
from ..trips.settings import TripSettings

RECORD = "rebuild.json"
GROWTH = 1.5  # a young store need not wait for the schedule
DRIFT_EVERY = 30  # microtrips
LOOK_FOR_DRIFT = "drift"  # the one reason that builds nothing unless the detector fires


@dataclass(frozen=True)
class Stock:
    """How much a store holds. Seconds that are only in a journal show in the fingerprint alone."""

    fingerprint: str = ""
    size_bytes: int = 0
    vehicles: int = 0
    decoded_s: int = 0
    driving_s: int = 0
    microtrips: int = 0
    damaged_files: int = 0

    @classmethod
    def of(cls, store: Store, settings: TripSettings) -> Self:
        held = holdings_of([store])
        files = [(file.name, file.size) for vehicle in held for file in (*vehicle.seconds, *vehicle.journals)]
        ledger = Snapshot.of([replace(vehicle, journalled=[]) for vehicle in held], settings).ledger()
        totals = Reason.DECODED, Reason.KEPT, Reason.MICROTRIPS, Reason.DAMAGED_FILES
        size_bytes = sum(vehicle.size_bytes for vehicle in held)
        return cls(digest(json.dumps(files).encode()), size_bytes, len(held), *(ledger[r] for r in totals))


@dataclass(frozen=True)
class Rebuild:
    """The latest rebuild, whether or not it published."""

    time_s: float
    stock: Stock = field(default_factory=Stock)
    recipe: dict[str, Any] | None = None
    outcome: str = ""  # in words
    version: int | None = None  # of the cycle that was current afterwards
    errors: dict[str, float] = field(default_factory=dict)  # that cycle's, against the window
    class_shares: dict[str, float] = field(default_factory=dict)
    drifted: list[str] = field(default_factory=list)
    examined_microtrips: int = 0  # how many the store held when drift was last looked for

    @classmethod
    def load(cls, store: Store) -> Self | None:
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            saved = json.loads((store.root / "cycles").read(RECORD))
            return cls(**saved | {"stock": Stock(**saved["stock"])})
        return None

    def has_lost(self, current: Version | None) -> bool:
        """Whether the cycle that it left current has been damaged since."""
        return (self.version or 0) > (current["version"] if current else 0)

    def save(self, store: Store) -> None:
        (store.root / "cycles").write(RECORD, json.dumps(asdict(self), indent=1).encode())


def due(last: Rebuild, stock: Stock, now_s: float, every_s: float, duration_s: int) -> str | None:
    """Why to rebuild now, if at all."""
    if stock.fingerprint == last.stock.fingerprint or not stock.vehicles:
        return None
    if stock.driving_s > max(duration_s, GROWTH * last.stock.driving_s):
        return "more driving"
    # A box with no clock of its own wakes in the past, or at the same moment each time.
    if abs(now_s - last.time_s) >= every_s or stock.decoded_s - last.stock.decoded_s >= every_s:
        return "schedule"
    if last.version and abs(stock.microtrips - last.examined_microtrips) >= DRIFT_EVERY:
        return LOOK_FOR_DRIFT
    return None
