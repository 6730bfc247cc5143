"""Tests the graph's independencies on the baseline data, before any outcome is seen."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from pydantic import BaseModel

from designer.covariance_measure import Conditions, Tested
from designer.graph.dag import Dag
from designer.graph.eligibility import Restrictions, with_eligibility
from designer.graph.independencies import Independence, independencies
from designer.graph.listing import Cap
from prespec_core.arrays import Integers, random_keys
from prespec_core.columns import Columns, Rows, take
from prespec_core.native_threads import reproducible_arithmetic

LEVEL = 0.05
MOST_TESTS = 100
MOST_UNITS = 20_000


class IndependenceResult(BaseModel):
    one: str
    other: str
    given: list[str]
    correlation: float
    p_value: float
    adjusted_p_value: float  # Holm's

    @property
    def claim(self) -> str:
        return str(Independence(self.one, self.other, self.given))


class GraphEvidence(BaseModel):
    tests: list[IndependenceResult]  # the smallest p-value first
    level: float
    units: int
    units_tested: int
    untestable: int = 0  # too few units for the conditions, or no variation left
    complete: bool = True  # false where the graph implies more than the cap allows

    @property
    def contradicted(self) -> list[IndependenceResult]:
        return [test for test in self.tests if test.adjusted_p_value < self.level]


def _rows_to_test(size: int) -> Rows:
    if size <= MOST_UNITS:
        return slice(None)
    return np.sort(np.argpartition(random_keys(0, size), MOST_UNITS)[:MOST_UNITS])


def _tested(
    claims: list[Independence], columns: Columns, size: int, clusters: Integers | None
) -> Iterator[tuple[Independence, Tested]]:
    for given, group in groupby(sorted(claims, key=lambda claim: claim.given), key=lambda claim: claim.given):
        if conditions := Conditions.of({name: columns[name] for name in given}, size):
            for claim in group:
                if tested := conditions.test(columns[claim.one], columns[claim.other], clusters):
                    yield claim, tested


def _with_holm(found: list[tuple[Independence, Tested]]) -> Iterator[IndependenceResult]:
    adjusted = 0.0
    for place, (claim, tested) in enumerate(sorted(found, key=lambda pair: pair[1].p_value)):
        adjusted = min(1.0, max(adjusted, (len(found) - place) * tested.p_value))
        yield IndependenceResult(**claim._asdict(), **tested._asdict(), adjusted_p_value=adjusted)


def weigh_evidence(
    dag: Dag,
    columns: Columns,
    restrictions: Restrictions | None = None,
    *,
    treatment: str | None = None,
    clusters: Integers | None = None,
) -> GraphEvidence | None:
    """None where the graph implies nothing about these columns.

    `columns` hold the eligible units, without gaps and without filled-in values. `restrictions` names the columns
    of each condition that units had to meet. `clusters` numbers each unit's cluster from 0. Claims about the
    `treatment` go first under the cap, since they bear most on the adjustment.
    """
    among = sorted(dag.observed.intersection(columns), key=lambda name: (name != treatment, name))
    dag, eligible = with_eligibility(dag, restrictions or {})
    claims = Cap(MOST_TESTS).take(dag, independencies(dag, among, eligible.union(dag.marked("selected"))))
    if not claims.items:
        return None
    size = columns[among[0]].missing().size
    rows, tested_size = _rows_to_test(size), min(size, MOST_UNITS)
    needed = {name: columns[name] for claim in claims.items for name in (claim.one, claim.other, *claim.given)}
    with reproducible_arithmetic():
        found = list(
            _tested(claims.items, take(needed, rows), tested_size, None if clusters is None else clusters[rows])
        )
    return GraphEvidence(
        tests=list(_with_holm(found)),
        level=LEVEL,
        units=size,
        units_tested=tested_size,
        untestable=len(claims.items) - len(found),
        complete=claims.complete,
    )
