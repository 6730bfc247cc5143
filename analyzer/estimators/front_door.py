"""The front-door formula: what each arm's units would have had with the mediators that the other arm has."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal

from analyzer.estimators.base import Context, Estimator
from analyzer.front_door.crossing import Models, arms_in_population, carriers, cross
from analyzer.front_door.describing import describe_door
from analyzer.front_door.mediators import Mediators, without_arm
from analyzer.inference import ArmMeans
from analyzer.sample import Sample
from designer.graph.dag import unused_name
from designer.plan import TreatmentKind
from prespec_core.errors import Problem, Refusal
from prespec_core.formula import Formula, parse_formula
from prespec_core.terms import Term, kind_faults, main_effects, merged, variables_in
from prespec_core.wording import did_you_mean, names


class FrontDoorFormula(Estimator):
    estimator: Literal["front_door"]
    terms: Formula | None = None  # of the outcome, in each arm
    mediator_terms: Formula | None = None  # the covariates that the mediators depend on

    strategies: ClassVar[tuple[str, ...]] = ("front_door",)
    takes_levels: ClassVar[bool] = False
    references: ClassVar[tuple[str, ...]] = (
        "Fulcher IR, Shpitser I, Marealle S, Tchetgen Tchetgen EJ (2020). Robust inference on population indirect "
        "causal effects: the generalized front door criterion. Journal of the Royal Statistical Society, Series B "
        "82:199-214.",
    )

    def _models(self, mediators: Mediators) -> Models:
        sample = mediators.sample
        columns, terms = {**sample.frozen.cohort.covariates, **mediators.columns}, sample.frozen.terms(self.terms)
        parts = (
            Term.of(one for one in term.factors if Term.of([one]).variables.isdisjoint(mediators.columns))
            for term in terms
        )
        covariate_terms = merged(sample.frozen.terms(self.mediator_terms), tuple(one for one in parts if one.factors))
        if self.terms is None:
            terms = merged(main_effects(mediators.quantities), terms)
            if mediators.discrete:
                columns[cell := unused_name("mediators", columns)] = mediators.cells
                terms = merged(main_effects([cell]), terms)
        # Least squares gives a saturated model's cell means exactly, even where one is 0.
        only_cells = self.terms is None and not covariate_terms and not mediators.quantities
        return Models(columns, terms, covariate_terms, sample.outcome.type == "binary" and not only_cells)

    def _require_overlap(self, mediators: Mediators) -> None:
        sample = mediators.sample
        for arm in arms_in_population(sample):
            fitted, counted = sample.observed & sample.arms[arm], carriers(sample)
            if self.terms is None and mediators.discrete:
                mediators.require_cells(fitted, counted, arm)
            for name, column in mediators.quantities.items():
                known, asked = column.values[fitted], column.values[counted & ~sample.arms[arm]]
                if known.min() > asked.max() or asked.min() > known.max():
                    raise Refusal(
                        f"The arms have no value of the mediator `{name}` in common, so its effect cannot be told "
                        "from that of whatever decides the treatment."
                    )
                if known.min() == known.max() and asked.min() < asked.max():
                    raise Refusal(
                        f"The mediator `{name}` does not vary in the arm `{sample.frozen.cohort.arm_names[arm]}`, so "
                        f"the data do not say what it would do there. {without_arm(arm)}"
                    )

    def arm_means(self, sample: Sample) -> ArmMeans:
        mediators = Mediators.of(sample)
        if all(len(one.levels) == 1 for one in mediators.discrete.values()) and all(
            one.values.min() == one.values.max() for one in mediators.quantities.values()
        ):
            raise Refusal(f"Every unit has the same {names(mediators.columns)}, so no effect can run through it.")
        self._require_overlap(mediators)
        means, expected = cross(sample, self._models(mediators))
        return replace(means, details=partial(describe_door, mediators, expected, self.terms is None))

    def describe(self, kind: TreatmentKind) -> str:
        terms = "every combination of the categorical mediators, any numeric ones and any covariates"
        covariates = f"`{self.mediator_terms}`" if self.mediator_terms else "the covariates"
        return (
            "In each arm the outcome was regressed (linearly, or logistically if binary) on "
            f"{f'`{self.terms}`' if self.terms else terms}. That model's predictions were averaged over the mediators "
            f"that each arm had. Where there are covariates, the other arm's average was taken by a regression on "
            f"{covariates}, weighted by the odds of being in the first arm. With categorical mediators alone, this is "
            "the front-door formula on the sample's frequencies."
        )

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        mediators = context.plan.sealed_columns
        kinds = {**context.covariates, **{name: kind or "categorical" for name, kind in mediators.items()}}
        for key, formula, allowed, what in (
            ("terms", self.terms, kinds, "a mediator, or a covariate that the graph allows"),
            ("mediator_terms", self.mediator_terms, context.covariates, "a covariate that the graph allows"),
        ):
            terms = parse_formula(formula) if formula else ()
            yield from (Problem((key,), fault) for fault in kind_faults(terms, kinds))
            for name in variables_in(terms):
                if name not in allowed:
                    yield Problem((key,), f"`{name}` is not {what}.{did_you_mean(name, allowed) or ' Remove it.'}")
        if self.terms and (absent := [one for one in mediators if one not in variables_in(parse_formula(self.terms))]):
            yield Problem(("terms",), f"The effect runs through {names(absent)}, so `terms` must name it. Add it.")
