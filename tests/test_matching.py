"""Matching meets its constraints in every combination of settings, and equals brute force."""

import itertools

import numpy as np
import polars as pl
import pytest
from pydantic import TypeAdapter
from scipy.optimize import LinearConstraint, linear_sum_assignment, milp
from scipy.spatial.distance import cdist
from scipy.special import expit

from designer.adjustment import Adjust
from designer.adjustment.base import Candidates, Settled
from designer.adjustment.matching import autoencoder, greedy, neighbours, solvers
from designer.cohort import Cohort
from designer.estimand import Estimand
from prespec_core.columns import Categorical, Numeric
from prespec_core.errors import Refusal
from tests.support import cohort

method_of = TypeAdapter(Adjust).validate_python
DISTANCES = ["logit", "propensity", "mahalanobis", "representation"]
combinations = pytest.mark.parametrize(
    ("distance", "caliper", "exact"), list(itertools.product(DISTANCES, [None, 0.3], [[], ["site"]]))
)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that small inputs cross every block's edge, and use up their shortlists."""
    for module, name, value in (
        (autoencoder, "STEPS", 3),
        (greedy, "SEEKERS_AT_ONCE", 16),
        (neighbours, "SHORTLIST", 2),
        (neighbours, "SEEKERS_IN_A_TILE", 12),
        (neighbours, "POOL_IN_A_TILE", 17),
    ):
        monkeypatch.setattr(module, name, value)


def candidates(seed, size, estimand="ATT", tied=False):
    random = np.random.default_rng(seed)
    x, site = random.normal(size=(2, size)), random.integers(0, 3, size)
    x = x.round() if tied else x
    log_odds = x[0] + 0.5 * x[1] + 0.25 * site - random.choice([0.5, 1.5])
    treated = random.random(size) < expit(log_odds)
    treated[:4] = True, True, False, False
    columns = {"a": Numeric(x[0]), "b": Numeric(x[1]), "site": Categorical(site, ("n", "s", "w"))}
    return Candidates(Cohort.of_two_arms(treated, columns), Estimand(estimand), seed, (), log_odds, expit(log_odds))


def all_distances(method, units):
    """Between every two units; and the same, infinite where they may not match."""
    columns, treated = units.cohort.covariates, units.cohort.treated
    score, site = units.propensity if method.distance == "propensity" else units.log_odds, columns["site"].codes
    plain = gap = np.abs(score[:, None] - score)
    if method.distance == "mahalanobis":
        x = np.column_stack([columns["a"].values, columns["b"].values, site == 1, site == 2])
        within = x - np.where(treated[:, None], x[treated].mean(axis=0), x[~treated].mean(axis=0))
        plain = cdist(x, x, "mahalanobis", VI=np.linalg.pinv(within.T @ within / (len(x) - 2)))
    elif method.distance == "representation":
        plain = cdist(*[method.locate(units)[0].points] * 2)
    allowed = (treated[:, None] != treated) & (gap <= (method.caliper or np.inf) * score.std(ddof=1))
    return plain, np.where(allowed & ((site[:, None] == site) | (not method.exact)), plain, np.inf)


def pairs_of(adjusted, focal, distances):
    """Checks that every pair within a set is allowed, and that they sum to the reported total."""
    pairs = (adjusted.set[:, None] == adjusted.set) & (focal & adjusted.kept)[:, None] & ~focal
    assert np.isfinite(distances[pairs]).all()
    assert adjusted.total_distance == pytest.approx(distances[pairs].sum())
    assert np.array_equal(pairs.any(axis=0) | pairs.any(axis=1), adjusted.kept)
    return pairs


@combinations
def test_greedy_matching_equals_brute_force(distance, caliper, exact):
    for seed in range(6):
        units, ratio = candidates(seed, 90, ("ATT", "ATC")[seed % 2]), 1 + seed % 3
        method = method_of(
            {"method": "nearest", "distance": distance, "caliper": caliper, "exact": exact, "ratio": ratio}
        )
        focal, (_, distances) = units.estimand.members(units.cohort.treated), all_distances(method, units)
        expected, order = np.zeros(distances.shape, bool), np.argsort(units.log_odds * (1 if seed % 2 else -1))
        for unit in np.tile(order[focal[order]], ratio):
            free = np.where(expected.any(axis=0), np.inf, distances[unit])
            expected[unit, free.argmin()] |= np.isfinite(free.min())
        assert np.array_equal(pairs_of(method.adjust(units), focal, distances), expected)
        tied = candidates(seed, 90, tied=True)
        pairs = pairs_of(method.adjust(tied), tied.cohort.treated, all_distances(method, tied)[1])
        assert pairs.sum(axis=0).max() == 1 and pairs.sum(axis=1).max() <= ratio


