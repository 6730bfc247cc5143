"""An effect that runs wholly through measured mediators, whatever confounds the treatment with the outcome."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from designer.diagnostics.balance import effective_size
from designer.diagnostics.overlap import bin_overlap, equipoise
from designer.diagnostics.positivity import find_violations
from designer.estimand import Estimand
from designer.front_door_criterion import identify_front_door
from designer.gates import GateName, positivity_verdict
from designer.identification import Identification, Question
from designer.missing import Completed
from designer.plan import Brief, TreatmentKind
from designer.propensity.base import Task
from designer.propensity.logistic import Logistic
from designer.strategies.unweighted import Unweighted
from designer.summary import DesignSummary, GateResult
from prespec_core.columns import Kind
from prespec_core.settings import Text
from prespec_core.wording import names

# By arm: the weights that make the other arm stand for it.
TOWARDS = (Estimand.ATC, Estimand.ATT)


def _with_kinds(given: Any) -> Any:
    if isinstance(given, dict):
        return given
    if not (isinstance(given, list) and all(isinstance(name, str) for name in given)):
        raise ValueError("List the mediators, as in `[visits]`, or give each its kind, as in `{visits: numeric}`.")
    return dict.fromkeys(given)


class FrontDoor(Unweighted):
    strategy: Literal["front_door"]
    mediators: Annotated[dict[Text, Kind | None], BeforeValidator(_with_kinds), Field(min_length=1)]

    assignment: ClassVar[str] = "Observed, and confounded by causes that need not be measured"
    estimands: ClassVar[tuple[Estimand, ...]] = (Estimand.ATE, Estimand.ATT, Estimand.ATC)
    references: ClassVar[tuple[str, ...]] = (
        "Pearl J (1995). Causal diagrams for empirical research. Biometrika 82:669-688.",
    )

    @property
    def sealed_columns(self) -> dict[str, Kind | None]:
        return self.mediators

    def identify(self, question: Question) -> Identification:
        return identify_front_door(question, list(self.mediators))

    def examine(self, completed: Completed, brief: Brief, summary: DesignSummary) -> dict[GateName, GateResult]:
        """Each arm lends its mediators to the other at the same covariates, so the arms must overlap in those."""
        cohort, everyone = completed.cohort, np.ones(completed.cohort.size, bool)
        scores = None
        if cohort.covariates:
            scores = Logistic().fit(Task(cohort, self.propensity_terms(completed), brief.estimand, brief.seed))
            chance = scores.propensity
            summary.overlap = bin_overlap(cohort, chance, np.ones(cohort.size))
            summary.equipoise = equipoise(cohort, chance)
            summary.crossing_ess = {
                cohort.arm_names[1 - arm]: effective_size(towards.weights(cohort.treated, chance)[cohort.arm != arm])
                for arm, towards in enumerate(TOWARDS)
                if brief.estimand in (Estimand.ATE, towards)
            }
        gate = positivity_verdict(find_violations(cohort, everyone, scores, brief.estimand, False), 2)
        remedy = None if gate.passed else "Exclude them under `trial.eligibility`, or merge rare levels."
        return {"positivity": gate.model_copy(update={"remedy": remedy})}

    def describe(self, estimand: Estimand, kind: TreatmentKind) -> str:
        return (
            f"The effect was identified through the front door, {names(self.mediators)}, which stayed sealed with the "
            f"outcomes until the design was frozen. {super().describe(estimand, kind)}"
        )
