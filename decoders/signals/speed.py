"""Which of the traces is the vehicle's speed.

Traces that cannot be a speed are struck out. The rest vote for those they agree with, and the best-named
trace of the winning side is chosen. If another side comes close, there is no choice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..units import KMH_PER_UNIT, SpeedUnit
from .catalog import Candidate
from .evidence import Trace

TRUSTED = 0.45  # the score from which a name vouches for its signal
WEAK_VOTE = 0.25
CLOSE_VOTE = 0.7  # a rival with over this share of the leader's votes makes the choice ambiguous
DRIVING_KMH = 8.0  # more than a satellite fix wanders at rest
FROZEN_S = 110  # nobody holds one exact speed for this long
SLOW_S = 2.0
WHEELS = 4


@dataclass
class SpeedVerdict:
    chosen: list[Trace] = field(default_factory=list)  # several are averaged
    rivals: list[Trace] = field(default_factory=list)  # the best of each side, if there is no way to tell
    faults: dict[Trace, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def judge_speeds(traces: Sequence[Trace], names: Sequence[str], given_unit: SpeedUnit | None) -> SpeedVerdict:
    """`names` and `given_unit` are the user's --speed and --speed-unit."""
    verdict = SpeedVerdict(faults={trace: fault for trace in traces if (fault := _own_fault(trace))})
    verdict.faults |= _dead([trace for trace in traces if trace not in verdict.faults])
    sound = [trace for trace in traces if trace not in verdict.faults]
    eligible = sound
    if names:  # the user's word stands against any fault that leaves readings
        asked = [
            trace for trace in traces if trace.candidate.asked and len(trace.values) and trace.candidate.unit
        ]
        eligible = [trace for trace in asked if trace in sound] or asked
    if not eligible:
        return verdict

    sides = _sides(eligible, sound)
    best = _best(sides[0][1])
    close = [_best(side) for votes, side in sides[1:] if votes > CLOSE_VOTE * sides[0][0]]
    if rivals := [rival for rival in close if not _are_partners(rival, best, names)]:
        verdict.rivals = [best, *rivals]
        return verdict
    for _, side in sides[1:]:
        verdict.faults |= {trace: _disagreement(trace, best) for trace in side if trace not in verdict.faults}

    verdict.chosen = _with_partners(best, sides[0][1], names)
    others = [trace for trace in sound if trace.candidate.signal.message != best.candidate.signal.message]
    verdict.warnings = _doubts(best, others, verdict.faults)
    if given_unit:
        verdict.chosen = [_in_unit(trace, given_unit) for trace in verdict.chosen]
    elif names:
        _check_against(others, verdict)
    return verdict


def wheel_set(best: Candidate, others: Sequence[Candidate]) -> list[Candidate]:
    """The wheels to average: those of the best one's message, and of the other axle's if it has only one."""
    if best.kind != "wheel":
        return [best]
    alike = [
        c for c in others if c.kind == "wheel" and (c.unit, c.signal.scale) == (best.unit, best.signal.scale)
    ]
    alike = sorted(dict.fromkeys(alike), key=lambda c: (c.signal.message != best.signal.message, -c.score))
    own = [c for c in alike if c.signal.message == best.signal.message]
    return (own if len(own) > 2 else alike)[:WHEELS]


def _own_fault(trace: Trace) -> str | None:
    if not len(trace.values):
        return no_readings(trace)
    if not trace.candidate.unit:
        return f"has no unit to go by; if it is the speed, give --speed {trace.candidate} --speed-unit"
    if trace.jump_share(per_s=45, at_once=4) > 0.25:
        return "jumps about as no vehicle can"
    if trace.is_constant and trace.moving_s and trace.candidate.score < TRUSTED:
        return f"stays at {trace.values[0]:g} km/h"
    return None


def no_readings(trace: Trace) -> str:
    if not trace.carried:
        return (
            "is in frames too short to hold it"
            if trace.short
            else "is on a multiplexer page that is not sent"
        )
    if trace.flagged == trace.carried:
        return (
            f"is always flagged invalid by {' or '.join(flag.name for flag in trace.candidate.signal.flags)}"
        )
    return f"is out of range or not available in all {trace.carried:,} frames"


def _dead(traces: list[Trace]) -> dict[Trace, str]:
    """The constant traces that a live one contradicts."""
    trusted = [trace for trace in traces if trace.candidate.score >= TRUSTED]
    driving = [t for t in trusted if not t.is_constant and t.moving_s >= 2 and t.values.max() >= DRIVING_KMH]
    faults = {}
    for trace in traces:
        if trace.is_constant:
            witnesses = trusted if trace.moving_s >= FROZEN_S else driving
            if witness := next((other for other in witnesses if not trace.agrees_with(other)), None):
                faults[trace] = f"is dead: it stays at {trace.values[0]:g} km/h, unlike {witness.candidate}"
    return faults


