"""The `design.population` section of a protocol."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal

from pydantic import Field

from designer.adjustment.weighting import Weighting
from designer.estimand import Estimand
from designer.plan import DesignPlan, TreatmentKind
from designer.trimming import NoTrimming
from prespec_core.errors import Problem
from prespec_core.formula import Formula, parse_formula
from prespec_core.settings import Text
from prespec_core.source import EVERY_COLUMN, Source
from prespec_core.terms import kind_faults, variables_in
from prespec_core.wording import did_you_mean, names

# Any other method fixes a population of its own.
_ADJUSTMENTS = ("weighting", "none")


class Population(Source):
    """A sample of the population that the effect is wanted for, and how to read it."""

    section: ClassVar[str] = "design.population"

    variables: tuple[Text, ...] = Field(min_length=1)
    terms: Formula | None = None
    missing: Literal["exclude"] | None = None
    label: Text | None = None

    references: ClassVar[tuple[str, ...]] = (
        "Bareinboim E, Tian J, Pearl J (2014). Recovering from selection bias in causal and statistical inference. "
        "Proceedings of the AAAI Conference on Artificial Intelligence 28:2410-2416.",
        "Westreich D, Edwards JK, Lesko CR, Stuart E, Cole SR (2017). Transportability of trial results using inverse "
        "odds of sampling weights. American Journal of Epidemiology 186:1010-1014.",
        "Dahabreh IJ, Robertson SE, Steingrimsson JA, Stuart EA, Hernán MA (2020). Extending inferences from a "
        "randomized trial to a new target population. Statistics in Medicine 39:1999-2014.",
    )

    def describe(self) -> str:
        terms = f"`{self.terms}`" if self.terms else f"{names(self.variables)}, and any propensity terms in them alone"
        return (
            "Each weight was then multiplied by the unit's odds of belonging to the outside sample, from a logistic "
            f"regression over both samples on {terms}. Standard errors include that sample's error."
        )

    def problems(
        self, plan: DesignPlan, estimand: Estimand, kind: TreatmentKind, adjustment_set: Mapping[str, str]
    ) -> Iterator[Problem]:
        yield from (problem.under("population") for problem in self._name_problems(adjustment_set))
        method, whole = plan.adjustment, estimand in (Estimand.ATE, Estimand.ITT)
        for key, fits, allowed in (
            ("population", whole, "the ATE or the ITT as `trial.estimand`, since its units have no treatment"),
            ("population", kind != "continuous", "two arms or several levels, and no dose"),
            ("adjust", method.method in _ADJUSTMENTS, f"only {names(_ADJUSTMENTS, 'or')} as the `method`"),
            (
                "adjust",
                not (isinstance(method, Weighting) and method.truncate),
                "no `truncate`, which would pull the weighted arms away from it",
            ),
            ("trim", isinstance(plan.trim, NoTrimming), "no trimming; narrow `trial.eligibility` instead"),
        ):
            if not fits:
                yield Problem((key,), f"A design with an outside sample takes {allowed}.")

    def _name_problems(self, adjustment_set: Mapping[str, str]) -> Iterator[Problem]:
        for index, name in enumerate(self.variables):
            if name not in adjustment_set:
                offer = did_you_mean(name, adjustment_set) or " List it under `covariates`."
                yield Problem(("variables", index), f"`{name}` is not a covariate.{offer}")
            elif name in self.variables[:index]:
                yield Problem(("variables", index), f"`{name}` is listed twice. Keep one.")
        for name in sorted(self.missing_values.keys() - {EVERY_COLUMN, *self.variables}):
            offer = did_you_mean(name, self.variables) or " Remove it."
            yield Problem(("missing_values", name), f"`{name}` is not among the population's `variables`.{offer}")
        terms = parse_formula(self.terms) if self.terms else ()
        for name in variables_in(terms):
            if name not in self.variables:
                offer = did_you_mean(name, self.variables) or " List it there, or remove it from `terms`."
                yield Problem(("terms",), f"`{name}` is not among the population's `variables`.{offer}")
        yield from (Problem(("terms",), fault) for fault in kind_faults(terms, adjustment_set))
