"""The blind tests of a graph: their size, their power and their limits."""

import numpy as np
import pytest
from scipy.special import chdtrc

from designer import graph_evidence
from designer.covariance_measure import Conditions, chi_square_tail
from designer.graph.syntax import parse_dag
from designer.graph_evidence import GraphEvidence, weigh_evidence
from prespec_core.columns import Categorical, Numeric

SIZE = 400


def levels(codes):
    return Categorical(np.asarray(codes, np.int16), tuple(map(str, range(int(codes.max()) + 1))))


def linear(random, size):
    z = random.normal(size=size)
    return Numeric(z + random.normal(size=size)), Numeric(z + random.normal(size=size)), [Numeric(z)]


def heteroskedastic(random, size):
    z = random.normal(size=size)
    return *(Numeric(z + np.exp(z / 2) * random.normal(size=size)) for _ in range(2)), [Numeric(z)]


def curved(random, size):
    z, w = random.uniform(-2, 2, (2, size))
    return *(Numeric(z * z + z * w + random.normal(size=size)) for _ in range(2)), [Numeric(z), Numeric(w)]


def rare_levels(random, size):
    return *(levels(random.choice(6, size, p=[0.7, 0.2, 0.05, 0.03, 0.015, 0.005])) for _ in range(2)), []


def rare_and_skewed(random, size):
    return Numeric(random.binomial(1, 0.02, size).astype(np.int8)), Numeric(random.lognormal(0, 1.5, size)), []


def binary_given_levels(random, size):
    z = random.choice(5, size, p=[0.5, 0.3, 0.15, 0.04, 0.01])
    return *(levels(random.binomial(1, 0.03 + 0.2 * z)) for _ in range(2)), [levels(z)]


def logistic(random, size):
    z = random.normal(size=(2, size))
    return *(Numeric(random.binomial(1, 1 / (1 + np.exp(1 - z.sum(0))))) for _ in range(2)), list(map(Numeric, z))


NULLS = [linear, heteroskedastic, curved, rare_levels, rare_and_skewed, binary_given_levels, logistic]


def p_values(world, runs, size=SIZE):
    random, found = np.random.default_rng(1), []
    for _ in range(runs):
        one, other, given = world(random, size)
        tested = Conditions.of(dict(enumerate(given)), size).test(one, other)
        found.append(tested.p_value if tested else 1)
    return np.array(found)


@pytest.mark.parametrize("world", NULLS)
def test_size(world):
    found = p_values(world, 500)
    assert np.mean(found < 0.05) < 0.075 and np.mean(found < 0.005) < 0.015


def test_a_shared_logistic_curve_does_not_look_like_dependence_in_a_large_sample():
    assert np.mean(p_values(logistic, 60, graph_evidence.MOST_UNITS) < 0.2) < 0.33


def test_the_plain_case_is_not_conservative():
    assert np.mean(p_values(linear, 500) < 0.2) > 0.15


def test_clusters_keep_the_size():
    random, clusters = np.random.default_rng(0), np.arange(SIZE) // 10
    pairs = [[Numeric(random.normal(size=40)[clusters]) for _ in range(2)] for _ in range(300)]
    test = Conditions.of({}, SIZE).test
    assert np.mean([test(*pair, clusters).p_value < 0.05 for pair in pairs]) < 0.08
    assert np.mean([test(*pair).p_value < 0.05 for pair in pairs]) > 0.3


@pytest.mark.parametrize("degrees", [1, 2, 3, 8, 49])
def test_chi_square_tail(degrees):
    for statistic in (0, 0.3, 5, 60, 900):
        assert chi_square_tail(statistic, degrees) == pytest.approx(chdtrc(degrees, statistic), rel=1e-9, abs=0)


def chain(size=2000, shortcut=0.0):
    random = np.random.default_rng(0)
    site = random.integers(0, 3, size)
    age = site + random.normal(size=size)
    drug = random.binomial(1, 1 / (1 + np.exp(1 - age - shortcut * (site == 1))))
    return {"site": levels(site), "age": Numeric(age), "drug": Numeric(drug), "noise": Numeric(random.random(size))}


CHAIN = parse_dag("dag { site -> age -> drug -> score; age -> score; noise }")


def test_a_true_graph_passes_and_no_outcome_is_named():
    evidence = weigh_evidence(CHAIN, chain())
    assert len(evidence.tests) == 4 and not evidence.contradicted
    assert "score" not in evidence.model_dump_json()
    assert GraphEvidence.model_validate_json(evidence.model_dump_json()) == evidence


def test_a_missing_arrow_is_found_after_holms_correction():
    evidence = weigh_evidence(CHAIN, chain(shortcut=1))
    assert [test.claim for test in evidence.contradicted] == ["drug is independent of site given age"]
    raw = np.array([test.p_value for test in evidence.tests])
    holm = np.minimum(1, np.maximum.accumulate(raw * [4, 3, 2, 1]))
    assert [test.adjusted_p_value for test in evidence.tests] == pytest.approx(holm, abs=0)


def test_eligibility_on_a_collider_is_not_held_against_the_graph():
    a, b = np.random.default_rng(0).normal(size=(2, 2000))
    dag, columns = parse_dag("dag { a -> c <- b }"), {"a": Numeric(a[a + b > 0]), "b": Numeric(b[a + b > 0])}
    assert weigh_evidence(dag, columns).contradicted
    assert weigh_evidence(dag, columns, {"high": ["c"]}) is None


def test_what_cannot_be_tested_is_counted():
    assert weigh_evidence(CHAIN, chain(size=30)).untestable == 1
    assert weigh_evidence(CHAIN, chain() | {"noise": Numeric(np.full(2000, 0.1))}).untestable == 3


def test_caps_put_the_treatment_first(monkeypatch):
    monkeypatch.setattr(graph_evidence, "MOST_TESTS", 2)
    monkeypatch.setattr(graph_evidence, "MOST_UNITS", 500)
    evidence = weigh_evidence(CHAIN, chain(), treatment="drug")
    assert (evidence.complete, evidence.units, evidence.units_tested) == (False, 2000, 500)
    assert [test.one for test in evidence.tests] == ["drug", "drug"]
    assert evidence == weigh_evidence(CHAIN, dict(reversed(chain().items())), treatment="drug")
