"""The plain judgements on a build: does the cycle fit, and can the data be trusted?"""

from typing import Literal, NamedTuple

from cycletap.decoders.ledger import Ledger, Reason

from ..cycle.analysis import Errors, Survey
from ..cycle.confidence import MIN_UNITS
from .words import ERRORS, counted, listed, time_text


class Limits(NamedTuple):
    close: float
    fair: float


# 10% is the first paper's limit for an acceptable cycle. `paper_error` does not judge: in it a 14 s crawl
# weighs as much as an hour's drive.
FIT_LIMITS_PCT = {
    "pooled_error": Limits(2, 10),
    "energy_error": Limits(2, 10),
    "sapd_distance": Limits(10, 25),
    "grade_error": Limits(5, 20),
}
MIN_USABLE_SHARE = 0.8
LOST = Reason.GAPS, Reason.ISOLATED, Reason.FALSE_ZEROS, Reason.FROZEN


class Verdict(NamedTuple):
    topic: str
    word: str
    level: Literal["good", "caution", "bad"]
    reason: str

    def __str__(self) -> str:
        return f"{self.word.capitalize()}. {self.reason}"


def verdicts(errors: Errors, survey: Survey, ledger: Ledger) -> list[Verdict]:
    return [fit_verdict(errors), *filter(None, [input_verdict(ledger)]), data_verdict(survey, ledger)]


def verdicts_json(judged: list[Verdict]) -> dict[str, dict[str, str]]:
    return {verdict.topic.lower(): {"word": verdict.word, "reason": verdict.reason} for verdict in judged}


def fit_verdict(errors: Errors) -> Verdict:
    judged = {name: limits for name, limits in FIT_LIMITS_PCT.items() if name in errors}
    beyond_close = [name for name, limits in judged.items() if errors[name] > limits.close]
    if not beyond_close:
        return Verdict("Fit", "close", "good", _off_by(errors, ["pooled_error", "energy_error"], "only "))
    if any(errors[name] > limits.fair for name, limits in judged.items()):
        return Verdict("Fit", "poor", "bad", _off_by(errors, beyond_close))
    return Verdict("Fit", "fair", "caution", _off_by(errors, beyond_close))


def data_verdict(survey: Survey, ledger: Ledger) -> Verdict:
    confidence = survey.confidence
    if confidence.thin:
        used, recorded = time_text(survey.profile.seconds), time_text(ledger[Reason.DECODED])
        of = f", out of {recorded} recorded," if ledger[Reason.DECODED] > survey.profile.seconds + 60 else ""
        reason = (
            f"{used} of driving{of} is too little to tell how typical it is. "
            f"Record at least {MIN_UNITS} vehicles, days, runs or hours."
        )
        return Verdict("Data", "thin", "bad", reason)
    if input_verdict(ledger):
        reason = f"The intervals cover chance, not what the gaps hide. {confidence.verdict}"
        return Verdict("Data", "doubtful", "bad", reason)
    if confidence.more_hours:
        return Verdict("Data", "limited", "caution", confidence.verdict)
    return Verdict("Data", "enough", "good", confidence.verdict)


def input_verdict(ledger: Ledger) -> Verdict | None:
    """Given only when much of the input was lost, filled in or cut short. Parking is none of those."""
    kept_s, bridged_s, lost_s = ledger[Reason.KEPT], ledger[Reason.BRIDGED], sum(ledger[why] for why in LOST)
    measured_s, complete, cut = (
        max(kept_s - bridged_s, 0),
        ledger[Reason.MICROTRIPS],
        ledger[Reason.FRAGMENTS],
    )
    whole_s, faults = kept_s + lost_s, []
    if measured_s < MIN_USABLE_SHARE * whole_s:
        faults.append(
            f"Only {measured_s / whole_s:.0%} of {time_text(whole_s)} is usable as recorded: "
            f"{time_text(lost_s)} were missing or unusable and {time_text(bridged_s)} were filled in."
        )
    if cut > complete:
        faults.append(
            f"Gaps leave {counted(complete, 'complete microtrip')} against {counted(cut, 'fragment')}."
        )
    if not faults:
        return None
    return Verdict("Input", "patchy", "bad", " ".join([*faults, "Record speed every second, without gaps."]))


def _off_by(errors: Errors, names: list[str], adverb: str = "") -> str:
    amounts = listed(f"{errors[name]:.1f}% in {ERRORS[name]}" for name in names)
    return f"The cycle differs from the driving by {adverb}{amounts}."
