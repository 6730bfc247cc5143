"""What the strategies share that do not rest on balance between the arms: every unit has a weight of 1."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar

from designer.adjustment.unadjusted import Unadjusted
from designer.build import require_complete_arms
from designer.design import Design, Fate
from designer.diagnostics.measuring import measure_design
from designer.estimand import Estimand
from designer.gates import GateName
from designer.missing import Completed
from designer.plan import Brief, DesignPlan, TreatmentKind
from designer.summary import DesignSummary, GateResult
from designer.trimming import NoTrimming
from prespec_core.errors import Problem
from prespec_core.wording import join


class Unweighted(DesignPlan):
    treatment_kinds: ClassVar[tuple[TreatmentKind, ...]] = ("binary",)

    @abstractmethod
    def examine(self, completed: Completed, brief: Brief, summary: DesignSummary) -> dict[GateName, GateResult]:
        """Adds the strategy's blind findings to the summary, and returns the verdicts of its own gates."""

    def arrange(self, completed: Completed, brief: Brief) -> Design:
        require_complete_arms(completed)
        design = Design.dropping_all(completed.included.size, Fate.INCOMPLETE)
        design.fate[completed.included], design.weight[completed.included] = Fate.KEPT.value, 1
        return design

    def build(self, completed: Completed, brief: Brief) -> tuple[Design, DesignSummary]:
        design = self.arrange(completed, brief)
        summary = measure_design(design, completed, brief, None)
        own = self.examine(completed, brief, summary)
        summary.gates = self.gates.judge(self.strategy, summary, None, None, own)
        return design, summary

    def problems(self, estimand: Estimand, kind: TreatmentKind, adjustment_set: Mapping[str, str]) -> Iterator[Problem]:
        yield from self.strategy_problems(estimand)
        for key, given in (
            ("propensity", self.propensity),
            ("trim", not isinstance(self.trim, NoTrimming)),
            ("adjust", not isinstance(self.adjustment, Unadjusted)),
            ("search", self.search is not None),
            ("subgroups", self.subgroups),
        ):
            if given:
                yield Problem(
                    (key,), f"`{self.strategy}` does not balance the arms, so it takes no `{key}`. Remove it."
                )
        if self.gates.max_mde:
            yield Problem(("gates", "max_mde"), f"`max_mde` does not apply to `{self.strategy}`. Rehearse instead.")
        if kind not in self.treatment_kinds:
            yield Problem(("strategy",), f"`{self.strategy}` needs a {join(self.treatment_kinds, 'or')} treatment.")
