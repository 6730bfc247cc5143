"""The effect of the instrument itself, whatever treatment followed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from analyzer.estimators.base import Context, Estimator
from analyzer.inference import ArmMeans, is_ratio
from analyzer.instrumented import Instrumented
from analyzer.sample import Sample
from designer.estimand import Estimand
from designer.first_stage import as_number
from designer.plan import TreatmentKind
from prespec_core.columns import Categorical, Column
from prespec_core.errors import Problem, Refusal


class Itt(Estimator):
    estimator: Literal["itt"]

    compares_arms: ClassVar[bool] = False
    strategies: ClassVar[tuple[str, ...]] = ("instrument",)
    takes_doses: ClassVar[bool] = True
    takes_levels: ClassVar[bool] = False

    def arm_means(self, sample: Sample) -> ArmMeans:
        """The regression's mean predictions at the instrument's two levels, or at 0 and 1."""
        fit = Instrumented(sample)
        stage, values = fit.stage, fit.values
        ((name, instrument),) = stage.instruments.items()
        self._require_a_contrast(name, instrument, fit)
        (slope,), (influence,) = stage.regress(fit.residual)
        assigned, shares = as_number(instrument), stage.weigh(np.ones(values.size))
        shares /= shares.sum()
        unassigned = values - slope * assigned
        base = shares @ unassigned
        base_influence = shares * (unassigned - base) * stage.stretch(1) - influence * (shares @ assigned)
        means = fit.means(np.array([base, base + slope]), np.stack([base_influence, base_influence + influence]))
        if not isinstance(instrument, Categorical):
            return means
        levels = zip(instrument.levels, means.values.tolist(), strict=True)
        return replace(means, details=lambda: {"means_by_instrument": dict(levels)})

    def _require_a_contrast(self, name: str, instrument: Column, fit: Instrumented) -> None:
        if not isinstance(instrument, Categorical):
            if is_ratio(self.measure):
                raise Refusal(f"`{name}` has more than two values, so it has no ratio. Use `measure: difference`.")
            return
        if len(instrument.levels) > 2:
            raise Refusal(f"`itt` compares two levels, and `{name}` has {len(instrument.levels)}. Merge them into two.")
        for code, level in enumerate(instrument.levels if is_ratio(self.measure) else ()):
            own = fit.values[instrument.codes == code]
            if not own.any() or (self.measure == "odds_ratio" and own.all()):
                raise Refusal(
                    f"The outcome is {own[0]:g} wherever `{name}` is `{level}`, so this ratio does not exist."
                )

    def estimand(self, sample: Sample) -> Estimand:
        return Estimand.ITT

    def reading(self, sample: Sample) -> str | None:
        return "This is the effect of the instrument in all units, whatever treatment they then had."

    def describe(self, kind: TreatmentKind) -> str:
        return (
            "The effect is the instrument's coefficient in a least-squares regression of the outcome that also holds "
            "the covariates' main effects. A ratio compares that regression's mean predictions at the two levels."
        )

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(replace(context, kind="binary"))  # the instrument is compared, and not the dose
        if len(context.plan.baseline_columns) > 1:
            yield Problem(("estimator",), "`itt` is the effect of one instrument. List only one, or use `two_stage`.")