@combinations
def test_optimal_matching_equals_a_dense_assignment(distance, caliper, exact):
    for seed in range(24):
        units, ratio = candidates(seed, 20 + 6 * seed, ("ATT", "ATC")[seed % 2], seed % 4 > 1), 1 + seed % 3
        method = method_of(
            {"method": "optimal", "distance": distance, "caliper": caliper, "exact": exact, "ratio": ratio}
        )
        focal, (_, distances) = units.estimand.members(units.cohort.treated), all_distances(method, units)
        adjusted = method.adjust(units)
        pairs = pairs_of(adjusted, focal, distances)
        assert pairs.sum(axis=0).max() <= 1 and pairs.sum(axis=1).max() <= ratio
        cost = np.vstack([np.minimum(distances[focal] - 1e4 * (1 + (copy == 0)), 0) for copy in range(ratio)])
        ours = adjusted.total_distance - 1e4 * (pairs.sum() + pairs.any(axis=1).sum())
        assert ours == pytest.approx(cost[linear_sum_assignment(cost)].sum(), rel=0, abs=1e-6)
        assert any("drops" in note for note in adjusted.notes) == (not adjusted.kept[focal].all())


@combinations
def test_full_matching_is_the_cheapest_cover(distance, caliper, exact):
    for seed in range(8):
        units = candidates(seed, 30 + 10 * seed, "ATE", seed % 2)
        method = method_of({"method": "full", "distance": distance, "caliper": caliper, "exact": exact})
        treated, (_, distances), adjusted = units.cohort.treated, all_distances(method, units), method.adjust(units)
        pairs = pairs_of(adjusted, treated, distances)
        assert np.array_equal(adjusted.kept, np.isfinite(distances).any(axis=1))
        assert not (pairs & (pairs.sum(axis=0) > 1) & (pairs.sum(axis=1) > 1)[:, None]).any()
        first, second = np.nonzero(np.isfinite(distances) & treated[:, None])
        kept = np.flatnonzero(adjusted.kept)[:, None]
        best = milp(distances[first, second], constraints=LinearConstraint((first == kept) | (second == kept), lb=1))
        assert adjusted.total_distance == pytest.approx(best.fun, abs=1e-6)


@combinations
def test_replacement_has_the_weights_and_variance_of_its_definition(distance, caliper, exact):
    for seed in range(6):
        units, ratio = candidates(seed, 80, ("ATT", "ATC", "ATE")[seed % 3], seed % 2), 1 + seed // 2
        method = method_of(
            {
                "method": "nearest",
                "replace": True,
                "distance": distance,
                "caliper": caliper,
                "exact": exact,
                "ratio": ratio,
            }
        )
        treated, (plain, distances) = units.cohort.treated, all_distances(method, units)
        chosen = np.isfinite(distances) & (distances <= np.sort(distances)[:, [ratio - 1]] + 1e-10)
        chosen &= units.estimand.members(treated)[:, None]
        shares, matched = chosen / np.maximum(chosen.sum(axis=1), 1)[:, None], chosen.any(axis=1)
        uses, adjusted = shares.sum(axis=0), method.adjust(units)
        assert adjusted.weight == pytest.approx(matched + uses)
        assert adjusted.total_distance == pytest.approx(distances[chosen].sum())
        outcome, contrast = np.random.default_rng(seed).normal(size=80) + 5, np.array([-0.7, 1.2])
        signed, own = outcome * contrast[treated.astype(int)], np.where(treated[:, None] == treated, plain, np.inf)
        noise = [signed[row <= np.sort(row)[1] + 1e-10].var(ddof=1) for row in own]
        excess = uses**2 + 2 * uses * matched - (shares**2).sum(axis=0)
        expected = (signed + shares @ signed)[matched].var() / matched.sum() + excess @ noise / matched.sum() ** 2
        assert method.dependence(Settled(units, None, None)).variance(outcome, contrast) == pytest.approx(expected)


@pytest.mark.parametrize("distance", ["logit", "mahalanobis"])
@pytest.mark.parametrize("name", ["nearest", "optimal", "full"])
def test_ties_follow_the_seed_and_not_the_rows_or_threads(name, distance, monkeypatch):
    treated, x = np.arange(600) % 3 == 0, np.arange(600) % 2
    cohort, method = Cohort.of_two_arms(treated, {"x": Numeric(x)}), method_of({"method": name, "distance": distance})
    designs = []
    for seed, threads in ((0, "1"), (0, "3"), (1, "1")):
        monkeypatch.setenv("PRESPEC_THREADS", threads)
        designs.append(method.adjust(Candidates(cohort, Estimand.ATT, seed, (), x * 1.0, expit(x))))
    assert np.array_equal(designs[0].set, designs[1].set) and not np.array_equal(designs[0].set, designs[2].set)
    assert designs[0].total_distance == 0
    assert np.average(np.flatnonzero(~treated), weights=designs[0].weight[~treated]) == pytest.approx(300, abs=30)


