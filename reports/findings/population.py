"""The outside sample: what carrying the effect to it assumes, and how near the weighted study comes."""

from collections.abc import Iterator
from functools import partial

from designer.population.findings import Likeness, PopulationFindings
from designer.population.settings import Population
from designer.strategies.adjusting import population_of
from prespec_core.wording import count, join, names
from reports.blocks import Background, Block, Cell, Name, Paragraph, Section, Table, split
from reports.figures.likeness import likeness_plot
from reports.figures.sizes import at_both_widths
from reports.numbers import fixed, significant, with_rough_edges
from reports.sentences import arm_names, arm_order
from studies.protocol.roles import Roles
from studies.record.history import Version

MOST_ROWS = 40


def _assumptions(version: Version, population: Population) -> Iterator[Block]:
    graph, variables = Roles(version.protocol).graph, names(population.variables)
    selected = graph.marked("selected") if graph else ()
    others = [one for one in version.recorded.event.identification.adjustment_set if one not in population.variables]
    why = f"The study holds only the units with {names(selected)}, who are unlike the population. " * bool(selected)
    yield Background(
        f"{why}The estimates are for {population.label or 'another population'}, of which `{population.source}` is a "
        f"sample. It gives the distribution of {variables}, and has neither treatment nor outcomes."
    )
    by_graph = "No; the graph implies it" if selected else "No"
    rows = [
        (
            "Same outcomes",
            f"At the same {variables}, each treatment gives the same mean outcome in both populations.",
            by_graph,
        ),
        (
            "Sampling",
            "The outside sample is a simple random sample of its population, and independent of the study.",
            "No",
        ),
        ("Measurement", "Both files measure and code these variables in the same way.", "In part"),
        (
            "Overlap",
            "Every kind of unit in the population could have been in the study, in each arm.",
            "Yes: `positivity`",
        ),
    ]
    if others:
        rows.append(
            ("Same mix", f"At the same {variables}, the study's mix of {names(others)} is the population's.", by_graph)
        )
    yield Table("What the outside sample assumes.", ("Assumption", "It says", "Can the data check it?"), rows, labels=3)


def _balance_row(name: str, row: Likeness) -> list[Cell]:
    means = (row.outside, row.study, *(row.weighted_arms[arm] for arm in arm_order(len(row.weighted_arms))))
    shown = (f"{fixed(100 * mean, 1)}%" if row.is_share else significant(mean, 4) for mean in means)
    return [Name(name), *shown, fixed(row.smd_before, 3), fixed(row.smd_after, 3)]


def _flow(found: PopulationFindings) -> Table:
    left_out = found.rows - found.ineligible - found.incomplete - found.used
    steps = (
        ("Not eligible", found.ineligible),
        ("Missing a value", found.incomplete),
        ("With a level that the study lacks", left_out),
    )
    return Table(
        "The flow of the outside sample.",
        ("Step", "Units"),
        [("In the file", found.rows), *(one for one in steps if one[1]), ("Used", found.used)],
    )


def _diagnostics(found: PopulationFindings, kept: int, limit: float, arms: list[str]) -> Iterator[Block]:
    yield _flow(found)
    if found.unchecked:
        criteria = join(f"“{name}”" for name in found.unchecked)
        yield Paragraph(
            f"Its columns cannot judge {criteria}, so all its units are taken to be eligible by that.", alarm=True
        )
    weightless = f" {count(found.weightless, 'unit')} like nobody in the outside sample got no weight."
    yield Paragraph(
        f"Weighted to the outside sample, the study's {count(kept, 'unit')} count as {round(found.ess):,} units. The "
        f"largest odds are {significant(found.largest_odds, 2)} times the mean.{weightless * bool(found.weightless)}"
    )
    worst = sorted(found.balance, key=lambda name: -abs(found.balance[name].smd_after))[:MOST_ROWS]
    shown = {name: row for name, row in found.balance.items() if name in worst}
    cut = f", for the {MOST_ROWS} least alike of {len(found.balance):,} rows" * (len(shown) < len(found.balance))
    counts = [
        units
        for row in found.balance.values()
        if row.is_share
        for units in (*split(row.outside, found.used), *split(row.study, kept))
    ] + [found.used, kept]
    caption = f"The study against the outside sample{cut}. Differences are in that sample's standard deviations."
    yield at_both_widths(caption, partial(likeness_plot, shown, limit), counts)
    yield Table(
        f"Means in the two samples{cut}.",
        ("Variable", "Outside", "Study", *(Name(arms[arm]) for arm in arm_order(len(arms))), "Before", "After"),
        [_balance_row(name, row) for name, row in shown.items()],
        note="SMD, the study's standardised mean difference from the outside sample, before and after weighting.",
        groups=[("", 1), ("As sampled", 2), ("Weighted arms", len(arms)), ("SMD", 2)],
        rests_on=counts,
    )
    if any(lack.fails for lack in found.lacks):
        yield Paragraph("The study lacks part of the population, so its data do not give the effect there.", alarm=True)
    if found.lacks:
        yield Table(
            "Parts of the outside sample in which the study has no unit.",
            ("Part", "What became of it", "Units"),
            [
                (
                    with_rough_edges(lack.what),
                    "Left out" if lack.left_out else "Left to the models" if lack.fails else "A thin tail",
                    lack.units,
                )
                for lack in found.lacks
            ],
            labels=2,
        )


def design_sections(version: Version) -> Iterator[Section]:
    population = population_of(version.protocol.design)
    if population is None:
        return
    blocks = list(_assumptions(version, population))
    if version.designed and (summary := version.designed.event.summary).outside:
        limit = summary.gates["max_population_smd"].limit
        blocks += _diagnostics(summary.outside, summary.kept, limit, arm_names(version.protocol))
    yield Section("The population", blocks)
