"""Where the rolling window begins, in data time."""

from collections.abc import Iterable

from cycletap.decoders.clock import is_date
from cycletap.decoders.ledger import Reason

from .weeks import Summary

CREDIBLE_DRIVING_S = 2 * 3600


def window_start_s(summaries: Iterable[Summary], window_s: float) -> int | None:
    """One window before the newest credible driving; None if no driving has a date.

    A wrong clock puts a little driving far ahead of the rest. So driving that lies more than a window after
    all the rest moves the window only once there are two hours of it, or more than there was before.
    """
    dated = sorted(
        (summary.first_s, summary.last_s, summary.ledger[Reason.KEPT])
        for summary in summaries
        if summary.first_s and summary.last_s and is_date(summary.first_s)
    )
    eras: list[tuple[int, int]] = []  # the end of each, and its seconds of driving
    for first_s, last_s, kept_s in dated:
        if eras and first_s - eras[-1][0] <= window_s:
            end_s, driven_s = eras.pop()
            last_s, kept_s = max(last_s, end_s), kept_s + driven_s
        eras.append((last_s, kept_s))
    if not eras:
        return None
    enough_s = min(CREDIBLE_DRIVING_S, max(driven_s for _, driven_s in eras))
    return int(max(end_s for end_s, driven_s in eras if driven_s >= enough_s) - window_s)
