"""Difference in differences: the arms may be unlike, so long as their outcomes would have moved alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from designer.cohort import Cohort
from designer.estimand import Estimand
from designer.gates import GateName, positivity_verdict, verdict
from designer.identification import Identification, Question
from designer.missing import Completed
from designer.panel.findings import Trend, examine_panels
from designer.panel.identification import identify_by_trends
from designer.panel.layout import THE_OUTCOME, Panel, panels_of
from designer.plan import Brief, TreatmentKind
from designer.strategies.unweighted import Unweighted
from designer.summary import DesignSummary, GateResult
from prespec_core.columns import Kind
from prespec_core.errors import Problem, Refusal
from prespec_core.progress import announce
from prespec_core.settings import Text
from prespec_core.wording import count

_NO_OVERLAP = "Exclude them under `trial.eligibility`, merge rare levels, or use fewer covariates."


def _by_outcome(given: Any) -> Any:
    named = given if isinstance(given, dict) else {THE_OUTCOME: given}
    return {outcome: one if isinstance(one, list | tuple) else [one] for outcome, one in named.items()}


def _trend_verdict(trends: Sequence[Trend], limit: float) -> GateResult:
    """With several outcomes, the smallest p-value is multiplied by their number."""
    p_values = [one.test.p_value if one.test else None for one in trends if len(one.periods) > 1]
    known = [p_value for p_value in p_values if p_value is not None]
    value = min(1, len(known) * min(known)) if known and known == p_values else None
    remedy = "Choose other controls, or add the covariates that the trends follow."
    if value is None:
        remedy = "It needs two periods before anyone is treated, with outcomes that vary, and three units in each arm."
    return verdict(value, limit, False, "The arms' outcomes moved apart before treatment (p = VALUE).", remedy)


class DifferenceInDifferences(Unweighted):
    strategy: Literal["difference_in_differences"]
    baseline: Annotated[dict[str, Annotated[tuple[Text, ...], Field(min_length=1)]], BeforeValidator(_by_outcome)] = (
        Field(default_factory=dict)
    )  # in a wide table, each outcome's earlier columns, the earliest first

    assignment: ClassVar[str] = "Observed, and taken to be unrelated to how the outcome would have changed"
    estimands: ClassVar[tuple[Estimand, ...]] = (Estimand.ATT, Estimand.ATC, Estimand.ATE)
    own_gates: ClassVar[tuple[GateName, ...]] = ("min_trend_p",)

    @property
    def baseline_columns(self) -> dict[str, Kind | None]:
        return {name: None for earlier in self.baseline.values() for name in earlier}

    def panel(self, cohort: Cohort, outcome: str) -> Panel:
        panels = panels_of(cohort, self.baseline)
        return panels.get(outcome) or panels[THE_OUTCOME]

    def identify(self, question: Question) -> Identification:
        return identify_by_trends(question, self.baseline, self.strategy)

    def examine(self, completed: Completed, brief: Brief, summary: DesignSummary) -> dict[GateName, GateResult]:
        panels = panels_of(completed.cohort, self.baseline)
        starts = len(next(iter(panels.values())).cohorts)
        if starts > 1 and brief.estimand is not Estimand.ATT:
            raise Refusal(
                f"Treatment starts in {starts} different periods, so the {brief.estimand} has no one meaning: it does "
                "not say when the controls would have started. Set `trial.estimand: ATT`."
            )
        announce("Comparing the earlier trends")
        summary.panel, alone = examine_panels(completed.cohort, panels, brief.estimand)
        if last := summary.panel.controls_start:
            summary.population += f", in the periods before {last}"
            summary.notes.append(
                f"Every unit is treated in the end. The controls are the {count(summary.arms[0].kept, 'unit')} first "
                f"treated in {last}, and the periods from then on are not analysed."
            )
        overlap = positivity_verdict(alone, 2)
        gates: dict[GateName, GateResult] = {
            "positivity": overlap if overlap.passed else overlap.model_copy(update={"remedy": _NO_OVERLAP})
        }
        if self.gates.min_trend_p:
            gates["min_trend_p"] = _trend_verdict(summary.panel.trends, self.gates.min_trend_p)
        return gates

    def problems(self, estimand: Estimand, kind: TreatmentKind, adjustment_set: Mapping[str, str]) -> Iterator[Problem]:
        yield from super().problems(estimand, kind, adjustment_set)
        if self.gates.min_trend_p and max(map(len, self.baseline.values()), default=2) < 2:
            yield Problem(
                ("gates", "min_trend_p"),
                "A trend needs two earlier periods. List them as `baseline: [EARLIER, LATER]`, or remove the gate.",
            )

    def describe(self, estimand: Estimand, kind: TreatmentKind) -> str:
        blind = "Outcomes from before anyone was treated were baseline data, and all later ones were sealed."
        return f"{blind} {super().describe(estimand, kind)}"
