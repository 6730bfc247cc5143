"""What the sections on instruments and on cutoffs share: the Anderson-Rubin set, and the counts behind binned means."""

from collections.abc import Iterable, Iterator
from functools import partial

from prespec_core.bins import Bin
from reports.blocks import Block, Name, Paragraph, Table, split
from reports.effects import Effect, results_of
from reports.figures.local_effects import anderson_rubin_plot
from reports.figures.sizes import at_both_widths
from reports.numbers import p_value, set_in_words, significant
from studies.record.history import Version

MOST_ROWS = 40


def f_in_words(value: float) -> str:
    return "over a million" if value > 1e6 else significant(value)


def counts_in(bins: Iterable[Bin], are_shares: bool) -> list[float]:
    return [units for one in bins for units in (split(one.mean, one.units) if are_shares else [one.units])]


def robust_set_blocks(version: Version) -> Iterator[Block]:
    sets = [
        (Effect(name, None, one, None, version.protocol), one.anderson_rubin)
        for name, one in results_of(version).items()
        if one.anderson_rubin
    ]
    if not sets:
        return
    yield Table(
        "Anderson-Rubin sets. Each holds the effects that the data do not reject, however weak the first stage is.",
        ("Analysis", "Measure", "First-stage F", "95% set", "p"),
        [
            (
                Name(one.name),
                Name(one.scale),
                f_in_words(one.result.first_stage_f or 0),
                set_in_words(robust, one.factor),
                p_value(robust.p_value),
            )
            for one, robust in sets
        ],
        labels=2,
        is_finding=True,
    )
    for one, robust in sets:
        if one.result.weak:
            yield Paragraph(f"The first stage of `{one.name}` is weak, so only this set can be trusted.", True)
        if robust.shape == "empty":
            yield Paragraph(f"The set of `{one.name}` is empty: no one effect fits all the instruments.", True)
    one, robust = sets[0]
    yield at_both_widths(
        f"The Anderson-Rubin test of `{one.name}`. The set is shaded: there the curve is under the critical value.",
        partial(anderson_rubin_plot, robust, one.estimate or 0, one.scale, one.factor),
    )
