"""From driving to a cycle and an account of it."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from cycletap.decoders.arrays import Bools, Ints
from cycletap.decoders.ledger import Ledger

from ..trips.features import features
from ..trips.microtrips import Driving, Microtrips
from .analysis import Analysis, Errors, NotEnoughDriving, Survey
from .classes import Classifier
from .draft import Draft
from .errors import profile_errors, score
from .options import MIN_DURATION_S, CycleOptions, Method
from .pool import Pool
from .profile import Profile, cycle_profile
from .search.fit import fit
from .survey import GROUPS, OnClassified, Outline, Totals, outline
from .tally import sapd_cells
from .target import Target
from .whole import choose_by_error, draw_at_random

__all__ = ["NotEnoughDriving", "build_cycle", "measure"]

MIN_MICROTRIPS = 3
MIN_GRADED_COVER = 0.9
SPLITS = 15


def measure(driving: Driving, options: CycleOptions, ledger: Ledger, *, threads: int = 1) -> Survey:
    """The figures of all the selected driving, with no classes and no search."""
    totals = Totals(outline(driving, options, ledger, threads))
    totals.read(driving, threads)
    return totals.survey(ledger)


def build_cycle(
    driving: Driving,
    options: CycleOptions,
    ledger: Ledger,
    *,
    threads: int = 1,
    on_classified: OnClassified | None = None,
) -> Analysis:
    """`on_classified` gets every selected microtrip, corrected for slope offset, with its class number."""
    # BLAS threads gain nothing on matrices this small, and their number could change a result's last bit.
    with threadpool_limits(1, "blas"):
        rng, first = np.random.default_rng(options.seed), outline(driving, options, ledger, threads)
        sample = first.sample
        _require_enough(sample, options.duration)
        classifier = Classifier(sample[sample.complete], options.method, rng)
        totals = Totals(first, classifier)
        totals.read(driving, threads, on_classified)
        survey = totals.survey(ledger)
        target = Target(
            totals.by_group.total(), survey.energy_vehicles, survey.accel_range_mps2, options.duration
        )
        pool = _choose_pool(sample, classifier.classify(features(sample)), target, ledger)
        draft = _select(options.method, pool, target, rng)
        held_out = None if survey.confidence.thin else _held_out_errors(first, totals, pool, target, rng)
    if draft.duration_s != options.duration:
        ledger.warn(
            f"whole microtrips gave {draft.duration_s} s, not {options.duration} s; --method fit is exact"
        )
    speed_kmh, grade_pct, class_numbers = draft.speed_kmh(), draft.grade_pct(), draft.class_numbers()
    return Analysis(
        options=options,
        speed_kmh=speed_kmh,
        grade_pct=grade_pct,
        class_numbers=class_numbers,
        pieces=draft.pieces(),
        profile=cycle_profile(speed_kmh, grade_pct, survey.energy_vehicles),
        errors=score(speed_kmh, grade_pct, survey),
        held_out_errors=held_out,
        classes=classifier.describe(target.data, class_numbers[:-1]),
        clustering=classifier.clustering,
        survey=survey,
    )


def _require_enough(trips: Microtrips, duration_s: int) -> None:
    complete, seconds = int(trips.complete.sum()), len(trips.speed_kmh)
    if complete < MIN_MICROTRIPS:
        raise NotEnoughDriving(
            f"too little driving: a cycle takes {MIN_MICROTRIPS} microtrips, each from one stop to the next, "
            f"and these {seconds:,} s hold {complete}; add driving with more stops"
        )
    if seconds <= duration_s:
        shorter = " or ask for a shorter --duration" if seconds > MIN_DURATION_S else ""
        raise NotEnoughDriving(
            f"too little driving: {seconds:,} s for a cycle of {duration_s:,} s; add more{shorter}"
        )


def _choose_pool(sample: Microtrips, classes: Ints, target: Target, ledger: Ledger) -> Pool:
    """A cycle has grade throughout or not at all: it has if the graded driving can stand for the rest."""
    everything, share = Pool.of(sample, classes, graded=False), target.profile.graded_share
    if not share:
        return everything
    graded = Pool.of(sample, classes, graded=True)
    has, wanted = (
        np.bincount(sapd_cells(pool.speed_kmh, pool.accel_mps2), minlength=target.data.sapd_s.size)
        for pool in (graded, everything)
    )
    twice_due = wanted * min(2 * target.duration_s / len(sample.speed_kmh), 1)  # which leaves a choice
    too_few = len(graded.whole) < MIN_MICROTRIPS
    if too_few or np.minimum(has, twice_due).sum() < MIN_GRADED_COVER * twice_due.sum():
        cause = (
            f"from stop to stop in only {len(graded.whole)} microtrips"
            if too_few
            else f"for {share:.0%} of the distance, which cannot stand for the rest"
        )
        ledger.warn(f"the cycle has no grade: slope is known {cause}; add driving with slope, or select it")
        return everything
    if share < MIN_GRADED_COVER:
        ledger.warn(
            f"slope is known for {share:.0%} of the distance; the cycle is made of that part, to match it all"
        )
    return graded


def _select(
    method: Method, pool: Pool, target: Target, rng: np.random.Generator, *, quick: bool = False
) -> Draft:
    if method == "fit":
        return fit(pool, target, rng, quick=quick)
    return (choose_by_error if method == "som" else draw_at_random)(pool, target, rng)


def _held_out_errors(
    first: Outline, totals: Totals, pool: Pool, target: Target, rng: np.random.Generator
) -> Errors | None:
    """Build a cycle from half of the units, and score it against the other half."""
    half = _typical_half(totals, target, rng)
    own = pool.part(half[first.units(pool.trips) % GROUPS])
    if len(own.whole) < MIN_MICROTRIPS or len(own.trips.speed_kmh) <= target.duration_s:
        return None
    try:
        draft = _select(
            first.options.method, own, replace(target, data=totals.by_group.total(half)), rng, quick=True
        )
    except NotEnoughDriving:
        return None
    cycle = cycle_profile(draft.speed_kmh(), draft.grade_pct(), target.vehicles)
    errors = profile_errors(cycle, Profile.of(totals.by_group.total(~half), target.vehicles))
    return {name: round(error, 3) for name, error in errors.items()}


def _typical_half(totals: Totals, target: Target, rng: np.random.Generator) -> Bools:
    """Of some random splits, the one whose halves differ by the median amount: any one may be a fluke."""
    groups = np.flatnonzero(totals.group_s)
    groups = groups[np.lexsort(totals.by_group.sums[groups].T)]  # by content, whatever the units are called
    halves = [rng.permutation(groups)[: len(groups) // 2] for _ in range(SPLITS)]

    def difference(half: Ints) -> float:
        sides = half, np.setdiff1d(groups, half)
        errors = profile_errors(*(Profile.of(totals.by_group.total(side), target.vehicles) for side in sides))
        return errors["pooled_error"] + errors["energy_error"]

    return np.isin(np.arange(GROUPS), sorted(halves, key=difference)[SPLITS // 2])
