"""A store's root: its format version, its default vehicle and where everything lies."""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from filelock import BaseFileLock, FileLock

from cycletap.decoders.errors import CycletapError

from .folder import Folder, digest

FORMAT = 1
MARKER = "store.json"
MAX_FOLDER_NAME = 240


def check_format(found: int, where: str) -> None:
    if found > FORMAT:
        raise CycletapError(
            f"{where} has store format {found}, and this cycletap reads up to {FORMAT}; upgrade cycletap"
        )


def is_store(folder: Folder) -> bool:
    return folder.has(MARKER)


@dataclass(frozen=True)
class Store:
    location: str
    root: Folder
    default_vehicle: str  # made up once, so that the stores of two vehicles merge without mixing

    @classmethod
    def open(cls, location: str, durable: bool = True) -> Self:
        root = Folder.at(location, durable)
        if not is_store(root):
            raise CycletapError(
                f"{location} is not a store: it has no {MARKER}. `replay` or `listen` makes one"
            )
        try:
            marker = json.loads(root.read(MARKER))
            check_format(marker["format"], location)
            return cls(location, root, marker["vehicle"])
        except (ValueError, KeyError, TypeError):
            raise CycletapError(
                f"{root.path}/{MARKER} is damaged. The driving is not in it: "
                f'write {{"format": {FORMAT}, "vehicle": "NAME"}} there, with the default vehicle\'s name'
            ) from None

    @classmethod
    def create(cls, location: str, durable: bool = True, vehicle: str | None = None) -> Self:
        """Open the store, making it first if there is none."""
        store = cls(location, Folder.at(location, durable), vehicle or f"vehicle-{uuid.uuid4().hex[:8]}")
        if not is_store(store.root):
            with store.lock("store"):
                if not is_store(store.root):
                    marker = {"format": FORMAT, "vehicle": store.default_vehicle}
                    store.root.write(MARKER, json.dumps(marker).encode())
        return cls.open(location, durable)

    @property
    def local(self) -> Folder:
        """Where journals and locks lie: in the store, or on this machine for one in object storage."""
        if self.root.is_local:
            return self.root
        return Folder.at(str(Path.home() / ".cycletap" / digest(self.root.path.encode())))

    def lock(self, name: str) -> BaseFileLock:
        """A lock that the system drops when its process dies."""
        (self.local / ".locks").create()
        return FileLock(f"{self.local.path}/.locks/{digest(name.encode())}", thread_local=False)

    def vehicles(self) -> list[str]:
        names = {name for root in (self.root, self.local) for name in (root / "vehicles").folder_names()}
        return sorted(map(unquote, names))

    def folder(self, vehicle: str, kind: str) -> Folder:
        """A vehicle's `seconds`, `microtrips`, `intakes`, `journal` or `damaged` folder."""
        return (self.local if kind == "journal" else self.root) / "vehicles" / _folder_name(vehicle) / kind


def _folder_name(vehicle: str) -> str:
    """The name as one harmless path component. Letters of any script stay as they are."""
    name = "".join(letter if letter.isalnum() else quote(letter, safe="") for letter in vehicle).replace(
        ".", "%2E"
    )
    if not 0 < len(name.encode()) <= MAX_FOLDER_NAME:
        raise CycletapError(
            f"the vehicle name {vehicle[:40]!r} is empty or too long; give another with --vehicle"
        )
    return name
