"""Sensitivity analyses. Each is one file, one entry of METHODS, and one field of what is stored."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import BaseModel

from analyzer.estimators.base import Context, Estimator, SensitivityName
from analyzer.sample import Sample
from analyzer.sensitivity.base import Finding, Method
from analyzer.sensitivity.e_value import EValue, EValues
from analyzer.sensitivity.marginal import Marginal, MarginalBounds
from analyzer.sensitivity.omitted_variable import OmittedVariable, Robustness
from analyzer.sensitivity.placebo import Placebo, Placebos
from analyzer.sensitivity.rosenbaum import Rosenbaum, RosenbaumBounds
from prespec_core.arrays import guarded_arithmetic
from prespec_core.errors import PrespecError, Problem, Refusal
from prespec_core.wording import names

if TYPE_CHECKING:
    from analyzer.results import Result

METHODS: dict[SensitivityName, type[Method]] = {
    "e_value": EValue,
    "rosenbaum": Rosenbaum,
    "omitted_variable": OmittedVariable,
    "marginal": Marginal,
    "placebo": Placebo,
}


class Sensitivity(BaseModel):
    e_value: EValues | None = None
    rosenbaum: RosenbaumBounds | None = None
    omitted_variable: Robustness | None = None
    marginal: MarginalBounds | None = None
    placebo: Placebos | None = None

    @property
    def findings(self) -> dict[SensitivityName, Finding]:
        return {name: found for name in METHODS if (found := getattr(self, name))}


def problems(analysis: Estimator, context: Context) -> Iterator[Problem]:
    for index, name in enumerate(analysis.sensitivity):
        if name in analysis.sensitivity[:index]:
            yield Problem(("sensitivity", index), f"`{name}` is listed twice. Keep one.")
        elif misfit := next(METHODS[name]().misfits(analysis, context), None):
            what, mend = misfit
            fitting = [other for other, method in METHODS.items() if not any(method().misfits(analysis, context))]
            fix = f"{mend}, or remove it." if mend else "Remove it."
            offer = f" This analysis can take {names(fitting)}." if fitting else ""
            yield Problem(("sensitivity", index), f"`{name}` does not take {what}. {fix}{offer}")


def _assess_one(method: Method, analysis: Estimator, sample: Sample, result: "Result") -> Finding:
    try:
        if None not in result.estimates:
            raise Refusal("The analysis gave no interval to examine.")
        with guarded_arithmetic():
            return method.assess(analysis, sample, result)
    except PrespecError as error:
        return method.finds(error=str(error))


def assess(analysis: Estimator, sample: Sample, result: "Result") -> Sensitivity | None:
    """One that fails records its own error, and the estimate stands."""
    found = {name: _assess_one(METHODS[name](), analysis, sample, result) for name in analysis.sensitivity}
    return Sensitivity.model_validate(found) if found else None
