"""Builds several designs blind, and keeps the one that a rule stated beforehand ranks first."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from pydantic import BaseModel

from designer.build import build_design
from designer.design import Design
from designer.gates import DEFAULT_MAX_SMD
from designer.missing import Completed
from designer.plan import Brief, DesignPlan, Recipe
from designer.propensity.known import Known
from designer.propensity.logistic import Logistic
from designer.summary import DesignSummary
from designer.trimming import NoTrimming
from prespec_core.errors import InputError, Refusal
from prespec_core.progress import announce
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


class _Search:
    def __init__(self, completed: Completed, brief: Brief, fits_analyses: Callable[[DesignPlan], bool]) -> None:
        self.completed, self.brief, self.fits_analyses = completed, brief, fits_analyses
        self.tried: list[Tried] = []

    def order(self, one: Tried) -> list[float]:
        blocking = [name for name in one.failed_gates if name not in self.brief.plan.gates.waive]
        values: dict[str, list[float]] = {
            "gates": [bool(blocking), len(one.failed_gates)],
            "population": [one.population_dropped or 0],
            "ess": [-(one.ess or 0)],
            "max_smd": [one.max_smd or 0],
        }
        return [round(value, 6) for key in self.brief.plan.rank_by for value in values[key]]

    def build(self, recipe: Recipe) -> tuple[Design, DesignSummary]:
        return build_design(self.completed, replace(self.brief, plan=self.brief.plan.following(recipe)))

    def attempt(self, recipe: Recipe) -> DesignSummary | None:
        name = recipe.name or _label(self.brief.plan.following(recipe))
        announce(f"Trying the design {len(self.tried) + 1}: {name}")
        self.tried.append(tried := Tried(name=name, recipe=recipe))
        try:
            _, summary = self.build(recipe)
        except (Refusal, InputError) as error:
            tried.error = str(error)
            return None
        tried.failed_gates = [name for name, gate in summary.gates.items() if not gate.passed]
        tried.max_smd, tried.population_dropped = summary.max_smd, summary.population_dropped
        tried.ess = min(len(summary.arms), 2) ** 2 / summary.error_per_spread**2
        return summary

    def refine(self, recipe: Recipe) -> None:
        """Tries the recipe, then adds the squares and interactions that it leaves out of balance."""
        plan, summary = self.brief.plan.following(recipe), self.attempt(recipe)
        model, added = plan.propensity_model, list[str]()
        if not (summary and isinstance(model, Logistic) and plan.adjustment.needs_propensity):
            return
        columns = [name for name in self.completed.cohort.covariates if name not in self.completed.indicators.values()]
        base = model.terms or " + ".join(map(as_written, columns))
        room, limit = (
            min(arm.eligible for arm in summary.arms) // UNITS_FOR_A_TERM,
            plan.gates.max_smd or DEFAULT_MAX_SMD,
        )
        for _ in range(ROUNDS_OF_ADDING):
            wanted = dict.fromkeys(one.term for one in summary.products if abs(one.smd_after) > limit)
            usable = [
                term
                for term in wanted
                if term not in added and not any(as_written(gap) in term for gap in self.completed.indicators.values())
            ]
            if not (more := usable[: min(TERMS_IN_A_ROUND, room - len(added))]):
                return
            added += more
            earlier, name = self.tried[-1], f"{recipe.name or _label(plan)}, with {len(added)} added"
            richer = model.model_copy(update={"terms": " + ".join([base, *added])})
            if not (summary := self.attempt(recipe.model_copy(update={"name": name, "propensity": richer}))):
                return
            earlier.refined = set(self.tried[-1].failed_gates) <= set(earlier.failed_gates)
            if not earlier.refined:
                return

    def automatic(self) -> Iterator[Recipe]:
        plan, seen = self.brief.plan, []

        def usable(trim: dict[str, str] | None, adjustments: list[object]) -> Iterator[Recipe]:
            for adjust in adjustments:
                recipe = Recipe.model_validate({"trim": trim, "adjust": adjust})
                candidate = plan.following(recipe)
                if self.fits_analyses(candidate) and (key := (candidate.trim, candidate.adjustment)) not in seen:
                    seen.append(key)
                    yield recipe

        yield from usable(None, [None] if isinstance(plan.propensity, Known) else [None, *_WEIGHTS, *_OTHERS])
        for rule in ("common_support", "crump") if isinstance(plan.trim, NoTrimming) else ():
            if not any(one.error is None and not one.failed_gates for one in self.tried):  # trimming is a last resort
                yield from usable({"rule": rule}, _WEIGHTS)


def _label(plan: DesignPlan) -> str:
    model = plan.propensity_model
    parts = [plan.adjustment.method, *([model.model] if model and model.model != "logistic" else [])]
    return ", ".join(parts if isinstance(plan.trim, NoTrimming) else [*parts, f"trimmed by {plan.trim.rule}"])


def search_designs(completed: Completed, brief: Brief, fits_analyses: Callable[[DesignPlan], bool]) -> list[Tried]:
    """Every candidate in the order tried, with its rank. Raises Refusal if none could be built."""
    search = _Search(completed, brief, fits_analyses)
    for recipe in brief.plan.search or search.automatic():
        (search.attempt if brief.plan.search else search.refine)(recipe)
    if all(one.error for one in search.tried):
        raise Refusal(
            f"No candidate gives a design. {join((f'{one.name}: {one.error}' for one in search.tried), most=3)}"
        )
    candidates = [one for one in search.tried if not (one.error or one.refined)]
    for rank, one in enumerate(sorted(candidates, key=search.order), 1):
        one.rank = rank
    return search.tried


def chosen_plan(plan: DesignPlan, tried: list[Tried]) -> DesignPlan:
    return next((plan.following(one.recipe) for one in tried if one.rank == 1), plan)
