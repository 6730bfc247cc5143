"""The sensitivity analyses: for each, its method, its figures, and last its sentence."""

from collections.abc import Iterator

from analyzer.sensitivity import METHODS
from analyzer.sensitivity.base import Finding
from analyzer.sensitivity.e_value import EValues
from analyzer.sensitivity.marginal import MarginalBounds
from analyzer.sensitivity.omitted_variable import Robustness
from analyzer.sensitivity.placebo import Placebos
from analyzer.sensitivity.rosenbaum import RosenbaumBounds
from reports.blocks import Background, Block, Note, Paragraph, Section, Table
from reports.effects import Effect, results_of
from reports.numbers import p_value, significant
from studies.record.history import Version


def _span(low: float, high: float) -> str:
    return f"{significant(low)} to {significant(high)}"


def _table(found: Finding) -> Table | None:
    match found:
        case RosenbaumBounds():
            return Table(
                "Rosenbaum\u2019s bounds. Gamma is how far the odds of treatment may differ within a matched set.",
                ("Gamma", "Largest p-value"),
                [(f"{one.gamma:g}", p_value(one.p_value)) for one in found.bounds],
            )
        case MarginalBounds():
            return Table(
                "Bounds on the estimate. Lambda is how far a unit's odds of treatment may differ from the fitted ones.",
                ("Lambda", "Range of estimates", "With sampling error (95%)"),
                [
                    (f"{one.strength:g}", _span(one.lowest, one.highest), _span(one.lower, one.upper))
                    for one in found.bounds
                ],
            )
        case Robustness() if found.benchmarks:
            return Table(
                "Confounders as strong as a covariate. What each would explain of the variation left, and the estimate "
                "that it could leave. These bounds do not allow for sampling error.",
                ("A confounder", "Of the treatment", "Of the outcome", "Estimate at worst"),
                [
                    (
                        f"{f'{one.multiple} times as' if one.multiple > 1 else 'As'} strong as {one.covariate}",
                        f"{one.treatment_share:.1%}",
                        f"{one.outcome_share:.1%}",
                        significant(one.estimate),
                    )
                    for one in found.benchmarks
                ],
            )
    return None


def _blocks(found: Finding, description: str, is_risk_difference: bool) -> Iterator[Block]:
    if found.finding is None:
        yield Paragraph(f"This could not be computed, and the estimate stands without it. {found.error}", alarm=True)
        return
    yield Background(" ".join([description, *(found.notes if isinstance(found, EValues | RosenbaumBounds) else ())]))
    if is_risk_difference and isinstance(found, MarginalBounds | Robustness | Placebos):
        yield Note("Here a risk difference is a proportion: 0.01 is one percentage point.")
    if table := _table(found):
        yield table
    yield Paragraph(found.finding, alarm=isinstance(found, Placebos) and not found.passed)


def sensitivity_sections(version: Version) -> Iterator[Section]:
    for analysis, result in results_of(version).items():
        for name, found in result.sensitivity.findings.items() if result.sensitivity else ():
            method = METHODS[name]()
            in_points = Effect(analysis, None, result, None, version.protocol).factor != 1
            yield Section(f"{method.title}: {analysis}", list(_blocks(found, method.describe(), in_points)), [analysis])
