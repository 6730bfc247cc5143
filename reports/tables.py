"""Rows that the report and the terminal both show."""

from collections.abc import Sequence

from analyzer.rehearsal import Performance, Rehearsal
from designer.plan import Ranking
from designer.search import Tried
from prespec_core.wording import join
from reports.numbers import significant

REHEARSAL_HEADINGS = ("Analysis", "Scenario", "True effect", "Bias", "Coverage", "Power", "Detectable", "Failed")


def ranking_in_words(rule: Sequence[Ranking]) -> str:
    words = {
        "gates": "passing the gates",
        "population": "keeping the population",
        "ess": "effective size",
        "max_smd": "balance",
    }
    return ", then ".join(words[key] for key in rule) or "their order"


def search_row(one: Tried) -> list[str]:
    if one.error:
        return ["", one.name, f"no design: {one.error.split('. ')[0]}", "", "", ""]
    gates = f"fails {join(one.failed_gates)}" if one.failed_gates else "passed"
    refined = "; replaced by a fuller model" * one.refined
    return [
        str(one.rank or ""),
        one.name,
        gates + refined,
        f"{one.max_smd:.3f}",
        f"{one.population_dropped:.1%}",
        f"{one.ess:,.0f}",
    ]


def rehearsal_row(row: Performance) -> list[str]:
    truth, bias, detectable = (
        "" if value is None else significant(value) for value in (row.truth, row.bias, row.detectable)
    )
    coverage, power = ("" if share is None else f"{share:.0%}" for share in (row.coverage, row.power))
    name = f"{row.analysis}: {row.level}" if row.level else row.analysis
    return [name, row.scenario, truth, bias, coverage, power, detectable, str(row.failed)]


def rehearsal_note(rehearsal: Rehearsal) -> str:
    assumed = join(
        f"`{name}` had a risk of {one.level:.3g} by the end of follow-up, and a difference of {one.effect:.3g}"
        if one.follow_up
        else f"`{name}` had a mean of {one.level:.3g}, a standard deviation of {one.spread:.3g} and a difference of "
        f"{one.effect:.3g}"
        for name, one in rehearsal.assumed.items()
    )
    error = (0.95 * 0.05 / rehearsal.runs) ** 0.5
    return (
        f"Outcomes were simulated {rehearsal.runs:,} times a scenario, on the real covariates and treatment, so a "
        "coverage "
        f"near 95% is uncertain by {2 * error:.0%}. As assumed (`assume`, on the outcome), {assumed}. The "
        "detectable effect has "
        "80% power. For a ratio, a bias of 1 means none."
    ) + "".join(
        f" `{name}` is slow, so it had only {runs} runs a scenario, and its figures are rough."
        for name, runs in rehearsal.fewer_runs.items()
    )
