"""Instruments: something that moves the treatment, and the outcome only through it."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from designer.diagnostics.compliance import examine_instrument
from designer.estimand import Estimand
from designer.first_stage import WEAK_BELOW, FirstStage, as_number
from designer.gates import GateName, verdict
from designer.graph.dag import Dag
from designer.identification import Identification, Question
from designer.local_identification import assumed_local_graph, identify_by_instruments
from designer.missing import Completed
from designer.plan import Brief, TreatmentKind
from designer.strategies.unweighted import Unweighted
from designer.summary import DesignSummary, GateResult
from prespec_core.arrays import guarded_arithmetic
from prespec_core.columns import Kind
from prespec_core.progress import announce
from prespec_core.settings import Text
from prespec_core.terms import Terms, main_effects
from prespec_core.wording import names


def _distinct(instruments: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(instruments)) < len(instruments):
        raise ValueError("An instrument is listed twice. Keep one.")
    return instruments


class Instrument(Unweighted):
    strategy: Literal["instrument"]
    instruments: Annotated[tuple[Text, ...], Field(min_length=1), AfterValidator(_distinct)]

    assignment: ClassVar[str] = "By an instrument, taken to be as good as random given the covariates"
    estimands: ClassVar[tuple[Estimand, ...]] = (Estimand.LATE, Estimand.ITT)
    own_gates: ClassVar[tuple[GateName, ...]] = ("min_f",)
    treatment_kinds: ClassVar[tuple[TreatmentKind, ...]] = ("binary", "continuous")
    references: ClassVar[tuple[str, ...]] = (
        "Angrist JD, Imbens GW, Rubin DB (1996). Identification of causal effects using instrumental variables. "
        "Journal of the American Statistical Association 91:444-455.",
        "Staiger D, Stock JH (1997). Instrumental variables regression with weak instruments. Econometrica 65:557-586.",
        "Marbach M, Hangartner D (2020). Profiling compliers and noncompliers for instrumental-variable analysis. "
        "Political Analysis 28:435-444.",
    )

    @property
    def baseline_columns(self) -> dict[str, Kind | None]:
        return dict.fromkeys(self.instruments)

    def identify(self, question: Question) -> Identification:
        return identify_by_instruments(question, self.instruments)

    def assumed_graph(self, question: Question) -> Dag:
        return assumed_local_graph(question, self.instruments, reach_outcomes=False)

    def propensity_terms(self, completed: Completed) -> Terms:
        """Only the model of who has an outcome uses them."""
        return main_effects([*completed.cohort.covariates, *self.instruments])

    def examine(self, completed: Completed, brief: Brief, summary: DesignSummary) -> dict[GateName, GateResult]:
        announce("Fitting the first stage")
        cohort = completed.cohort
        with guarded_arithmetic():
            stage = FirstStage(cohort)
            stage.freedom  # noqa: B018  # refuses clusters that are too few for an F
            summary.first_stage_f = stage.f_statistic
        summary.instruments = {
            name: examine_instrument(cohort, column, as_number(column), as_number(cohort.treatment))
            for name, column in stage.instruments.items()
        }
        if brief.estimand is Estimand.LATE:
            summary.population = f"the compliers among {summary.population} (for an ITT, all of them)"
        finding = f"The first-stage F is VALUE: {names(self.instruments)} may be too weak for an ordinary interval."
        remedy = "Find a stronger instrument, or waive the gate and read the Anderson-Rubin set."
        return {"min_f": verdict(summary.first_stage_f, self.gates.min_f or WEAK_BELOW, False, finding, remedy)}

    def describe(self, estimand: Estimand, kind: TreatmentKind) -> str:
        return (
            f"{super().describe(estimand, kind)} The effect is identified by {names(self.instruments)}, whose "
            "strength was measured blind: the robust F in a least-squares regression of the treatment that also holds "
            "the covariates' main effects."
        )
