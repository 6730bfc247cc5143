"""What the analysis finds where there is nothing to find, and the primary result without that bias."""

from collections.abc import Iterator
from functools import partial

from analyzer.calibration import FEWEST_CONTROLS
from analyzer.inference import is_ratio
from analyzer.negative_controls import Controls
from prespec_core.wording import count, names
from reports.blocks import Alarm, Block, Name, Paragraph, Section, Table
from reports.effects import Effect, effects_of_results, results_of
from reports.figures.forest import forest_plot, in_pages
from reports.figures.sizes import at_both_widths
from reports.numbers import p_in_words, p_value
from studies.record.history import Version


def _verdict(effects: list[Effect]) -> Paragraph:
    tested = [one for one in effects if one.inference]
    seeming = list(dict.fromkeys(one.analysis for one in tested if one.inference and one.inference.p_value < 0.05))
    found = f"Here {len(seeming)} of {len(tested)} did ({names(seeming, most=12)})" if seeming else "Here none did"
    return Paragraph(
        "The treatment cannot affect these outcomes, so any effect found on them is bias or chance. About 1 in 20 "
        f"seems to be affected by chance. {found}."
    )


def _systematic_error(controls: Controls, version: Version) -> Iterator[Block]:
    error, protocol = controls.systematic_error, version.protocol
    if error is None:
        yield Paragraph(f"The bias is not measured, since that needs estimates for {FEWEST_CONTROLS} like controls.")
    else:
        scale = "on the log scale" if is_ratio(protocol.analyses[0].measure) else "in standard deviations of an outcome"
        yield Paragraph(
            f"Over {count(error.controls, 'outcome')} the bias has a mean of {error.mean:z.3f} and a spread of "
            f"{error.spread:.3f}, {scale}. Its expected size (EASE) is {error.expected_absolute:.3f}."
        )
    if gate := controls.gate:
        fate = "passed" if gate.passed else "was waived" if gate.waived else "failed, and kept the real outcomes shut"
        yield Paragraph(f"The gate `max_ease` of {gate.limit:g} {fate}.", alarm=not gate.passed)
    for name, result in results_of(version).items():
        if result.calibrated:
            effect = Effect(name, None, result, result.calibrated, protocol)
            yield Paragraph(
                f"If `{name}` is biased as the controls are, its calibrated {effect.named} is {effect.in_full}, with p "
                f"{p_in_words(result.calibrated.p_value)}."
            )
        elif error and result.weak and name == protocol.analyses[0].name:
            yield Paragraph(f"`{name}` is not calibrated, since its weak first stage leaves no sound standard error.")


def _blocks(controls: Controls, version: Version) -> Iterator[Block]:
    effects = effects_of_results(controls.results, version.protocol)
    yield _verdict(effects)
    for panels in in_pages(effects):
        yield at_both_widths(
            "Forest plot of the negative controls. Lines are 95% confidence intervals.", partial(forest_plot, panels)
        )
    rows = [
        [
            Name(one.name),
            Name(one.scale),
            *((Alarm("Failed"), "") if one.result.error else one.shown),
            p_value(one.inference.p_value) if one.inference else "",
        ]
        for one in effects
    ]
    headings = ("Control", "Measure", "Estimate", "95% CI", "p")
    yield Table("Effects on the negative controls.", headings, rows, labels=2, is_finding=True)
    for name, result in controls.results.items():
        if result.error:
            yield Paragraph(f"The control `{name}` gave no estimate. {result.error}", alarm=True)
    yield from _systematic_error(controls, version)


def sensitivity_sections(version: Version) -> Iterator[Section]:
    if version.controls:
        yield Section("Negative controls", list(_blocks(version.controls.event.controls, version)))
