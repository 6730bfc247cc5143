"""Weighted totals over the size of the population, without normalising the weights."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from analyzer.estimators.base import Context, Estimator
from analyzer.inference import ArmMeans
from analyzer.sample import Sample
from designer.plan import TreatmentKind
from prespec_core.errors import Problem


class HorvitzThompson(Estimator):
    estimator: Literal["horvitz_thompson"]
    needs_propensity: ClassVar[bool] = True
    references: ClassVar[tuple[str, ...]] = (
        "Horvitz DG, Thompson DJ (1952). A generalization of sampling without replacement from a finite universe. "
        "Journal of the American Statistical Association 47:663-685.",
    )

    def arm_means(self, sample: Sample) -> ArmMeans:
        weights, population = sample.propensity_weights, sample.population
        size = population.values.sum()
        parts = sample.arms * (weights.values * sample.values / size)
        means = parts.sum(axis=1)
        return ArmMeans(means, [(weights, parts), (population, -means[:, None] * population.values / size)])

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        if (method := context.plan.adjustment.method) in ("entropy_balancing", "stratification"):
            yield Problem(
                ("estimator",),
                f"After `{method}`, no gate has judged the inverse-probability weights that this estimator rests on "
                "alone. Use `difference` or `aipw`, or design by weighting.",
            )
        if context.outcome.missing == "exclude":
            yield Problem(
                ("estimator",),
                f"Totals would count each unit without `{context.outcome.column}` as a 0. Give that outcome "
                "`missing: weight`, or use `difference`.",
            )

    def describe(self, kind: TreatmentKind) -> str:
        return (
            "Each arm's inverse-probability weighted total was divided by the size of the population "
            "(Horvitz and Thompson's estimator)."
        )
