"""From a stretch of frames to a choice, or to the reason why there is none."""

from dataclasses import dataclass, replace

from ..errors import CycletapError
from ..frames import Frames
from ..options import SourceOptions
from ..units import KMH_PER_UNIT, slope_unit, speed_unit
from .addresses import id_text
from .catalog import Candidate, Catalog, speed_names
from .choice import Binding, Choice, Tap
from .evidence import Trace, survey
from .signal import Signal
from .slope import SlopeVerdict, first_sighting, judge_slopes
from .speed import SLOW_S, SpeedVerdict, judge_speeds

PROOF_S = 10  # of motion, before a choice is worth remembering
MAX_LISTED = 6


@dataclass(frozen=True)
class Findings:
    """What a stretch of frames showed."""

    speeds: list[Trace]
    slopes: list[Trace]
    speed: SpeedVerdict
    slope: SlopeVerdict

    @property
    def moving_s(self) -> float:
        """How long the speed, chosen or disputed, showed the vehicle driving."""
        live = [trace for trace in self.speed.chosen or self.speed.rivals if not trace.is_constant]
        return max((trace.moving_s * round(trace.interval_s or 1) for trace in live), default=0)

    @property
    def is_at_rest(self) -> bool:
        return bool(self.speed.chosen) and not self.speed.chosen[0].moving_s

    @property
    def could_improve(self) -> bool:
        """Whether the chosen speed is too slow, while a faster one may be waiting for a satellite fix."""
        is_slow = any(trace.interval_s > SLOW_S for trace in self.speed.chosen)
        return is_slow and any(trace.flagged and not trace.candidate.asked for trace in self.speeds)

    @property
    def warnings(self) -> list[str]:
        return self.speed.warnings + self.slope.warnings

    def tap(self) -> Tap:
        speeds, slope = self.speed.chosen, self.slope.chosen
        bindings = tuple(trace.binding for trace in speeds)
        unit = bindings[0].unit
        assert unit in KMH_PER_UNIT
        step_kmh = speeds[0].candidate.signal.step * KMH_PER_UNIT[unit]
        choice = Choice(
            bindings, step_kmh, slope and slope.binding, self.moving_s >= PROOF_S, self.slope.refused
        )
        return Tap(
            choice, tuple(trace.candidate.signal for trace in speeds), slope and slope.candidate.signal
        )


