"""Regression discontinuity: a cutoff in a running variable decides the treatment, or changes its chance."""

from typing import ClassVar, Literal

import numpy as np

from designer.cohort import Cohort
from designer.cutoff.findings import CutoffFindings, examine_cutoff
from designer.cutoff.sides import Sides, split
from designer.estimand import Estimand
from designer.first_stage import WEAK_BELOW, as_number
from designer.gates import GateName, verdict
from designer.graph.dag import Dag
from designer.identification import Identification, Question
from designer.local_identification import assumed_local_graph, identify_at_cutoff
from designer.missing import Completed
from designer.plan import Brief, TreatmentKind
from designer.strategies.unweighted import Unweighted
from designer.summary import DesignSummary, GateResult
from prespec_core.arrays import Flags, Floats, guarded_arithmetic
from prespec_core.columns import Kind, Numeric
from prespec_core.errors import Refusal
from prespec_core.progress import announce
from prespec_core.settings import Text


def _decides(side: Flags, treated: Flags) -> bool:
    return bool(np.count_nonzero(side == treated) in (0, side.size))


class Discontinuity(Unweighted):
    strategy: Literal["discontinuity"]
    running: Text
    cutoff: float
    at_cutoff: Literal["above", "below"] = "above"

    assignment: ClassVar[str] = "By a cutoff, near which the side is taken to be as good as random"
    estimands: ClassVar[tuple[Estimand, ...]] = (Estimand.LATE,)
    own_gates: ClassVar[tuple[GateName, ...]] = ("min_density_p", "min_continuity_p", "min_f")
    references: ClassVar[tuple[str, ...]] = (
        "Hahn J, Todd P, van der Klaauw W (2001). Identification and estimation of treatment effects with a "
        "regression-discontinuity design. Econometrica 69:201-209.",
        "McCrary J (2008). Manipulation of the running variable in the regression discontinuity design: a density "
        "test. Journal of Econometrics 142:698-714.",
    )

    @property
    def baseline_columns(self) -> dict[str, Kind | None]:
        return {self.running: "numeric"}

    def identify(self, question: Question) -> Identification:
        return identify_at_cutoff(question, self.running)

    def assumed_graph(self, question: Question) -> Dag:
        return assumed_local_graph(question, [self.running], reach_outcomes=True)

    def offset(self, cohort: Cohort) -> Floats:
        column = cohort.auxiliary[self.running]
        assert isinstance(column, Numeric)
        # In single precision, a unit at the cutoff holds the cutoff as rounded.
        return as_number(column) - float(np.float32(self.cutoff) if column.values.dtype == np.float32 else self.cutoff)

    def is_above(self, offset: Floats) -> Flags:
        return offset >= 0 if self.at_cutoff == "above" else offset > 0

    def is_sharp(self, cohort: Cohort) -> bool:
        return _decides(self.is_above(self.offset(cohort)), cohort.treated)

    def sides(self, cohort: Cohort, units: Flags) -> Sides:
        offset = self.offset(cohort)
        return split(offset, self.is_above(offset), units, cohort.clusters)

    def examine(self, completed: Completed, brief: Brief, summary: DesignSummary) -> dict[GateName, GateResult]:
        announce("Examining the cutoff")
        cohort = completed.cohort
        sharp, other = self.is_sharp(cohort), "below" if self.at_cutoff == "above" else "above"
        if not sharp and self.model_copy(update={"at_cutoff": other}).is_sharp(cohort):
            raise Refusal(
                f"The units whose `{self.running}` is exactly {self.cutoff:g} are treated like those {other} the "
                f"cutoff, and the design counts them as {self.at_cutoff} it. Set `design.at_cutoff: {other}`."
            )
        with guarded_arithmetic():
            summary.cutoff, strength = examine_cutoff(self.sides(cohort, np.ones(cohort.size, bool)), cohort, sharp)
        summary.first_stage_f = None if sharp else strength
        who = "those" if sharp else "the compliers"
        summary.population = f"{who} at the cutoff of {self.cutoff:g} in {self.running}, among {summary.population}"
        return self._verdicts(summary.cutoff, strength)

    def _verdicts(self, findings: CutoffFindings, strength: float) -> dict[GateName, GateResult]:
        gates, verdicts = self.gates, dict[GateName, GateResult]()
        if gates.min_f or not findings.sharp:
            finding = "The share treated hardly jumps at the cutoff: the first-stage F is VALUE."
            remedy = "Check `design.cutoff`, or waive the gate and read the Anderson-Rubin set."
            verdicts["min_f"] = verdict(strength, gates.min_f or WEAK_BELOW, False, finding, remedy)
        if gates.min_density_p:
            finding = "The density of the running variable jumps at the cutoff (p = VALUE)."
            remedy = "Find out whether units could choose their side, or whether the values are heaped."
            p_value = findings.density.p_value if findings.density else None
            verdicts["min_density_p"] = verdict(p_value, gates.min_density_p, False, finding, remedy)
        if gates.min_continuity_p:
            tests = {label: one.adjusted_p_value for label, one in findings.continuity.items()}
            worst = min(tests, key=tests.__getitem__, default="")
            finding = f"A covariate jumps at the cutoff (corrected p = VALUE): `{worst}`."
            remedy = "It needs covariates that vary near the cutoff. If one jumps, find out what else changes there."
            verdicts["min_continuity_p"] = verdict(tests.get(worst), gates.min_continuity_p, False, finding, remedy)
        return verdicts

    def describe(self, estimand: Estimand, kind: TreatmentKind) -> str:
        return (
            f"{super().describe(estimand, kind)} The effect is identified at the cutoff of "
            f"{self.cutoff:g} in `{self.running}`; a unit exactly there counts as {self.at_cutoff} it. The density "
            "of the running variable and each covariate were tested blind for a jump, by local quadratic fits at a "
            "bandwidth taken from the running variable alone."
        )
