"""Table 1: the arms before adjustment and after it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from designer.design import Fate
from designer.diagnostics.balance import Balance
from designer.missing import MISSING_LEVEL
from designer.summary import DesignSummary
from reports.blocks import Name, Table
from reports.masking import WITHHELD
from reports.numbers import fixed, optional, significant
from reports.subject import Subject

MOST_ROWS, MOST_ARMS_SIDE_BY_SIDE = 40, 3


def measured_units(summary: DesignSummary) -> list[int]:
    """By arm, those that the 'before' describes: the eligible, less any that lack a covariate and were excluded."""
    lost = next((one.by_arm for one in summary.dropped if one.reason == Fate.INCOMPLETE.description), None)
    return [arm.eligible - (lost[code] if lost else 0) for code, arm in enumerate(summary.arms)]


def withheld_rows(subject: Subject) -> set[str]:
    """The rows whose differences would give a small count back."""
    summary, mask = subject.summary, subject.mask
    if not (summary and mask):
        return set()
    sizes = [*measured_units(summary), *(arm.kept for arm in summary.arms)]
    if any(map(mask.hides, sizes)):
        return set(summary.balance)

    def is_small(row: Balance) -> bool:
        if not row.is_share:  # a two-valued column that is not coded 0 and 1 has counts that the record cannot tell
            return not row.sds_before and row.variance_ratio is None
        return any(map(mask.hides_share, [*row.means_before, *row.means_after], sizes))

    hidden = {name for name, row in summary.balance.items() if is_small(row)}
    for covariate, kind in subject.protocol.covariates.items():
        levels = [name for name in summary.balance if name.startswith(f"{covariate}=")] if kind == "categorical" else []
        # Shares sum to 1, so a level is never the only one withheld.
        if len(hidden.intersection(levels)) == 1 and (others := [name for name in levels if name not in hidden]):
            hidden.add(min(others, key=lambda name: sum(summary.balance[name].means_before)))
    return hidden


def least_balanced(rows: Mapping[str, Balance]) -> dict[str, Balance]:
    """A long list keeps the worst after adjustment and the worst before it, in the list's own order."""
    worst, half = sorted(rows, key=lambda name: -abs(rows[name].smd_after)), MOST_ROWS // 2
    kept = {*worst[:half], *sorted(worst[half:], key=lambda name: -abs(rows[name].smd_before))[:half]}
    return {name: row for name, row in rows.items() if name in kept}


def _mean(row: Balance, mean: float, sd: float | None) -> str:
    """To the decimals that give the standard deviation about three digits."""
    decimals = max(0, 2 - math.floor(math.log10(row.spread * 2.5)))
    plain = decimals <= 6 and max(abs(mean), row.spread) < 1e12
    mean_shown, sd_shown = (fixed(value, decimals) if plain else significant(value) for value in (mean, sd or 0))
    return mean_shown if sd is None else f"{mean_shown} ({sd_shown})"


def _cells(subject: Subject, row: Balance, sizes: list[int], after: bool, withheld: bool) -> Iterator[str]:
    mask = subject.mask
    means, sds, smd = (
        (row.means_after, row.sds_after, row.smd_after) if after else (row.means_before, row.sds_before, row.smd_before)
    )
    for arm in subject.order:
        share, size = means[arm], sizes[arm]
        if size < mask.fewest or (withheld and (after or not row.is_share)):
            yield WITHHELD
        elif not row.is_share:
            yield _mean(row, share, sds[arm] if sds else None)
        elif mask.hides_share(share, size):
            yield mask.count(share * size) if mask.hides(share * size) else WITHHELD
        else:
            yield (
                f"{share:z.{0 if mask else 1}%}"
                if after
                else f"{mask.count(share * size)} ({mask.percent(share, size)})"
            )
    yield WITHHELD if withheld else fixed(smd, mask.decimals)


def _note(subject: Subject, summary: DesignSummary) -> str:
    note = f"{subject.arms_note}Values are a mean (standard deviation) or a count (share)"
    note += "; after adjustment they are weighted. " if subject.adjusts else ". "
    if summary.missing and subject.protocol.design.missing == "indicator":
        note += "A numeric covariate\u2019s missing values count at its median. "
    if not subject.rests_on_balance:
        note += "This strategy does not rest on balance, so the table only describes the units. "
    if len(subject.arms) == 1:
        return note + "The correlation is with the treatment."
    note += f"SMD, standardised mean difference{', the largest between two levels' * (len(subject.arms) > 2)}; "
    note += "VR, ratio of variances; KS, Kolmogorov-Smirnov distance."
    if summary.shapes_sampled:
        note += " In a large arm, a KS distance that no gate judges comes from a random sample."
    if min(arm.kept for arm in summary.arms) < subject.mask.fewest:
        note += f" {WITHHELD} Too few units to describe."
    return note


def _table(subject: Subject, caption: str, rows: Mapping[str, Balance], stages: Sequence[bool]) -> Table:
    """`stages` says, for each group of columns, whether it is after adjustment."""
    assert subject.summary
    summary, withheld, mask = subject.summary, withheld_rows(subject), subject.mask
    sizes = {False: measured_units(summary), True: [arm.kept for arm in summary.arms]}
    columns = [*subject.arm_headings, "SMD" if subject.arms[1:] else "Correlation"]
    shapes = ["VR", "KS"] if subject.arms[1:] and stages[-1] == subject.adjusts else []

    def line(name: str, row: Balance) -> list[str]:
        hidden = name in withheld
        cells = [cell for after in stages for cell in _cells(subject, row, sizes[after], after, hidden)]
        distances = [optional(row.variance_ratio, 2), optional(row.ks, mask.decimals)][: len(shapes)]
        return [Name(name), *cells, *(WITHHELD if hidden and one else one for one in distances)]

    units = [cell for after in stages for cell in (*(mask.count(sizes[after][arm]) for arm in subject.order), "")]
    groups = [("", 1), ("Before adjustment", len(columns)), ("After adjustment", len(columns) + len(shapes))]
    return Table(
        caption,
        ["Characteristic", *columns * len(stages), *shapes],
        [["Units", *units, *[""] * len(shapes)], *(line(name, row) for name, row in rows.items())],
        note=_note(subject, summary),
        groups=groups if stages[1:] else (),
    )


def baseline_tables(subject: Subject) -> Iterator[Table]:
    assert subject.summary
    place = {name: index for index, name in enumerate(subject.protocol.covariates)}

    def as_in_the_protocol(row: tuple[str, Balance]) -> int:
        name = row[0].removesuffix(f" {MISSING_LEVEL}")
        return place.get(name, place.get(name.partition("=")[0], len(place)))

    rows = dict(sorted(subject.summary.balance.items(), key=as_in_the_protocol))
    parts = {", before and after adjustment": [False, True]} if subject.adjusts else {"": [False]}
    if subject.adjusts and len(subject.arms) > MOST_ARMS_SIDE_BY_SIDE:
        parts = {" before adjustment": [False], " after adjustment": [True]}
    for when, stages in parts.items():
        if len(rows) <= MOST_ROWS:
            yield _table(subject, f"Baseline characteristics{when}.", rows, stages)
        else:
            some = f"Of {len(rows):,} rows, these are the {MOST_ROWS} least balanced; the next table has them all."
            yield _table(subject, f"Baseline characteristics{when}. {some}", least_balanced(rows), stages)
            yield replace(_table(subject, f"All baseline characteristics{when}.", rows, stages), supplementary=True)