@pytest.mark.parametrize(
    ("module", "limit", "settings"),
    [
        (neighbours, "MOST_SEARCH_WORK", {"method": "nearest", "distance": "mahalanobis"}),
        (neighbours, "MOST_LISTED", {"method": "nearest", "replace": True}),
        (solvers, "MOST_STEPS", {"method": "optimal", "caliper": 1}),
        (solvers, "MOST_ASSIGNMENT_WORK", {"method": "full", "distance": "mahalanobis"}),
        (solvers, "REMEASURING", {"method": "optimal", "distance": "mahalanobis"}),
    ],
)
def test_too_much_work_is_refused_with_a_remedy(module, limit, settings, monkeypatch):
    monkeypatch.setattr(module, limit, 0)
    with pytest.raises(Refusal, match=r"`exact`|`ratio`"):
        method_of(settings).adjust(candidates(0, 50))


def test_the_autoencoder_learns_a_curve_that_no_line_fits(monkeypatch):
    monkeypatch.setattr(autoencoder, "STEPS", 600)
    along = np.random.default_rng(0).uniform(-1, 1, 2000)
    values = np.column_stack([along, along**2, along**3])
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    assert np.linalg.eigvalsh(np.corrcoef(values.T))[-1] / 3 < 0.7
    assert autoencoder.train_autoencoder(values, 1, 0)[1] > 0.9


def test_coarsening_keeps_given_cutpoints_and_reports_its_own():
    units = candidates(0, 2000, tied=True)
    adjusted = method_of({"method": "coarsened_exact", "cutpoints": {"a": [0, 1]}}).adjust(units)
    a, b, site = units.cohort.covariates.values()
    cells = np.column_stack([a.values >= 0, a.values >= 1, b.values, site.codes])[adjusted.kept]
    sets = adjusted.set[adjusted.kept]
    assert len(np.unique(np.column_stack([cells, sets]), axis=0)) == len(np.unique(cells, axis=0)) == sets.max() + 1
    assert adjusted.notes[0].startswith("`b` was cut by default at")


@pytest.mark.parametrize(
    ("adjust", "says"),
    [
        ({"method": "coarsened_exact", "cutpoints": {"agee": [50]}}, "Did you mean `age`"),
        ({"method": "coarsened_exact", "cutpoints": {"site": [1]}}, "categorical"),
        ({"method": "coarsened_exact", "cutpoints": {"age": [60, 50]}}, "increasing"),
        ({"method": "full", "dimensions": 2}, "representation"),
        ({"method": "full", "exact": ["sight"]}, "not in the adjustment set"),
        ({"method": "optimal"}, "cannot estimate the ATE"),
    ],
)
def test_check_explains_bad_settings(here, adjust, says):
    assert says in here.ask("check", here.edit(design__adjust=adjust), expect=2, as_json=False).message


def test_replacement_after_trimming_runs_and_recomputes(here):
    adjust = {"method": "nearest", "replace": True, "distance": "representation", "caliper": 0.2, "exact": ["site"]}
    answer = here.run(design__adjust=adjust, design__trim={"rule": "common_support"})
    assert answer.estimate == pytest.approx(2, abs=3 * answer["results"]["primary"]["se"])
    here.ask("verify", "trial", "--recompute")


def test_a_filled_in_value_is_no_exact_match_for_a_real_one(here):
    data = cohort().with_columns(smoker=pl.when(pl.col("person") % 7 > 0).then("smoker"))
    design = {"missing": "indicator", "adjust": {"method": "nearest", "exact": ["smoker"]}}
    here.ask("register", here.write(data, design=design, trial__estimand="ATT")), here.ask("design", "trial")
    here.ask("export", "trial", "-o", "sets.csv")
    sets = pl.read_csv(here.folder / "sets.csv").join(data, left_on="id", right_on="person").drop_nulls("set")
    assert sets.group_by("set").agg(pl.col("smoker").n_unique())["smoker"].max() == 1


def test_rounding_does_not_choose_between_equally_near_neighbours():
    random = np.random.default_rng(3)
    age, treated = random.permutation(600), random.random(600) < 0.2
    units, method = Cohort.of_two_arms(treated, {"age": Numeric(age)}), method_of({"method": "nearest"})
    sets = [
        method.adjust(Candidates(units, Estimand.ATT, 0, (), slope * age - 1, expit(slope * age - 1))).set
        for slope in (0.003, 0.003 + 1e-15, 0.003 - 3e-14)
    ]
    assert all(np.array_equal(sets[0], other) for other in sets[1:])
