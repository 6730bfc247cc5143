"""Lines on each side of a cutoff, with robust bias-corrected intervals."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from analyzer.at_cutoff import AtCutoff
from analyzer.estimators.base import Context, Estimator
from analyzer.inference import ArmMeans, Measure
from analyzer.sample import Sample
from designer.cutoff.bandwidth import narrowest, optimal_bandwidths, pilot_bandwidth
from designer.cutoff.sides import Sides, Window
from designer.plan import TreatmentKind
from prespec_core.errors import Problem, Refusal

MOST_UNITS_FOR_A_DRY_SEARCH = 100_000


class LocalLinear(Estimator):
    estimator: Literal["local_linear"]
    bandwidth: float | None = Field(None, gt=0)
    bias_bandwidth: float | None = Field(None, gt=0)
    adjusted: bool = True

    strategies: ClassVar[tuple[str, ...]] = ("discontinuity",)
    measures: ClassVar[tuple[Measure, ...]] = ("difference",)
    takes_levels: ClassVar[bool] = False
    takes_subgroups: ClassVar[bool] = False
    takes_bootstrap: ClassVar[bool] = False
    references: ClassVar[tuple[str, ...]] = (
        "Calonico S, Cattaneo MD, Titiunik R (2014). Robust nonparametric confidence intervals for "
        "regression-discontinuity designs. Econometrica 82:2295-2326.",
        "Calonico S, Cattaneo MD, Farrell MH, Titiunik R (2019). Regression discontinuity designs using covariates. "
        "Review of Economics and Statistics 101:442-451.",
    )

    @model_validator(mode="after")
    def _both_or_the_first(self) -> Self:
        if self.bias_bandwidth and not self.bandwidth:
            raise ValueError("`bias_bandwidth` goes with a given `bandwidth`. Give that too, or neither.")
        return self

    def _window(self, sample: Sample, sides: Sides) -> Window:
        if self.bandwidth:
            given = self.bandwidth, self.bias_bandwidth or self.bandwidth
            if min(given) < (least := narrowest(sides)):
                raise Refusal(
                    f"A bandwidth of {min(given):g} holds too few units or values on one side of the cutoff. "
                    f"Give more than {least:.4g}, or leave `bandwidth` out."
                )
            return Window(sides, *given)
        pilot = Window(sides, *[pilot_bandwidth(sides)] * 2)
        if sample.is_dry_run and sample.frozen.size > MOST_UNITS_FOR_A_DRY_SEARCH:
            return pilot
        return Window(sides, *optimal_bandwidths(sides, AtCutoff(sample, pilot, self.adjusted).linearised))

    def arm_means(self, sample: Sample) -> ArmMeans:
        window = self._window(sample, AtCutoff.sides_of(sample))
        fit = AtCutoff(sample, window, self.adjusted)
        jump = window.jump(fit.linearised)
        # The effect is taken out of those values, so what their corrected jump has left is the bias.
        means = ArmMeans.of_effect(fit.effect, fit.laid_out(jump.influence)[0], sample.observation_weights)
        bias = jump.plain - jump.corrected
        freedom = window.freedom(sample.frozen.clusters)
        return replace(means, bias=bias, freedom=freedom, details=partial(self._details, fit, bias))

    def _details(self, fit: AtCutoff, bias: float) -> dict[str, Any]:
        details = {"bandwidth": fit.window.bandwidth, "at_cutoff": fit.picture(bias), "notes": fit.notes}
        return details if fit.sharp else details | fit.fuzzy_details()

    def describe(self, kind: TreatmentKind) -> str:
        bandwidth = (
            f"a bandwidth of {self.bandwidth:g}"
            if self.bandwidth
            else "the bandwidth that minimises the estimated mean squared error, a rule fixed before the unlock"
        )
        return (
            f"A line was fitted on each side of the cutoff, under triangular weights and {bandwidth}"
            f"{', with the main effects of any covariates' * self.adjusted}. The effect is the gap between the lines "
            "at the cutoff, over the same gap in the share treated. The interval is centred on that estimate less "
            "its bias, which local quadratic fits give, and it allows for the error of that correction. Each unit's "
            "variance comes from its three nearest neighbours or, with clusters, from a fit without its cluster."
        )

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        if context.outcome.missing == "weight":
            yield Problem(
                ("estimator",),
                f"`local_linear` does not take `missing: weight`: a model of who has `{context.outcome.column}` over "
                "the whole range would say little of the cutoff. Use `missing: exclude`.",
            )
