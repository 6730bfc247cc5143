"""What the methods that match on a distance share: settings, constraints, weights and wording."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from designer.adjustment.base import Adjusted, Adjustment, Candidates, Dependence, Settled
from designer.adjustment.matching.coordinates import represented, standardized, whitened
from designer.adjustment.matching.space import Pairs, Space
from designer.design import NO_SET
from designer.estimand import Estimand
from designer.missing import MISSING_LEVEL
from prespec_core.arrays import Flags, Integers, random_keys
from prespec_core.columns import patterns
from prespec_core.errors import Problem
from prespec_core.settings import Text
from prespec_core.wording import count, did_you_mean, join

LOGIT = "the logit of the propensity score"
DISTANCES = {
    "logit": LOGIT,
    "propensity": "the propensity score",
    "mahalanobis": "the Mahalanobis distance over the adjustment set (pooled within-arm covariance)",
    "representation": f"an autoencoder's code for the adjustment set together with {LOGIT}",
}
INEXACT = (
    "Matches on several covariates at once are inexact, and the interval of a plain `difference` does not allow for "
    "the bias that this leaves. `regression` and `standardization` adjust for it."
)


def unknown_columns(key: str, names: Iterable[str], adjustment_set: Mapping[str, str]) -> Iterator[Problem]:
    for name in names:
        if name not in adjustment_set:
            offer = did_you_mean(name, adjustment_set) or " List it under `covariates`."
            yield Problem((key,), f"`{name}` is not in the adjustment set.{offer}")


def arms_in_words(estimand: Estimand) -> tuple[str, str]:
    """A unit that seeks matches, and those among which it does."""
    words = {True: ("treated unit", "controls"), False: ("control", "treated units")}
    return ("unit", "units of the other arm") if estimand.focal_arm is None else words[estimand.focal_arm]


def shortfalls(found: Integers, ratio: int, estimand: Estimand) -> tuple[str, ...]:
    """Notes on the population's units, from how many matches each found."""
    who, _ = arms_in_words(estimand)
    none, few = int(np.sum(found == 0)), int(np.sum((found > 0) & (found < ratio)))
    notes = [f"The design drops {count(none, who)} for whom no match was available."] if none else []
    return (*notes, *([f"It keeps {count(few, who)} with fewer than {ratio} matches."] if few else []))


def weigh_pairs(space: Space, pairs: Pairs, focal: Flags, ratio: int, estimand: Estimand) -> Adjusted:
    """Each focal unit and its matches are a set, in which each arm weighs 1."""
    seekers, matches = pairs
    found = np.bincount(seekers, minlength=focal.size)
    weight = (found > 0).astype(float)
    weight[matches] = 1 / found[seekers]
    sets = np.where(found > 0, np.cumsum(found > 0) - 1, NO_SET)
    sets[matches] = sets[seekers]
    total, notes = float(space.distances(seekers, matches).sum()), shortfalls(found[focal], ratio, estimand)
    return Adjusted(weight, weight > 0, sets, total_distance=total, notes=notes)


class ByDistance(Adjustment):
    distance: Literal["logit", "propensity", "mahalanobis", "representation"] = "logit"
    caliper: float | None = Field(None, gt=0)
    exact: tuple[Text, ...] = ()
    dimensions: int | None = Field(None, ge=1, le=64)

    matches: ClassVar[bool] = True

    @property
    def on_a_score(self) -> bool:
        return self.distance in ("logit", "propensity")

    @abstractmethod
    def match(self, space: Space, units: Candidates) -> Adjusted: ...

    def adjust(self, units: Candidates) -> Adjusted:
        space, notes = self.locate(units)
        adjusted = self.match(space, units)
        return replace(adjusted, caliper_width=space.width if self.caliper else None, notes=notes + adjusted.notes)

    def locate(self, units: Candidates) -> tuple[Space, tuple[str, ...]]:
        cohort, notes = units.cohort, list[str]()
        score = units.propensity if self.distance == "propensity" else units.log_odds
        if self.reuses_units and self.distance != "propensity":
            # The variance finds the matches again from the stored propensities, and must see the same bits.
            score = np.log(units.propensity) - np.log1p(-units.propensity)
        width = np.inf if self.caliper is None else self.caliper * float(score.std(ddof=1))
        group: Integers = np.zeros(cohort.size, np.int64)
        if self.exact:
            # A value that `design.missing` filled in equals no real one.
            names = (one for name in self.exact for one in (name, f"{name} {MISSING_LEVEL}"))
            group = patterns({one: cohort.covariates[one] for one in names if one in cohort.covariates}, cohort.size)
        space = Space(score, group, width, random_keys(units.seed, cohort.size))
        if self.on_a_score:
            return space, ()
        values, signature = standardized(cohort, units.seed)
        if self.distance == "representation":
            points, note = represented(values, cohort.treated, score, self.dimensions, units.seed)
            notes.append(note)
        else:
            points = whitened(values, cohort.treated)
            if redundant := values.shape[1] - points.shape[1]:
                notes.append(f"The distance leaves out {count(redundant, 'column')} that the others determine.")
        notes.append(INEXACT)
        # The kernels take coordinates four at a time.
        points = np.pad(points, ((0, 0), (0, -points.shape[1] % 4 if points.size else 4)))
        return replace(space, points=np.ascontiguousarray(points), signature=signature), tuple(notes)

    def describe_distance(self) -> str:
        scale = "it" if self.on_a_score else LOGIT
        limits = [f"within {self.caliper:g} standard deviations of {scale}"] if self.caliper else []
        limits += [f"equal on {join(self.exact)}"] if self.exact else []
        return ", ".join([DISTANCES[self.distance], *limits])

    def dependence(self, frozen: Settled) -> Dependence:
        return Dependence(clusters=frozen.design.set)

    def problems(self, adjustment_set: Mapping[str, str]) -> Iterator[Problem]:
        yield from unknown_columns("exact", self.exact, adjustment_set)
        if self.dimensions and self.distance != "representation":
            yield Problem(("dimensions",), "Only `distance: representation` has `dimensions`. Set that, or remove it.")
        if not (self.on_a_score or adjustment_set):
            message = f"`distance: {self.distance}` needs columns, and the adjustment set is empty. List `covariates`."
            yield Problem(("distance",), message)
