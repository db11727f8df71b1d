"""The one account of what was read, repaired and dropped."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal, Self

MAX_WARNINGS = 100

Effect = Literal["total", "dropped", "repaired"]


class Reason(Enum):
    """What a count means: its unit, its effect on the data, and the words that follow it in a summary."""

    FRAMES_READ = "frames", "total", "read"
    ERROR_FRAMES = "frames", "dropped", "were error frames"
    REMOTE_FRAMES = "frames", "dropped", "were remote requests"
    SHORT_FRAMES = "frames", "dropped", "were too short for the signal"
    OTHER_SENDER = "frames", "dropped", "had the signal's id on another channel or from another sender"
    KERNEL_DROPS = "frames", "dropped", "were lost in the kernel's receive buffer"
    OVERRUN = "frames", "dropped", "arrived faster than they could be held"
    DAMAGED_LINES = "lines", "dropped", "were damaged"
    OTHER_EVENTS = "lines", "dropped", "were events other than CAN frames"
    ROWS_READ = "rows", "total", "read"
    UNUSABLE_ROWS = "rows", "dropped", "had no usable time or speed"
    READINGS = "readings", "total", "of speed"
    INVALID_SPEED = "readings", "dropped", "of speed were invalid"
    INVALID_SLOPE = "readings", "dropped", "of slope were invalid"
    OUT_OF_ORDER = "readings", "dropped", "came out of order"
    CLOCK_JUMPS = "jumps", "repaired", "back in time each began a new run"
    KNOWN_INPUTS = "inputs", "dropped", "were in the store already"
    UNREADABLE_INPUTS = "inputs", "dropped", "could not be read"
    OTHER_FILES = "files", "dropped", "in the folders were neither logs nor tables"
    DAMAGED_FILES = "files", "dropped", "of the store were damaged"
    UNSAVED = "seconds", "dropped", "could not be written to the store"
    DUPLICATE = "seconds", "dropped", "were duplicates"
    CONFLICTING = "seconds", "total", "overlap other driving of the same vehicle; both are kept"
    GAPS = "seconds", "dropped", "were missing, in gaps too long to fill"
    # DECODED + BRIDGED + STANDING = KEPT + PARKED + FALSE_ZEROS + FROZEN + ISOLATED
    DECODED = "seconds", "total", "decoded"
    BRIDGED = "seconds", "repaired", "were bridged across short gaps"
    STANDING = "seconds", "repaired", "of standing were missing from a table"
    KEPT = "seconds", "total", "kept"
    PARKED = "seconds", "dropped", "were parked"
    FALSE_ZEROS = "seconds", "dropped", "were false zeros"
    FROZEN = "seconds", "dropped", "held a frozen speed"
    ISOLATED = "seconds", "dropped", "lay between gaps, too few together to use"
    SPIKES = "seconds", "repaired", "had a spike or a held value mended"
    CREEP = "seconds", "repaired", "of creep count as rest"
    STUCK_GRADE = "seconds", "repaired", "had a stuck slope, taken as unknown"
    MICROTRIPS = "microtrips", "total", "complete"
    FRAGMENTS = "fragments", "total", "cut short by a gap"

    def __init__(self, unit: str, effect: Effect, words: str) -> None:
        self.unit = unit
        self.effect = effect
        self.words = words

    @property
    def key(self) -> str:
        """The name in JSON and in metric labels."""
        return self.name.lower()


@dataclass
class Ledger:
    """Counts by reason, and the warnings that a person should read."""

    counts: Counter[Reason] = field(default_factory=Counter)
    warnings: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, reason: Reason) -> int:
        return self.counts[reason]

    def add(self, reason: Reason, count: int = 1) -> None:
        if count:
            self.counts[reason] += int(count)

    def warn(self, text: str, topic: str | None = None) -> None:
        """Keep the first warning on each topic, so that a fault that repeats is told once."""
        if len(self.warnings) < MAX_WARNINGS:
            self.warnings.setdefault(topic or text, text)

    def absorb(self, other: "Ledger") -> None:
        self.counts.update(other.counts)
        for topic, text in other.warnings.items():
            self.warn(text, topic)

    def copy(self) -> "Ledger":
        return Ledger(self.counts.copy(), self.warnings.copy())

    def log_warnings(self) -> None:
        for text in self.warnings.values():
            logging.getLogger("cycletap").warning("%s", text)

    def lines(self, *effects: Effect) -> list[str]:
        """The counts with these effects, as sentences."""
        counted = [reason for reason in Reason if self[reason] and reason.effect in effects]
        return [f"{self[reason]:,} {reason.unit} {reason.words}" for reason in counted]

    def to_json(self) -> dict[str, Any]:
        counts = {reason.key: self[reason] for reason in Reason if self[reason]}
        return {"counts": counts, "warnings": list(self.warnings.values())}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        counts = Counter({Reason[key.upper()]: count for key, count in saved["counts"].items()})
        return cls(counts, {text: text for text in saved["warnings"]})
