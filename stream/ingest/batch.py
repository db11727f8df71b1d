"""What readers hand to the store."""

from collections.abc import Sequence
from dataclasses import dataclass

from cycletap.decoders.runs import Run

from ..store.intake import Intake


@dataclass(frozen=True)
class Batch:
    runs: Sequence[Run]  # pieces, which follow those of the batch before
    intake: Intake  # the state of the input so far
    failure: str | None = None  # why the input ends here
