"""How an effect varies: by subgroup, with a model's modifiers, and along a dose."""

from collections.abc import Iterator
from functools import partial

from analyzer.inference import Estimate
from analyzer.results import Result
from analyzer.subgroups import Interaction
from prespec_core.wording import join
from reports.blocks import Alarm, Block, Cell, Name, Paragraph, Section, Table
from reports.effects import Effect, level_of, results_of
from reports.figures.dose_response import dose_response_plot
from reports.figures.forest import forest_plot, in_pages
from reports.figures.sizes import at_both_widths
from reports.numbers import p_in_words, p_value, span
from studies.protocol.model import Protocol
from studies.record.history import Version


def _interaction(column: str, test: Interaction) -> str:
    scales = (("as a difference", test.additive), ("as a ratio", test.multiplicative))
    found = [f"p {p_in_words(value)} {scale}" for scale, value in scales if value is not None]
    if not found:
        return f"The levels of `{column}` could not be compared."
    return f"A test that the effect is the same at every level of `{column}` gives {join(found)}."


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
    sizes = [cell for row in rows for cell in row if isinstance(cell, int)]
    for panels in in_pages(effects):
        caption = f"Forest plot of the subgroups of `{name}`. Lines are 95% confidence intervals."
        yield at_both_widths(caption, partial(forest_plot, panels), sizes)
    scale = Effect(name, None, result, None, protocol).scale
    counts = ["Treated", "Control"] if len(result.arms) == 2 else ["Units"]
    headings = ["Subgroup", *counts, "Estimate", "95% CI", "p"]
    note = "The counts are of the units that have the outcome."
    yield Table(f"Effects by subgroup, in `{name}`. {scale}.", headings, rows, note=note, is_finding=True)
    yield from failures
    yield Paragraph(" ".join(_interaction(*pair) for pair in (result.interaction or {}).items()))


def _modifiers(name: str, result: Result, protocol: Protocol) -> Iterator[Block]:
    assert result.modification
    found = result.modification
    terms = {"The effect, with each modifier at 0 or its first level": found.base}
    terms |= {f"Change with {label}": one for label, one in found.changes.items()}
    effects = [Effect(label, None, result, one, protocol) for label, one in terms.items()]
    rows = [[Name(one.name), *one.shown, p_value(terms[one.name].p_value)] for one in effects]
    caption = f"The structural model of `{name}`. {effects[0].scale}."
    yield Table(caption, ["Term", "Estimate", "95% CI", "p"], rows, is_finding=True)
    if found.p_value is not None:
        yield Paragraph(f"A test that no modifier changes the effect gives p {p_in_words(found.p_value)}.")


def _dose_response(name: str, result: Result, protocol: Protocol) -> Iterator[Block]:
    assert result.dose_response
    dose, outcome = protocol.trial.treatment.column, protocol.outcome(result.outcome)
    level, factor = level_of(outcome)
    if result.dose_response[1:]:
        yield at_both_widths(
            f"The dose-response curve of `{name}`. It gives the outcome had everyone had each dose, with pointwise 95% "
            "confidence intervals, over the middle 90% of the doses.",
            partial(dose_response_plot, result.dose_response, dose, level, factor),
        )
    rows = [
        [f"{one.dose:z,.10g}".replace("-", "\N{MINUS SIGN}"), mean, f"({lower} to {upper})"]
        for one in result.dose_response
        for mean, lower, upper in [span(one.lower, one.upper, factor, one.mean)]
    ]
    yield Table(f"The curve of `{name}`.", [Name(dose), Name(level), "95% CI"], rows, supplementary=True)


def result_sections(version: Version) -> Iterator[Section]:
    for name, result in results_of(version).items():
        for title, found, write in (
            ("Subgroups", result.subgroups, _subgroups),
            ("Effect modifiers", result.modification, _modifiers),
            ("Dose and response", result.dose_response, _dose_response),
        ):
            if found:
                yield Section(f"{title}: {name}", list(write(name, result, version.protocol)), [name])
