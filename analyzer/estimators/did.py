"""Difference in differences, for two periods or for treatment that starts at different times."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal

from analyzer.estimators.base import Context, ModelBased
from analyzer.event_study import event_study
from analyzer.inference import ArmMeans, Measure
from analyzer.sample import FrozenDesign, Sample
from designer.estimand import Estimand
from designer.panel.comparison import Adjusters
from designer.panel.layout import Panel
from designer.panel.pooling import Draws, Pool, comparisons
from designer.plan import TreatmentKind
from designer.strategies.differences import DifferenceInDifferences
from prespec_core.errors import Problem, Refusal
from prespec_core.formula import parse_formula
from prespec_core.sandwich import freedom_of
from prespec_core.terms import variables_in

_PROVISOS = {
    Estimand.ATT: "the treated, without treatment, would have changed as the untreated did",
    Estimand.ATC: "the controls, with treatment, would have changed as the treated did",
    Estimand.ATE: "each arm, under the other's treatment, would have changed as the other did",
}


def panel_in(frozen: FrozenDesign, outcome: str) -> Panel:
    plan = frozen.brief.plan
    assert isinstance(plan, DifferenceInDifferences)
    return plan.panel(frozen.cohort, outcome)


class Did(ModelBased):
    estimator: Literal["did"]
    comparison: Literal["never_treated", "not_yet_treated"] = "never_treated"
    model: Literal["linear"] = "linear"

    measures: ClassVar[tuple[Measure, ...]] = ("difference",)
    strategies: ClassVar[tuple[str, ...]] = ("difference_in_differences",)
    takes_levels: ClassVar[bool] = False
    references: ClassVar[tuple[str, ...]] = (
        "Sant'Anna PHC, Zhao J (2020). Doubly robust difference-in-differences estimators. Journal of Econometrics "
        "219:101-122.",
        "Callaway B, Sant'Anna PHC (2021). Difference-in-differences with multiple time periods. Journal of "
        "Econometrics 225:200-230.",
    )

    def _periods_by_comparison(self, panel: Panel, cohort: int) -> dict[int, list[int]]:
        """Under the period through which their comparison units stay untreated, so that they share fitted models."""
        found: dict[int, list[int]] = {}
        for period in range(panel.end):
            if period != cohort - 1:
                reached = max(period, cohort) if self.comparison == "not_yet_treated" else panel.end
                found.setdefault(max(start for start in panel.cohorts if start <= reached), []).append(period)
        return found

    def arm_means(self, sample: Sample) -> ArmMeans:
        frozen, weights = sample.frozen, sample.observation_weights
        panel = panel_in(frozen, sample.outcome.column)
        if self.comparison == "never_treated" and not panel.has_never_treated:
            raise Refusal(
                f"Every unit is treated by {panel.periods[panel.end]}, so there are none for `comparison: "
                "never_treated`. Set `comparison: not_yet_treated`."
            )
        outcomes, origin = panel.outcomes(sample.layers), panel.cohorts[-1]
        adjusters = Adjusters(frozen.terms(self.terms), frozen.columns, weights.values)
        pool = Pool(origin + panel.end - panel.cohorts[0], weights.values)
        for cohort in panel.cohorts:
            for untreated_in, periods in self._periods_by_comparison(panel, cohort).items():
                changes = outcomes[periods] - outcomes[cohort - 1]
                times = [origin + period - cohort for period in periods]
                for sign, comparison in comparisons(panel, cohort, untreated_in, frozen.estimand, adjusters):
                    pool.add(sign, comparison, changes[:, comparison.rows], times)
        means = ArmMeans.of_effect(*pool.average(slice(origin, None)), weights)
        # A unit is a cluster of its periods, and panels often have few. An arm with one is refused by the interval.
        draws = Draws(frozen.clusters)(*(sample.arms & sample.observed))
        freedom = freedom_of(draws) if draws > 1 else None
        return replace(means, freedom=freedom, details=partial(event_study, pool, origin, sample))

    def reading(self, sample: Sample) -> str:
        frozen = sample.frozen
        panel = panel_in(frozen, sample.outcome.column)
        average = ", averaged over the periods of treatment" if panel.end - panel.cohorts[0] > 1 else ""
        alike = ", among units with the same covariates" if frozen.terms(self.terms) else ""
        return f"That is a difference in changes{average}. It is the effect if {_PROVISOS[frozen.estimand]}{alike}."

    def describe(self, kind: TreatmentKind) -> str:
        others = "never treated" if self.comparison == "never_treated" else "not yet treated"
        return (
            "The treated units' mean change since the last period before their treatment was compared with that of "
            f"the units {others}. With covariates the comparison was doubly robust: a linear regression of the change "
            f"and a logistic regression of the group, both on {self.terms_in_words}, of which only one need be right. "
            "Where there were several periods, each cohort was compared in each of them, and the differences under "
            "treatment were averaged in proportion to the cohorts' sizes."
        )

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        if self.terms and context.treatment in variables_in(parse_formula(self.terms)):
            yield Problem(("terms",), f"`{context.treatment}` is the treatment. Remove it from `terms`.")
