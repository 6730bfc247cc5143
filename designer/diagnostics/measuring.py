"""Measures a design, and judges it by the gates."""

import numpy as np

from designer.cohort import Cohort
from designer.design import NO_SET, Design, Fate
from designer.diagnostics.balance import Balance, effective_size, largest_smd, measure_balance
from designer.diagnostics.groups import balance_within, stratum_groups, subgroup_levels
from designer.diagnostics.histograms import covariate_histograms, weight_histogram
from designer.diagnostics.overlap import bin_overlap, equipoise, without_counterpart
from designer.diagnostics.shapes import Glance, ks_distance, measure_products
from designer.estimand import Estimand
from designer.missing import Completed
from designer.plan import Brief
from designer.summary import Arm, DesignSummary, Dropped
from prespec_core.arrays import Floats
from prespec_core.columns import Numeric, rows_where
from prespec_core.parallel import at_once, in_parallel


def _population(kept: int, whole: int, estimand: Estimand) -> str:
    noun = {True: "eligible treated units", False: "eligible controls", None: "eligible units"}[estimand.focal_arm]
    who = f"all {whole:,} {noun}" if kept == whole else f"the {kept:,} of {whole:,} {noun} that the design kept"
    return f"{who}, weighted towards those for whom either arm was likely" if estimand is Estimand.ATO else who


def _count(design: Design, completed: Completed, balance: dict[str, Balance], estimand: Estimand) -> DesignSummary:
    arm, names = completed.eligible_arms, completed.cohort.arm_names
    counts = np.bincount(len(names) * design.fate.astype(np.int32) + arm, minlength=len(names) * len(Fate)).reshape(
        len(Fate), -1
    )
    members = counts.sum(axis=1) if estimand.focal_arm is None else counts[:, int(estimand.focal_arm)]
    return DesignSummary(
        eligible=arm.size,
        arms=[
            Arm(
                name=name,
                eligible=counts[:, code].sum(),
                kept=counts[Fate.KEPT, code],
                ess=effective_size(np.compress(arm == code, design.weight)),
            )
            for code, name in enumerate(names)
        ],
        max_smd=largest_smd(balance),
        max_weight=design.weight.max(),
        population=_population(members[Fate.KEPT], members.sum(), estimand),
        population_dropped=1 - members[Fate.KEPT] / members.sum(),
        population_shift=max((abs(row.shift) for row in balance.values()), default=0),
        dropped=[
            Dropped(reason=fate.description, by_arm=counts[fate].tolist())
            for fate in Fate
            if fate and counts[fate].any()
        ],
        balance=balance,
        missing=completed.gaps,
    )


def _add_distributions(summary: DesignSummary, cohort: Cohort, weight: Floats, brief: Brief, glance: Glance) -> None:
    if len(cohort.arm_names) == 1:
        return
    summary.distributions = covariate_histograms(cohort, weight, summary.balance, glance)
    # A gate is judged on every unit.
    arms = (Glance.of(cohort, weight, brief.seed, cohort.size) if brief.plan.gates.max_ks else glance).after
    numeric = {
        name: one
        for name, one in cohort.covariates.items()
        if isinstance(one, Numeric) and summary.balance[name].ks is None
    }
    for name, distance in zip(
        numeric, in_parallel(lambda one: ks_distance(one, weight, arms), numeric.values()), strict=True
    ):
        summary.balance[name].ks = distance


def _add_shapes(summary: DesignSummary, cohort: Cohort, weight: Floats, brief: Brief) -> None:
    glance = Glance.of(cohort, weight, brief.seed)
    summary.shapes_sampled = glance.sampled
    summary.products, _ = at_once(
        lambda: measure_products(cohort, weight, summary.balance, brief.estimand, glance),
        lambda: _add_distributions(summary, cohort, weight, brief, glance),
    )


def _add_groups(summary: DesignSummary, completed: Completed, design: Design, brief: Brief) -> None:
    cohort = completed.cohort
    for name in brief.plan.subgroups:
        levels = subgroup_levels(cohort, name, completed.indicators)
        summary.subgroups[name] = balance_within(cohort, design.weight, summary.balance, levels)
    if design.set.max() != NO_SET and not brief.plan.adjustment.matches:
        summary.strata = balance_within(cohort, design.weight, summary.balance, stratum_groups(design))


def measure_design(
    design: Design, completed: Completed, brief: Brief, first_propensity: Floats | None
) -> DesignSummary:
    """`first_propensity` is that of a two-armed design before any trimming or clipping."""
    cohort, measured = completed.cohort, design.take(rows_where(completed.included))
    population = brief.estimand.population(cohort.treated, measured.propensity) * measured.kept
    balance = measure_balance(cohort, measured.weight, population, brief.estimand)
    summary = _count(design, completed, balance, brief.estimand)

    def add_the_rest() -> None:
        _add_groups(summary, completed, measured, brief)
        summary.weights = weight_histogram(cohort, measured.weight)
        if first_propensity is not None:
            summary.overlap = bin_overlap(cohort, first_propensity, measured.weight)
            summary.equipoise = equipoise(cohort, first_propensity)
            summary.without_counterpart = without_counterpart(cohort, first_propensity, balance)

    at_once(lambda: _add_shapes(summary, cohort, measured.weight, brief), add_the_rest)
    return summary
