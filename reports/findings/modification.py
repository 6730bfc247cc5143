"""How an effect varies: by subgroup, with a model's modifiers, and along a dose."""

from collections.abc import Iterator
from functools import partial

from analyzer.inference import Estimate
from analyzer.results import Result
from analyzer.subgroups import Interaction
from prespec_core.wording import join
from reports.blocks import Alarm, Block, Cell, Figure, Name, Paragraph, Section, Table
from reports.effects import Effect
from reports.figures.dose_response import dose_response_plot
from reports.figures.forest import forest_plot, in_pages
from reports.figures.sizes import at_both_widths
from reports.numbers import p_in_words, p_value, significant
from studies.protocol.model import Protocol
from studies.record.history import Version


def _interaction(column: str, test: Interaction) -> str:
    scales = (("as a difference", test.additive), ("as a ratio", test.multiplicative))
    found = [f"p {p_in_words(value)} {scale}" for scale, value in scales if value is not None]
    if not found:
        return f"The levels of `{column}` could not be compared."
    return f"That the effect is the same at every level of `{column}`: {join(found)}."


def _subgroups(name: str, result: Result, protocol: Protocol) -> Iterator[Block]:
    effects, rows, failures = [], list[list[Cell]](), []
    for column, levels in (result.subgroups or {}).items():
        for level, group in levels.items():
            found = None if group.error else Estimate.model_validate(group, from_attributes=True)
            effect = Effect(f"{column} = {level}", None, result, found, protocol)
            effects += [effect] * bool(found)
            numbers = [*effect.shown, p_value(found.p_value)] if found else [Alarm("Failed"), "", ""]
            rows.append([Name(effect.name), *group.units[::-1], *numbers])
            failures += [Paragraph(f"Where `{column}` is `{level}`: {group.error}", alarm=True)] * bool(group.error)
    for panels in in_pages(effects):
        yield at_both_widths(f"Subgroups of `{name}`, with 95% confidence intervals.", partial(forest_plot, panels))
    scale = Effect(name, None, result, None, protocol).scale
    counts = ["Treated", "Control"] if len(result.arms) == 2 else ["Units"]
    yield Table(f"`{name}` by subgroup. {scale}.", ["Subgroup", *counts, "Estimate", "95% CI", "p"], rows)
    yield from failures
    yield Paragraph(" ".join(_interaction(*pair) for pair in (result.interaction or {}).items()))


def _modifiers(name: str, result: Result, protocol: Protocol) -> Iterator[Block]:
    assert result.modification
    found = result.modification
    terms = {"The effect, with each modifier at 0 or its first level": found.base}
    terms |= {f"Change with {label}": one for label, one in found.changes.items()}
    effects = [Effect(label, None, result, one, protocol) for label, one in terms.items()]
    rows = [[Name(one.name), *one.shown, p_value(terms[one.name].p_value)] for one in effects]
    yield Table(f"The structural model of `{name}`. {effects[0].scale}.", ["Term", "Estimate", "95% CI", "p"], rows)
    if found.p_value is not None:
        yield Paragraph(f"That no modifier changes the effect: p {p_in_words(found.p_value)}.")


def _dose_response(name: str, result: Result, protocol: Protocol) -> Iterator[Block]:
    assert result.dose_response
    dose, outcome = protocol.trial.treatment.column, protocol.outcome(result.outcome)
    level = f"{'Risk of' if outcome.type == 'binary' else 'Mean'} {outcome.label or outcome.column}"
    if result.dose_response[1:]:
        yield Figure(
            f"The dose-response curve of `{name}`. It gives the outcome had everyone had each dose, with pointwise 95% "
            "intervals, over the middle 90% of the doses.",
            partial(dose_response_plot, result.dose_response, dose, level),
            shows_no_counts=True,
        )
    rows = [
        [f"{one.dose:z,.10g}", significant(one.mean), f"({significant(one.lower)} to {significant(one.upper)})"]
        for one in result.dose_response
    ]
    yield Table(f"The curve of `{name}`.", [Name(dose), Name(level), "95% CI"], rows, supplementary=True)


def modification_sections(version: Version) -> Iterator[Section]:
    for name, result in version.analyzed.event.results.items() if version.analyzed else ():
        for title, found, write in (
            ("Subgroups", result.subgroups, _subgroups),
            ("Effect modifiers", result.modification, _modifiers),
            ("Dose and response", result.dose_response, _dose_response),
        ):
            if found:
                yield Section(f"{title}: {name}", list(write(name, result, version.protocol)))
