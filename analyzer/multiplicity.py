"""P-values adjusted for testing several outcomes. The family is each outcome's first analysis."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.inference import Estimate
from analyzer.outcome import Outcome
from analyzer.results import Result, by_outcome
from prespec_core.arrays import Floats

Rule = Literal["holm", "bonferroni", "benjamini_hochberg", "hierarchical"]
RULE_IN_WORDS: dict[Rule, str] = {
    "holm": "Holm's step-down rule, which holds the chance of any false finding",
    "bonferroni": "Bonferroni's rule, which holds the chance of any false finding",
    "benjamini_hochberg": "Benjamini and Hochberg's rule, which holds the expected share of false findings",
    "hierarchical": "testing them in the protocol's order, so that none counts unless all before it do",
}


def adjusted(p_values: Floats, rule: Rule) -> Floats:
    size, order = p_values.size, np.argsort(p_values, kind="stable")
    result = p_values * size
    if rule == "hierarchical":
        result = np.maximum.accumulate(p_values)
    elif rule == "holm":
        result[order] = np.maximum.accumulate(p_values[order] * np.arange(size, 0, -1))
    elif rule == "benjamini_hochberg":
        result[order[::-1]] = np.minimum.accumulate(result[order[::-1]] / np.arange(size, 0, -1))
    return np.minimum(result, 1)


def family(outcomes: Sequence[Outcome], analyses: Sequence[Estimator]) -> list[str]:
    return [own[0].name for outcome, own in by_outcome(outcomes, analyses) if outcome.role is None]


def _p_value(test: Estimate | Result) -> float | None:
    """After a weak first stage, only Anderson and Rubin's holds."""
    robust = test.anderson_rubin if isinstance(test, Result) and test.weak else None
    return (robust or test).p_value


def adjust_p_values(results: Mapping[str, Result], members: Sequence[str], rule: Rule) -> None:
    """An analysis without a p-value keeps its place in the family, as a p-value of 1."""
    tests: list[Estimate | Result] = []
    for result in (results[name] for name in members):
        tests += [*result.contrasts.values()] if result.contrasts else [result] * max(len(result.arms) - 1, 1)
    p_values = np.array([1.0 if p_value is None else p_value for p_value in map(_p_value, tests)])
    for test, p_value in zip(tests, adjusted(p_values, rule).tolist(), strict=True):
        if test.p_value is not None:
            test.adjusted_p_value = p_value
