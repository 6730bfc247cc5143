"""A version's results, a contrast at a time, on the scale on which they are shown."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from analyzer.inference import Estimate
from analyzer.outcome import Outcome
from analyzer.results import Result
from prespec_core.wording import names
from reports.numbers import set_in_words, significant, span, with_interval
from studies.protocol.model import Protocol
from studies.record.history import Version


def measure_in_words(measure: str, column: str | None, protocol: Protocol) -> str:
    kind: str = protocol.outcome(column).type
    if protocol.trial.treatment.kind == "continuous":
        return "Slope"
    return {
        ("difference", "binary"): "Risk difference",
        ("ratio", "binary"): "Risk ratio",
        ("difference", "continuous"): "Mean difference",
        ("ratio", "continuous"): "Ratio of means",
        ("difference", "time_to_event"): "Risk difference",
        ("ratio", "time_to_event"): "Risk ratio",
    }.get((measure, kind), measure.replace("_", " ").capitalize().replace("Rmst", "Restricted mean survival time"))


@dataclass(frozen=True)
class Effect:
    analysis: str
    level: str | None
    result: Result
    inference: Estimate | None  # None where the analysis failed, or gives no interval
    protocol: Protocol

    @property
    def arm(self) -> str:
        return f"{self.protocol.trial.treatment.column} = {self.level}"

    @property
    def name(self) -> str:
        return f"{self.analysis}: {self.arm}" if self.level else self.analysis

    @property
    def outcome(self) -> str:
        return self.protocol.outcome(self.result.outcome).label or self.result.outcome

    @property
    def is_ratio(self) -> bool:
        return self.result.measure.endswith("ratio")

    @cached_property
    def is_risk(self) -> bool:
        kind = self.protocol.outcome(self.result.outcome).type
        return kind == "binary" or (kind == "time_to_event" and self.result.measure in ("difference", "ratio"))

    @property
    def factor(self) -> int:
        return 100 if self.is_risk and not self.is_ratio else 1

    @cached_property
    def scale(self) -> str:
        outcome, treatment = self.protocol.outcome(self.result.outcome), self.protocol.trial.treatment
        measure = measure_in_words(self.result.measure, outcome.column, self.protocol)
        unit = "percentage points" if self.is_risk else outcome.unit
        if horizon := self.result.horizon:
            measure += f" by {horizon:,.10g} {outcome.unit or ''}".rstrip()
        words = f"{measure}, {unit}" if unit and not self.is_ratio else measure
        return f"{words} per unit of {treatment.column}" if treatment.kind == "continuous" else words

    @property
    def named(self) -> str:
        """The scale, as it stands in a sentence."""
        measure, _, unit = self.scale.partition(", ")
        return f"{measure[0].lower()}{measure[1:]}{f' ({unit})' * bool(unit)}"

    @property
    def estimate(self) -> float | None:
        return self.inference.estimate if self.inference else self.result.estimate

    @property
    def limits(self) -> tuple[float, float] | None:
        """Of the interval or, where the first stage is weak, of an Anderson-Rubin set that is one."""
        if self.inference:
            return self.inference.lower, self.inference.upper
        robust = self.result.anderson_rubin if self.result.weak else None
        if robust and len(robust.pieces) == 1:
            lower, upper = robust.pieces[0].lower, robust.pieces[0].upper
            return None if lower is None or upper is None else (lower, upper)
        return None

    @property
    def drawn(self) -> list[float]:
        """The estimate, then any limits, held inside what an axis can take."""
        values = [self.estimate or 0.0, *(self.limits or ())]
        return [min(max(self.factor * value, 1e-100 if self.is_ratio else -1e100), 1e100) for value in values]

    @cached_property
    def shown(self) -> tuple[str, str]:
        """The estimate and its interval."""
        if self.result.weak and self.result.anderson_rubin and self.estimate is not None:
            robust = set_in_words(self.result.anderson_rubin, self.factor)
            plain = significant(self.factor * self.estimate)
            return span(*self.limits, self.factor, self.estimate)[0] if self.limits else plain, f"(weak: {robust})"
        if not self.inference:
            return "" if self.estimate is None else significant(self.factor * self.estimate), ""
        estimate, lower, upper = with_interval(self.inference, self.result.measure, self.factor)
        return estimate, f"({lower} to {upper})"

    @property
    def in_full(self) -> str:
        return f"{self.shown[0]} {self.shown[1] or '(no interval)'}"


def effects_of_results(results: Mapping[str, Result], protocol: Protocol) -> list[Effect]:
    effects = []
    for name, result in results.items():
        if result.weak or not result.estimates:  # a weak instrument's ordinary interval misleads
            effects.append(Effect(name, None, result, None, protocol))
        else:
            effects += [Effect(name, level, result, one, protocol) for level, one in result.estimates.items()]
    return effects


def results_of(version: Version) -> dict[str, Result]:
    return version.analyzed.event.results if version.analyzed else {}


def effects_in(version: Version) -> list[Effect]:
    return effects_of_results(results_of(version), version.protocol)


def post_hoc_mark(version: Version, analyses: Collection[str] = ()) -> str:
    """For a part of the report on those analyses, or on all."""
    late = [not one.prespecified for name, one in results_of(version).items() if name in analyses or not analyses]
    return "" if not any(late) else "post hoc" if all(late) else "partly post hoc"


def remarks_on(results: Mapping[str, Result], said: str | None = None) -> list[str]:
    """How to read the estimates, and what the analyses chose. Analyses that share a remark say it once.

    `said` is a reading that the reader already has.
    """
    sharing: dict[str, list[str]] = {}
    for name, result in results.items():
        for remark in filter(None, [None if result.reading == said else result.reading, *result.notes]):
            sharing.setdefault(remark, []).append(name)
    return [f"{names(some, most=12)}: {remark}" for remark, some in sharing.items()]


def level_of(outcome: Outcome) -> tuple[str, int]:
    """What an outcome's average is called, and the factor by which it is shown."""
    name = outcome.label or outcome.column
    if outcome.type == "binary":
        return f"Risk of {name}, %", 100
    return f"Mean {name}{f', {outcome.unit}' if outcome.unit else ''}", 1


def difference_in(outcome: Outcome) -> str:
    unit = "percentage points" if outcome.type == "binary" else outcome.unit
    return f"Difference in {outcome.label or outcome.column}{f', {unit}' if unit else ''}"
