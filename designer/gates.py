"""The conditions that a design must meet, or have waived, before it can be frozen."""

from collections.abc import Iterator, Mapping
from typing import Literal, get_args

from pydantic import Field

from designer.diagnostics.positivity import Violations
from designer.summary import DesignSummary, GateResult
from prespec_core.settings import Settings, Text
from prespec_core.wording import join

StrategyGate = Literal["min_f", "min_density_p", "min_continuity_p", "min_trend_p", "max_population_smd"]
GateName = Literal[
    "max_smd", "positivity", "min_ess", "max_variance_ratio", "max_ks", "min_equipoise", "max_dropped", "max_mde",
    "max_ease", StrategyGate,
]  # fmt: skip
STRATEGY_GATES: tuple[StrategyGate, ...] = get_args(StrategyGate)
DEFAULT_MAX_SMD = 0.1
# A two-sided test at 5% has 80% power against this many standard errors.
DETECTABLE_ERRORS = 2.8016
_REBALANCE = "Add terms to the propensity model, trim, or adjust in another way."


def verdict(value: float | None, limit: float, at_most: bool, finding: str, remedy: str) -> GateResult:
    if value is not None and (value <= limit if at_most else value >= limit):
        return GateResult(value=value, limit=limit, passed=True)
    finding = "It cannot be computed for this design." if value is None else finding.replace("VALUE", f"{value:.3g}", 1)
    return GateResult(value=value, limit=limit, passed=False, finding=finding, remedy=remedy)


def _by_column(values: Mapping[str, float], limit: float, what: str, none_passes: float | None) -> GateResult:
    over = sorted((name for name in values if not values[name] <= limit), key=lambda name: -values[name])
    worst = join((f"`{name}` ({values[name]:.3f})" for name in over), most=6)
    result = verdict(max(values.values(), default=none_passes), limit, True, "", _REBALANCE)
    return result.model_copy(update={"finding": f"The {what} exceeds {limit:g} for {worst}."}) if over else result


def positivity_verdict(alone: Violations, arms: int) -> GateResult:
    if not alone.units:
        return GateResult(value=0, limit=0, passed=True)
    finding = f"Some units have no counterpart under another treatment: {join(alone.causes, most=6)}."
    remedy = "Exclude them under `trial.eligibility`, merge rare levels, or add a term that the model lacks."
    remedy += " Or trim, or choose another estimand." * (arms == 2)
    return GateResult(value=alone.units, limit=0, passed=False, finding=finding, remedy=remedy)


class Gates(Settings):
    max_smd: float | None = Field(None, gt=0)
    min_ess: float | None = Field(None, gt=0)
    max_variance_ratio: float | None = Field(None, ge=1)
    max_ks: float | None = Field(None, gt=0, le=1)
    min_equipoise: float | None = Field(None, gt=0, le=1)
    max_dropped: float | None = Field(None, ge=0, le=1)
    max_mde: float | None = Field(None, gt=0)
    max_ease: float | None = Field(None, gt=0)  # judged after the freeze, on the negative controls
    min_f: float | None = Field(None, gt=0)
    min_density_p: float | None = Field(None, gt=0, lt=1)
    min_continuity_p: float | None = Field(None, gt=0, lt=1)
    min_trend_p: float | None = Field(None, gt=0, lt=1)
    max_population_smd: float | None = Field(None, gt=0)
    waive: dict[GateName, Text] = Field(default_factory=dict)

    def judge(
        self,
        strategy: str,
        summary: DesignSummary,
        alone: Violations | None,
        spread: float | None,
        own: Mapping[GateName, GateResult],
    ) -> dict[str, GateResult]:
        """`spread` is the primary outcome's assumed standard deviation; with a dose, over the dose's."""
        results = (*own.items(), *self._results(strategy, summary, alone, spread))
        return {name: self.with_waiver(name, result) for name, result in results}

    def with_waiver(self, name: GateName, result: GateResult) -> GateResult:
        return result if result.passed else result.model_copy(update={"waived": self.waive.get(name)})

    def _results(
        self, strategy: str, summary: DesignSummary, alone: Violations | None, spread: float | None
    ) -> Iterator[tuple[GateName, GateResult]]:
        rows, has_arms = summary.balance, len(summary.arms) > 1
        if limit := self.max_smd or (DEFAULT_MAX_SMD if strategy == "backdoor" else None):
            what = "standardised difference" if has_arms else "correlation with the dose"
            yield "max_smd", _by_column({name: abs(row.smd_after) for name, row in rows.items()}, limit, what, 0)
        if alone is not None:
            yield "positivity", positivity_verdict(alone, len(summary.arms))
        if self.min_ess:
            smallest = min(arm.ess for arm in summary.arms)
            finding, remedy = (
                "The smallest effective sample size of an arm is VALUE.",
                "Trim, truncate the weights, or estimate the ATO.",
            )
            yield "min_ess", verdict(smallest, self.min_ess, False, finding, remedy)
        if self.max_variance_ratio:
            ratios = {
                name: max(ratio, 1 / max(ratio, 1e-9))
                for name, row in rows.items()
                if (ratio := row.variance_ratio) is not None
            }
            yield (
                "max_variance_ratio",
                _by_column(ratios, self.max_variance_ratio, "ratio of variances", 1 if has_arms else None),
            )
        if self.max_ks:
            distances = {name: row.ks for name, row in rows.items() if row.ks is not None}
            yield "max_ks", _by_column(distances, self.max_ks, "Kolmogorov-Smirnov distance", 0 if has_arms else None)
        if self.min_equipoise:
            finding = "A share of VALUE of the units has a preference score between 0.3 and 0.7."
            remedy = "It needs a propensity model. Narrow the eligibility, or choose another comparator."
            yield "min_equipoise", verdict(summary.equipoise, self.min_equipoise, False, finding, remedy)
        if self.max_dropped is not None:
            finding, remedy = (
                "The design drops a share of VALUE of the estimand's population.",
                "Loosen the trimming or the caliper, or weight.",
            )
            yield "max_dropped", verdict(summary.population_dropped, self.max_dropped, True, finding, remedy)
        if self.max_mde:
            detectable = spread and DETECTABLE_ERRORS * spread * summary.error_per_spread
            finding, remedy = (
                "The smallest difference that has 80% power is VALUE.",
                "Widen the eligibility, or choose a design that keeps more.",
            )
            yield "max_mde", verdict(detectable, self.max_mde, True, finding, remedy)
