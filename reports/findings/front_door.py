"""The front door's assumptions and, after the unlock, its mediators and its crossed means."""

from collections.abc import Iterator, Sequence
from functools import partial

from analyzer.front_door.findings import MediatorSpread
from analyzer.outcome import Outcome
from analyzer.results import Result
from prespec_core.wording import join, names
from reports.blocks import Background, Block, Cell, Name, Paragraph, Section, Table, split
from reports.effects import level_of, results_of
from reports.figures.front_door import mediator_plot
from reports.figures.sizes import at_both_widths
from reports.numbers import significant
from reports.sentences import arm_names
from studies.record.history import Version

_ARMS = ("control", "treated")


def design_sections(version: Version) -> Iterator[Section]:
    identification, trial = version.recorded.event.identification, version.protocol.trial
    door, treatment = names(identification.mediators), trial.treatment.column
    given = f", among units with the same {names(identification.adjustment_set)}" * bool(identification.adjustment_set)
    blocks: list[Block] = [
        Background(
            f"Unmeasured causes may confound `{treatment}` with the outcomes, so the arms are not compared directly, "
            f"and need not be balanced. The estimate joins the treatment's effect on {door} to that one's effect on "
            "the outcome. It rests on four assumptions."
        ),
        Table(
            "What the front door assumes.",
            ("Assumption", "It says", "Can the data check it?"),
            [
                ("Full mediation", f"The treatment acts on the outcomes only through {door}, as measured.", "No"),
                ("First step", f"Nothing confounds the treatment with {door}{given}.", "No"),
                ("Second step", f"Within an arm, nothing confounds {door} with the outcomes{given}.", "No"),
                ("Overlap", f"The values of {door} in one arm occur in the other too.", "Only after the unlock"),
            ],
            labels=3,
        ),
        Background(
            "Mediators come after the treatment, so they are sealed with the outcomes. No design has used them."
        ),
    ]
    if version.designed and (sizes := version.designed.event.summary.crossing_ess):
        arms = dict(zip(_ARMS, arm_names(version.protocol), strict=True))
        effective = join(f"{round(size):,} units under “{arms[arm]}”" for arm, size in sizes.items())
        blocks.append(
            Paragraph(f"Weighted to the other arm's covariates, those that lend their mediators count as {effective}.")
        )
    yield Section("The front door", blocks)


def _mediator_blocks(name: str, spread: MediatorSpread, arms: list[str]) -> Iterator[Block]:
    control, treated = spread.counts
    yield at_both_widths(
        f"The mediator `{name}` in each arm.", partial(mediator_plot, name, spread, arms), [*control, *treated]
    )
    rows: list[Sequence[Cell]] = list(zip(spread.labels, treated, control, strict=True))
    if spread.means:
        rows.append(("Mean", *map(significant, spread.means[::-1])))
    note = "" if spread.means else "Its values are in sorted order. The store keeps no sealed level's name."
    yield Table(f"Units by the mediator `{name}`.", (name, *map(Name, arms[::-1])), rows, note=note)


def _crossed_means(analysis: str, result: Result, outcome: Outcome, arms: list[str]) -> Table:
    assert result.front_door
    (level, factor), means = level_of(outcome), result.front_door.means
    risks = result.arms if outcome.type == "binary" else []
    return Table(
        f"The crossed means of `{analysis}`. {level}, in each arm, with the mediators that either treatment gives. "
        "The difference along a row is the effect; that down a column is confounding.",
        ("Units that had", *(f"Mediators as under “{arm}”" for arm in arms[::-1])),
        [
            (Name(arms[code]), *(significant(factor * one, 4 if factor == 1 else 3) for one in means[arm][::-1]))
            for code, arm in reversed(list(enumerate(_ARMS)))
            if arm in means
        ],
        rests_on=[units for arm in risks for units in split(arm.crude_mean or 0, arm.observed)],
    )


def result_sections(version: Version) -> Iterator[Section]:
    results = {name: one for name, one in results_of(version).items() if one.front_door}
    if not (first := next((one.front_door for one in results.values()), None)):
        return
    protocol, arms = version.protocol, arm_names(version.protocol)
    blocks = [block for name, spread in first.mediators.items() for block in _mediator_blocks(name, spread, arms)]
    blocks += (_crossed_means(name, one, protocol.outcome(one.outcome), arms) for name, one in results.items())
    yield Section("Through the front door", blocks, list(results))