def _sides(eligible: list[Trace], voters: list[Trace]) -> list[tuple[float, list[Trace]]]:
    """The eligible traces in groups that agree, with their votes, the strongest first."""
    sides = []
    # A trace that covers little agrees with anything, so it must not lead a side.
    remaining = sorted(eligible, key=lambda trace: (not _covers(trace, eligible), -trace.candidate.score))
    while remaining:
        agreeing = [trace for trace in dict.fromkeys(remaining + voters) if trace.agrees_with(remaining[0])]
        sides.append((_votes(agreeing), [trace for trace in remaining if trace in agreeing]))
        remaining = [trace for trace in remaining if trace not in agreeing]
    return sorted(sides, key=lambda side: -side[0])


def _votes(traces: list[Trace]) -> float:
    """A message votes once, however many wheels it holds and however many channels repeat it."""
    votes: dict[str, float] = {}
    for trace in traces:
        message = trace.candidate.signal.message
        vote = 1.0 if trace.candidate.score >= TRUSTED else WEAK_VOTE
        votes[message] = max(votes.get(message, 0), vote * (1.5 if trace.is_exact else 1))
    return sum(votes.values())


def _covers(trace: Trace, others: list[Trace]) -> bool:
    return len(trace.seconds[0]) >= 0.7 * max(len(other.seconds[0]) for other in others)


def _best(side: list[Trace]) -> Trace:
    def merit(trace: Trace) -> tuple[bool, bool, float, bool, int]:
        is_frequent = trace.interval_s <= SLOW_S
        return is_frequent, _covers(trace, side), trace.candidate.score, trace.is_exact, len(trace.values)

    return max(side, key=merit)


def _are_partners(one: Trace, other: Trace, names: Sequence[str]) -> bool:
    """Whether the user asked for the mean of these two."""
    return len(names) > 1 and one.candidate is not other.candidate


def _with_partners(best: Trace, side: list[Trace], names: Sequence[str]) -> list[Trace]:
    nearby = {trace.candidate: trace for trace in side if trace.channel == best.channel} | {
        best.candidate: best
    }
    partners = list(nearby) if len(names) > 1 else wheel_set(best.candidate, list(nearby))
    return [nearby[candidate] for candidate in partners]


def _true_unit(trace: Trace, witness: Trace) -> SpeedUnit | None:
    """The unit in which a trace would agree with a witness that it contradicts."""
    own, others = trace.beside(witness)
    if trace.is_constant or len(own) < 3 or trace.candidate.unit not in KMH_PER_UNIT:
        return None
    for unit, kmh in KMH_PER_UNIT.items():
        factor = kmh / KMH_PER_UNIT[trace.candidate.unit]
        if abs(own.sum() * factor - others.sum()) < 0.06 * others.sum() and trace.agrees_with(
            witness, factor
        ):
            return unit
    return None


def _disagreement(trace: Trace, witness: Trace) -> str:
    if unit := _true_unit(trace, witness):
        return f"is labelled {trace.candidate.unit} but, beside {witness.candidate}, reads like {unit}"
    return f"disagrees with {witness.candidate}"


def _check_against(others: list[Trace], verdict: SpeedVerdict) -> None:
    """Hold the user's signal against the other speeds, and correct its unit if they outvote the label."""
    best = verdict.chosen[0]
    trusted = [trace for trace in others if trace.candidate.score >= TRUSTED]
    if not trusted or best in verdict.faults or any(best.agrees_with(trace) for trace in trusted):
        return
    unit = _true_unit(best, trusted[0])
    messages = {trace.candidate.signal.message for trace in trusted if _true_unit(best, trace) == unit}
    finding = f"{best.candidate} {_disagreement(best, trusted[0])}"
    if unit and len(messages) >= 2:
        verdict.chosen = [_in_unit(trace, unit) for trace in verdict.chosen]
        verdict.warnings.append(f"{finding}, so it is read as {unit}; --speed-unit overrides that")
    else:
        verdict.warnings.append(f"{finding}; check --speed and --speed-unit with `cycletap inspect`")


def _in_unit(trace: Trace, unit: SpeedUnit) -> Trace:
    return replace(trace, candidate=replace(trace.candidate, unit=unit))


def _doubts(best: Trace, others: list[Trace], faults: dict[Trace, str]) -> list[str]:
    candidate, top_kmh = best.candidate, best.seconds[1].max()
    is_alone = not any(trace.moving_s and trace.agrees_with(best) for trace in others)
    doubts = [
        faults.get(best),
        best.interval_s > SLOW_S
        and f"comes only every {best.interval_s:.0f} s, too slow for a driving cycle; record it once a second",
        best.is_constant
        and best.moving_s >= FROZEN_S
        and best not in faults
        and f"stays at {top_kmh:g} km/h",
        is_alone
        and top_kmh > (280 if candidate.unit == "km/h" else 180)
        and f"reaches {top_kmh:.0f} km/h if it is in {candidate.unit}; if it is not, give --speed-unit",
        candidate.kind == "display" and "is a displayed speed, which may read high",
        candidate.kind == "other" and "was chosen for its unit alone; if it is not the speed, give --speed",
    ]
    return [f"{candidate} {doubt}" for doubt in doubts if doubt]
