"""The front door's assumptions and, after the unlock, its mediators and its crossed means."""

from collections.abc import Iterator
from functools import partial

from analyzer.front_door.findings import FrontDoorFindings, MediatorSpread
from prespec_core.wording import join, names
from reports.blocks import Block, Figure, Paragraph, Section, Table
from reports.figures.front_door import door_diagram, mediator_plot
from reports.numbers import significant
from reports.sentences import arm_names
from studies.record.history import Version

_ARMS = ("control", "treated")


def design_sections(version: Version) -> Iterator[Section]:
    identification, trial = version.recorded.event.identification, version.protocol.trial
    if not identification.mediators:
        return
    door, treatment, outcome = names(identification.mediators), trial.treatment.column, trial.outcomes[0].column
    given = f", among units with the same {names(identification.adjustment_set)}" * bool(identification.adjustment_set)
    blocks: list[Block] = [
        Paragraph(
            f"Unmeasured causes may confound `{treatment}` with the outcomes, so the arms are not compared directly, "
            f"and need not be balanced. The estimate joins the treatment's effect on {door} to that one's effect on "
            "the outcome. It rests on four assumptions."
        ),
        Table(
            "What the front door assumes",
            ("Assumption", "Can the data check it?"),
            [
                (f"The treatment acts on the outcomes only through {door}, as measured.", "No"),
                (f"Nothing confounds the treatment with {door}{given}.", "No"),
                (f"Within an arm, nothing confounds {door} with the outcomes{given}.", "No"),
                (f"The values of {door} in one arm occur in the other too.", "Only after the unlock"),
            ],
            labels=2,
        ),
        Figure(
            "The front door. The estimate is biased if either crossed-out arrow exists.",
            partial(door_diagram, treatment, join(identification.mediators), outcome),
        ),
        Paragraph("Mediators come after the treatment, so they are sealed with the outcomes. No design has used them."),
    ]
    if version.designed and (sizes := version.designed.event.summary.crossing_ess):
        arms = dict(zip(_ARMS, arm_names(version.protocol), strict=True))
        effective = join(f"{round(size):,} under “{arms[arm]}”" for arm, size in sizes.items())
        blocks.append(
            Paragraph(
                f"Weighted to the other arm's covariates, the units that lend their mediators count as {effective}."
            )
        )
    yield Section("The front door", blocks)


def _mediator_blocks(name: str, spread: MediatorSpread, arms: list[str]) -> Iterator[Block]:
    yield Figure(f"The mediator `{name}` in each arm.", partial(mediator_plot, name, spread, arms))
    rows = list(zip(spread.labels, *spread.counts, strict=True))
    if spread.means:
        rows.append(("Mean", *map(significant, spread.means)))
    order = "" if spread.means else ", whose values are in sorted order, since the store keeps no sealed level's name"
    yield Table(f"Units by `{name}`{order}", (name, *arms), rows)


def _crossed_means(analysis: str, outcome: str, found: FrontDoorFindings, arms: list[str]) -> Table:
    return Table(
        f"The analysis `{analysis}`: each arm's mean `{outcome}` with the mediators that either treatment gives. Along "
        "a row is the effect; down a column, confounding.",
        ("Units that had", *(f"Mediators as under “{arm}”" for arm in arms)),
        [(arms[_ARMS.index(arm)], *(significant(one, 4) for one in means)) for arm, means in found.means.items()],
    )


def result_sections(version: Version) -> Iterator[Section]:
    results = version.analyzed.event.results if version.analyzed else {}
    found = [(name, result.outcome, result.front_door) for name, result in results.items() if result.front_door]
    if not found:
        return
    arms = arm_names(version.protocol)
    blocks = [block for name, spread in found[0][2].mediators.items() for block in _mediator_blocks(name, spread, arms)]
    yield Section("Through the front door", [*blocks, *(_crossed_means(*one, arms) for one in found)])
