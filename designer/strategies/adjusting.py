"""What the strategies share that compare the arms directly, once a design has made them alike."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from designer.build import arrange_adjusted, build_adjusted
from designer.design import Design
from designer.estimand import Estimand
from designer.gates import GateName
from designer.identification import Identification, Question, identify
from designer.missing import Completed
from designer.plan import Brief, DesignPlan, TreatmentKind
from designer.population.identification import identify_in_population
from designer.population.settings import Population
from designer.summary import DesignSummary
from prespec_core.errors import Problem


class Adjusting(DesignPlan):
    population: Population | None = None
    own_gates: ClassVar[tuple[GateName, ...]] = ("max_population_smd",)

    def identify(self, question: Question) -> Identification:
        if self.population:
            return identify_in_population(question, self.strategy, self.population.variables)
        return identify(question, self.strategy)

    def build(self, completed: Completed, brief: Brief) -> tuple[Design, DesignSummary]:
        return build_adjusted(completed, brief)

    def arrange(self, completed: Completed, brief: Brief) -> Design:
        return arrange_adjusted(completed, brief)

    def describe(self, estimand: Estimand, kind: TreatmentKind) -> str:
        return super().describe(estimand, kind) + (f" {self.population.describe()}" if self.population else "")

    def problems(self, estimand: Estimand, kind: TreatmentKind, adjustment_set: Mapping[str, str]) -> Iterator[Problem]:
        yield from super().problems(estimand, kind, adjustment_set)
        if self.population:
            yield from self.population.problems(self, estimand, kind, adjustment_set)
        elif self.gates.max_population_smd:
            yield Problem(("gates", "max_population_smd"), "This gate needs `design.population`. Add it, or remove it.")


def population_of(plan: DesignPlan) -> Population | None:
    return plan.population if isinstance(plan, Adjusting) else None
