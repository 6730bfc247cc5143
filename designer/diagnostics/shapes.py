"""Balance beyond the means: whole distributions, squares and interactions."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from designer.cohort import Cohort
from designer.diagnostics.balance import Balance, centred_dose
from designer.estimand import Estimand
from prespec_core.arrays import Flags, Floats, Integers, random_keys
from prespec_core.columns import Categorical, Numeric
from prespec_core.terms import as_written

MOST_UNITS_IN_AN_ARM = 25_000
MOST_COLUMNS_CROSSED = 60
MOST_PRODUCTS_REPORTED = 20
# A product that few units have cannot be balanced, and its standardised difference is mostly noise.
FEWEST_UNITS_IN_A_PRODUCT = 10


class Product(BaseModel):
    label: str
    term: str  # what adds it to a formula
    smd_before: float
    smd_after: float


@dataclass(frozen=True)
class Glance:
    """Each arm's units, or a random sample of a large arm: once before adjustment, and once after."""

    before: list[Integers]
    after: list[Integers]
    sampled: bool

    @classmethod
    def of(cls, cohort: Cohort, weight: Floats, seed: int, most: int = MOST_UNITS_IN_AN_ARM) -> "Glance":
        keys = random_keys(seed, cohort.size) / 2.0**64 if cohort.size > most else np.zeros(cohort.size)

        def some(units: Flags) -> Integers:
            return np.flatnonzero(units & (keys * np.count_nonzero(units) <= most))

        arms = [cohort.arm == arm for arm in range(len(cohort.arm_names))]
        before = [some(arm) for arm in arms]
        after = before if weight.all() else [some(arm & (weight > 0)) for arm in arms]
        return cls(before, after, sum(map(len, before)) < cohort.size)


def ks_distance(column: Numeric, weight: Floats, arms: list[Integers]) -> float:
    """The largest gap between two arms' weighted distribution functions."""
    values = np.concatenate([column.values[rows] for rows in arms])
    distinct, rank = np.unique(values, return_inverse=True)
    ranks = np.split(rank, np.cumsum([rows.size for rows in arms[:-1]]))
    below = np.cumsum(
        [np.bincount(own, weight[rows], distinct.size) for own, rows in zip(ranks, arms, strict=True)], axis=1
    )
    return float(np.ptp(below / below[:, -1:], axis=0).max())


def _crossed_columns(cohort: Cohort, balance: dict[str, Balance]) -> list[tuple[str, str, int | None]]:
    """The rows of the balance table that were furthest from balance: label, covariate and level."""
    columns: list[tuple[str, str, int | None]] = []
    for name, column in cohort.covariates.items():
        if isinstance(column, Categorical):
            columns += [(f"{name}={level}", name, code) for code, level in enumerate(column.levels)]
        else:
            columns.append((name, name, None))
    return sorted(columns, key=lambda one: -round(abs(balance[one[0]].smd_before), 9))[:MOST_COLUMNS_CROSSED]


def measure_products(
    cohort: Cohort, weight: Floats, balance: dict[str, Balance], estimand: Estimand, glance: Glance
) -> list[Product]:
    """The least balanced squares and two-way products, of centred numeric columns and of indicators."""
    crossed = _crossed_columns(cohort, balance)
    if not crossed:
        return []

    def values(rows: Integers) -> Floats:
        block = np.empty((len(crossed), rows.size))
        for row, (label, name, code) in zip(block, crossed, strict=True):
            column, known = cohort.covariates[name], balance[label]
            if isinstance(column, Categorical):
                row[:] = column.codes[rows] == code
            else:
                row[:] = (column.values[rows] - (0.0 if known.is_share else np.mean(known.means_before))) / known.spread
        return block

    before, after, variances, units = [], [], [], []
    for rows, kept in zip(glance.before, glance.after, strict=True):
        block = values(rows)
        before.append(block @ block.T / rows.size)
        squares, present = block * block, (block != 0).astype(np.float32)
        variances.append(squares @ squares.T / rows.size - before[-1] ** 2)
        units.append(present @ present.T)
        block = (block if kept is rows else values(kept)) * np.sqrt(weight[kept] / weight[kept].sum())
        after.append(block @ block.T)
    focal = estimand.focal_arm
    variance, support = (np.mean(variances, axis=0), sum(units)) if focal is None else (variances[focal], units[focal])
    usable = np.triu((variance > 1e-10) & (support >= FEWEST_UNITS_IN_A_PRODUCT))
    spread = np.sqrt(np.where(usable, variance, np.inf))
    if isinstance(cohort.treatment, Numeric):
        (rows,) = glance.before
        block, doses = values(rows), cohort.treatment.values[rows]
        gaps = [(block * centred_dose(doses, each)) @ block.T for each in (np.ones(rows.size), weight[rows])]
    else:
        gaps = [part[1] - part[0] if len(part) == 2 else np.ptp(part, axis=0) for part in (before, after)]
    smds = [gap / spread for gap in gaps]

    products = []
    for one, other in sorted(np.argwhere(usable).tolist(), key=lambda pair: -round(abs(smds[1][tuple(pair)]), 9)):
        (label, name, _), (other_label, other_name, _) = crossed[one], crossed[other]
        column = cohort.covariates[name]
        if name == other_name and (isinstance(column, Categorical) or column.two_values):
            continue
        term = (
            f"I({as_written(name)}^2)" if name == other_name else ":".join(map(as_written, sorted([name, other_name])))
        )
        label = f"{label}^2" if name == other_name else f"{label} * {other_label}"
        products.append(Product(label=label, term=term, smd_before=smds[0][one, other], smd_after=smds[1][one, other]))
        if len(products) == MOST_PRODUCTS_REPORTED:
            break
    return products