class Chooser:
    """The catalog and the user's options, applied to frames. It holds no state."""

    def __init__(self, catalog: Catalog, options: SourceOptions) -> None:
        self._catalog = catalog
        self._options = options

    def examine(self, frames: Frames | None, *, ended: bool) -> Findings:
        speeds = self._survey(frames, self._catalog.speeds)
        slopes = self._survey(frames, self._catalog.slopes)
        speed = judge_speeds(speeds, speed_names(self._options), speed_unit(self._options.speed_unit))
        slope = judge_slopes(slopes, speed.chosen[0].channel if speed.chosen else "", ended=ended)
        return Findings(speeds, slopes, speed, slope)

    def with_late_slope(self, tap: Tap, frames: Frames) -> tuple[int, Tap] | None:
        """The frame at which a slope first turns up, and the tap that reads it from there on."""
        # On another bus, the same id is more likely another message than this DBC's.
        traces = [
            trace
            for trace in self._survey(frames, self._catalog.slopes)
            if trace.channel == tap.choice.speeds[0].channel
            or trace.candidate.signal.dbc != tap.speeds[0].dbc
            or trace.candidate.asked
        ]
        if not (sighting := first_sighting(traces, tap.choice.refused_slopes)):
            return None
        row, trace = sighting
        return row, Tap(replace(tap.choice, slope=trace.binding), tap.speeds, trace.candidate.signal)

    def recall(self, choice: Choice) -> Tap | None:
        """An earlier choice, unless it was made at rest or the options or the DBCs now say otherwise."""
        options = self._options
        speeds = [self._signal(binding, self._catalog.speeds) for binding in choice.speeds]
        slope = choice.slope and self._signal(choice.slope, self._catalog.slopes)
        contradictions = (
            None in speeds,
            options.speed and len(speed_names(options)) != len(speeds),
            options.speed_unit and speed_unit(options.speed_unit) != choice.speeds[0].unit,
            choice.slope and (not slope or (options.slope or "").lower() == "none"),
            choice.slope and options.slope_unit and slope_unit(options.slope_unit) != choice.slope.unit,
        )
        if any(contradictions) or not choice.proven:
            return None
        return Tap(choice, tuple(filter(None, speeds)), slope)

    def failure(self, findings: Findings, frames_read: int) -> CycletapError:
        """Why there is no speed, from what was seen."""
        if findings.speed.rivals:
            lines = [f"  {option_text(t, findings.speeds)}: {range_text(t)}" for t in findings.speed.rivals]
            heading = "these signals all look like the speed, but they disagree; choose one"
            return CycletapError("\n".join([f"{heading} (with --speed-unit if its label is wrong):", *lines]))
        sought = [c for c in self._catalog.speeds if c.asked or not self._options.speed]
        if faults := [
            f"  {t} {fault}" for t, fault in findings.speed.faults.items() if t.candidate in sought
        ]:
            return CycletapError("\n".join([f"no usable speed by {self._catalog}:", *faults[:MAX_LISTED]]))
        if not sought:
            return CycletapError(
                f"no signal in {self._catalog} looks like the vehicle's speed; name it with --speed"
            )

        names = ", ".join(_sought_text(c, self._options.channel) for c in sought[:MAX_LISTED])
        read = (
            f"none of the {frames_read:,} frames read carries"
            if frames_read
            else "no frame was read that carries"
        )
        seen = ", ".join(dict.fromkeys(map(str, findings.speed.chosen or findings.speeds)))
        advice = f"it does have {seen}" if seen else "give the vehicle's own DBC with --dbc"
        advice = advice if seen or not self._options.dbc else "check the DBC and the channel"
        more = " or the like" if len(sought) > MAX_LISTED else ""
        return CycletapError(
            f"no speed by {self._catalog}: {read} {names}{more}; {advice}. "
            "`cycletap inspect` lists the ids and channels in a log"
        )

    def _survey(self, frames: Frames | None, candidates: tuple[Candidate, ...]) -> list[Trace]:
        return (
            survey(frames, candidates, self._catalog, self._options.channel) if frames and candidates else []
        )

    def _signal(self, binding: Binding, candidates: tuple[Candidate, ...]) -> Signal | None:
        if self._options.channel not in (None, binding.channel):
            return None
        try:
            signals = [c.signal for c in candidates if c.asked] or self._catalog.find(str(binding))
        except CycletapError:
            return None
        return next((signal for signal in signals if binding.fits(signal)), None)


def option_text(trace: Trace, traces: list[Trace]) -> str:
    """The options that pick this trace from the others."""
    twins = [other for other in traces if other.candidate is trace.candidate and other is not trace]
    channel = f" --channel {trace.channel}" if any(twin.channel != trace.channel for twin in twins) else ""
    is_shared = any(twin.channel == trace.channel for twin in twins)
    sender = f"@{id_text(trace.can_id)}" if is_shared else ""
    return f"--speed {trace.candidate}{sender}{channel}"


def range_text(trace: Trace) -> str:
    unit = (
        "km/h"
        if trace.candidate.unit in KMH_PER_UNIT
        else "m"
        if trace.candidate.unit in ("m", "ft")
        else "%"
    )
    values = trace.values
    return f"{values.min():.1f} to {values.max():.1f} {unit if trace.candidate.unit else ''}, mean {values.mean():.1f}"


def _sought_text(candidate: Candidate, channel: str | None) -> str:
    channel = channel or candidate.signal.channel
    return f"{candidate} ({id_text(candidate.signal.address.can_id)}{f' on {channel}' if channel else ''})"
