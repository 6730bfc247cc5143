"""Builds several designs blind, and keeps the one that a rule stated beforehand ranks first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from pydantic import BaseModel

from designer.build import build_design
from designer.gates import DEFAULT_MAX_SMD
from designer.missing import Completed
from designer.plan import Brief, DesignPlan, Recipe
from designer.propensity.known import Known
from designer.propensity.logistic import Logistic
from designer.summary import DesignSummary
from designer.trimming import NoTrimming
from prespec_core.errors import InputError, Refusal
from prespec_core.parallel import share_out
from prespec_core.terms import as_written
from prespec_core.wording import join

ROUNDS_OF_ADDING = 3
TERMS_IN_A_ROUND = 5
UNITS_FOR_A_TERM = 20  # of the smaller arm, so that a small study is not overfitted

_WEIGHTS: list[object] = [{"method": method} for method in ("weighting", "cbps", "entropy_balancing")]
_OTHERS: list[object] = [{"method": "stratification"}, {"method": "nearest", "caliper": 0.2}]


class Tried(BaseModel):
    name: str
    recipe: Recipe
    error: str | None = None
    failed_gates: list[str] = []  # waived or not
    max_smd: float | None = None
    population_dropped: float | None = None
    ess: float | None = None  # of a two-armed study with the same precision and equal arms
    refined: bool = False  # only a step to a fuller model, which does no worse at the gates; it has no rank
    rank: int | None = None


def _order(plan: DesignPlan, one: Tried) -> list[float]:
    blocking = [name for name in one.failed_gates if name not in plan.gates.waive]
    values: dict[str, list[float]] = {
        "gates": [bool(blocking), len(one.failed_gates)],
        "population": [one.population_dropped or 0],
        "ess": [-(one.ess or 0)],
        "max_smd": [one.max_smd or 0],
    }
    return [round(value, 6) for key in plan.rank_by for value in values[key]]


@dataclass(frozen=True)
class _Builder:
    completed: Completed
    brief: Brief

    def attempt(self, recipe: Recipe) -> tuple[Tried, DesignSummary | None]:
        plan = self.brief.plan.following(recipe)
        tried = Tried(name=recipe.name or _label(plan), recipe=recipe)
        try:
            _, summary = build_design(self.completed, replace(self.brief, plan=plan))
        except (Refusal, InputError) as error:
            tried.error = str(error)
            return tried, None
        tried.failed_gates = [name for name, gate in summary.gates.items() if not gate.passed]
        tried.max_smd, tried.population_dropped = summary.max_smd, summary.population_dropped
        tried.ess = min(len(summary.arms), 2) ** 2 / summary.error_per_spread**2
        return tried, summary

    def chain(self, recipe: Recipe) -> list[Tried]:
        """Tries the recipe. An automatic search then adds the squares and interactions left out of balance."""
        plan, (first, summary) = self.brief.plan.following(recipe), self.attempt(recipe)
        model, added, chain = plan.propensity_model, list[str](), [first]
        if self.brief.plan.search or not (summary and isinstance(model, Logistic) and plan.adjustment.needs_propensity):
            return chain
        columns = [name for name in self.completed.cohort.covariates if name not in self.completed.indicators.values()]
        base = model.terms or " + ".join(map(as_written, columns))
        room = min(arm.eligible for arm in summary.arms) // UNITS_FOR_A_TERM
        limit = plan.gates.max_smd or DEFAULT_MAX_SMD
        for _ in range(ROUNDS_OF_ADDING):
            wanted = dict.fromkeys(one.term for one in summary.products if abs(one.smd_after) > limit)
            usable = [
                term
                for term in wanted
                if term not in added and not any(as_written(gap) in term for gap in self.completed.indicators.values())
            ]
            if not (more := usable[: min(TERMS_IN_A_ROUND, room - len(added))]):
                break
            added += more
            earlier, name = chain[-1], f"{recipe.name or _label(plan)}, with {len(added)} added"
            richer = model.model_copy(update={"terms": " + ".join([base, *added])})
            latest, summary = self.attempt(recipe.model_copy(update={"name": name, "propensity": richer}))
            chain.append(latest)
            earlier.refined = summary is not None and set(latest.failed_gates) <= set(earlier.failed_gates)
            if summary is None or not earlier.refined:
                break
        return chain


def _automatic(plan: DesignPlan, fits: Callable[[DesignPlan], bool], tried: list[Tried]) -> Iterator[list[Recipe]]:
    """Rounds of recipes. Each depends on what has been tried by then."""
    seen = []

    def usable(trim: dict[str, str] | None, adjustments: list[object]) -> Iterator[Recipe]:
        for adjust in adjustments:
            recipe = Recipe.model_validate({"trim": trim, "adjust": adjust})
            candidate = plan.following(recipe)
            if fits(candidate) and (key := (candidate.trim, candidate.adjustment)) not in seen:
                seen.append(key)
                yield recipe

    yield list(usable(None, [None] if isinstance(plan.propensity, Known) else [None, *_WEIGHTS, *_OTHERS]))
    for rule in ("common_support", "crump") if isinstance(plan.trim, NoTrimming) else ():
        if not any(one.error is None and not one.failed_gates for one in tried):  # trimming is a last resort
            yield list(usable({"rule": rule}, _WEIGHTS))


def _label(plan: DesignPlan) -> str:
    model = plan.propensity_model
    parts = [plan.adjustment.method, *([model.model] if model and model.model != "logistic" else [])]
    return ", ".join(parts if isinstance(plan.trim, NoTrimming) else [*parts, f"trimmed by {plan.trim.rule}"])


def search_designs(completed: Completed, brief: Brief, fits_analyses: Callable[[DesignPlan], bool]) -> list[Tried]:
    """Every candidate in the order tried, with its rank. Raises Refusal if none could be built."""
    plan, builder, tried = brief.plan, _Builder(completed, brief), list[Tried]()
    for recipes in [list(plan.search)] if plan.search else _automatic(plan, fits_analyses, tried):
        for chain in share_out(_Builder.chain, builder, recipes, "Trying designs", one_at_a_time=True):
            tried += chain
    if all(one.error for one in tried):
        raise Refusal(f"No candidate gives a design. {join((f'{one.name}: {one.error}' for one in tried), most=3)}")
    candidates = [one for one in tried if not (one.error or one.refined)]
    for rank, one in enumerate(sorted(candidates, key=partial(_order, plan)), 1):
        one.rank = rank
    return tried


def chosen_plan(plan: DesignPlan, tried: list[Tried]) -> DesignPlan:
    return next((plan.following(one.recipe) for one in tried if one.rank == 1), plan)
