"""The estimates, the outcomes by arm, and what each method adds."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from analyzer.results import ArmOutcome
from prespec_core.wording import join
from reports import findings
from reports.blocks import Alarm, Block, Name, Paragraph, Section, Table
from reports.captions import tagged
from reports.effects import Effect, effects_in, post_hoc_mark, remarks_on, results_of
from reports.figures.forest import forest_plot, in_pages
from reports.figures.sizes import at_both_widths
from reports.masking import WITHHELD, Mask
from reports.numbers import p_value, significant
from reports.subject import Subject
from studies.record.history import Version


def _is_withheld(arm: ArmOutcome, effect: Effect, mask: Mask) -> bool:
    if arm.observed < mask.fewest:
        return True
    if effect.result.horizon and effect.is_risk and arm.mean is not None:
        # A censored time has no crude mean. Censoring can leave far fewer events than the risk suggests.
        events = [one.events for one in effect.result.curves.arms] if effect.result.curves else []
        return mask.hides_share(arm.mean, arm.observed) or any(map(mask.hides, events))
    return effect.is_risk and arm.crude_mean is not None and mask.hides_share(arm.crude_mean, arm.observed)


def _arm_means(effect: Effect, mask: Mask) -> list[str]:
    """The contrast's treated arm, then its control."""
    arms = effect.result.arms
    if len(arms) < 2:
        return ["", ""]
    pair = next((arm for arm in arms if arm.name == effect.level), arms[1]), arms[0]
    # With the estimate, either arm's mean gives the other's.
    withheld = any(_is_withheld(arm, effect, mask) for arm in (arms if effect.level else pair))

    def shown(arm: ArmOutcome) -> str:
        if arm.mean is None or withheld:
            return "" if arm.mean is None else WITHHELD
        if not effect.is_risk:
            return significant(arm.mean, 3 if abs(arm.mean) < 10 else 4)
        return f"{significant(100 * arm.mean, mask.decimals)}%"

    return [shown(arm) for arm in pair]


def _estimates_table(subject: Subject, effects: list[Effect]) -> Table:
    means = [_arm_means(one, subject.mask) for one in effects]
    has_means, late = any(map(any, means)), any(not one.result.prespecified for one in effects)
    rows, rule = [], subject.protocol.multiplicity
    for one, pair in zip(effects, means, strict=True):
        numbers = [Alarm("Failed") if one.result.error else one.shown[0], one.shown[1], "", ""]
        if one.inference:
            numbers[2:] = significant(one.factor * one.inference.se), p_value(one.inference.p_value)
        if one.result.weak and one.result.anderson_rubin:
            numbers[3] = p_value(one.result.anderson_rubin.p_value)
        adjusted = one.inference.adjusted_p_value if one.inference else None
        numbers += ["" if adjusted is None else p_value(adjusted)] * bool(rule)
        standing = ["prespecified" if one.result.prespecified else Alarm("post hoc")] * late
        rows.append([Name(one.name), *standing, Name(one.outcome), Name(one.scale), *pair * has_means, *numbers])
    note = (
        f"{subject.arms_note}Their columns give the mean or risk had the whole population been in that arm. "
        if len(subject.arms) == 2
        else "Treated is the level named, and control the first level. "
    )
    note = note * has_means + "CI, confidence interval; SE, standard error"
    note += ", which for a ratio is on the log scale." if any(one.is_ratio for one in effects) else "."
    if any(one.result.at_cutoff and one.inference for one in effects):
        note += " At a cutoff, the interval, SE and p are those of the bias-corrected estimate."
    if any(one.result.weak for one in effects):
        note += " Where the first stage is weak, the interval and p are Anderson and Rubin\u2019s."
    if any(one.estimate is not None and one.result.se is None and not one.level for one in effects):
        note += " An estimate that stands alone comes from a method with no valid interval."
    headings = [
        "Analysis",
        *["Standing"] * late,
        "Outcome",
        "Measure",
        *["Treated", "Control"] * has_means,
        "Estimate",
        "95% CI",
        "SE",
        "p",
        *["Adjusted p"] * bool(rule),
    ]
    return Table("Effect estimates.", headings, rows, labels=3 + late, note=note)


def _outcomes_table(subject: Subject, effects: list[Effect]) -> Table:
    mask, rows = subject.mask, []
    for effect in {one.result.outcome: one for one in effects}.values():
        arms, kind = effect.result.arms, subject.protocol.outcome(effect.result.outcome).type
        for arm in (arms[code] for code in subject.order) if len(arms) == len(subject.arms) else arms:
            mean, events = "", ""
            if arm.crude_mean is not None and kind in ("binary", "continuous"):
                mean = mask.percent(arm.crude_mean, arm.observed) if effect.is_risk else significant(arm.crude_mean, 4)
                events = mask.count(arm.crude_mean * arm.observed) if effect.is_risk else ""
                if _is_withheld(arm, effect, mask):
                    mean, events = WITHHELD, events if events.startswith("<") or not events else WITHHELD
            name = (
                subject.arm_headings[subject.order.index(arms.index(arm))]
                if len(arms) == len(subject.arms)
                else arm.name
            )
            rows.append(
                [Name(effect.outcome), Name(name), mask.count(arm.observed), mask.count(arm.missing), events, mean]
            )
    kinds = sorted({"risk" if one.is_risk else "mean" for one in effects})
    headings = ["Outcome", "Arm", "Observed", "Missing", "Events", " or ".join(kinds).capitalize()]
    used = [place for place in range(len(headings)) if any(row[place] for row in rows)]
    return Table(
        "Outcomes by arm. These are the kept units\u2019 outcomes, without weights or models."
        + " This strategy does not compare them: their difference is not the effect."
        * (len(subject.arms) > 1 and not subject.rests_on_balance),
        [headings[place] for place in used],
        [[row[place] for place in used] for row in rows],
        labels=2,
        note=subject.arms_note + f"{WITHHELD} Too few units to describe." * any(WITHHELD in row for row in rows),
        supplementary=len(rows) > 24,
    )


def _estimates(subject: Subject) -> Iterator[Block]:
    assert subject.summary and subject.version.analyzed
    effects, mask = effects_in(subject.version), subject.mask
    for name, result in subject.version.analyzed.event.results.items():
        if result.error:
            yield Paragraph(f"The analysis `{name}` failed. {mask.prose(result.error)}", alarm=True)
    pages = in_pages(effects)
    whom = f"the {join(subject.estimands, 'or')}, for {subject.population()}"
    bare = [one for one in effects if one.estimate is not None and not one.limits]
    intervals = ", with 95% confidence intervals" * any(one.inference for one in effects)
    alone = " A square that stands alone has no valid interval with two ends." * bool(bare)
    weak = any(one.limits and not one.inference for one in effects)
    alone += " Where the first stage is weak, the line is the 95% Anderson-Rubin set." * weak
    for number, panels in enumerate(pages, 1):
        part = f", part {number} of {len(pages)}" * (len(pages) > 1)
        caption = f"Forest plot{part}. Estimates of {whom}{intervals}.{alone} The dotted line marks no effect."
        yield at_both_widths(caption, partial(forest_plot, panels))
    yield _estimates_table(subject, effects)
    yield from (Paragraph(mask.prose(remark)) for remark in remarks_on(results_of(subject.version)))
    if any(one.result.arms for one in effects):
        yield _outcomes_table(subject, effects)


def _with_standing(subject: Subject, sections: Iterable[Section]) -> Iterator[Section]:
    """Each says which version it is of, and whether that was blind. The reason is given once."""
    version, warned = subject.version, False
    for section in sections:
        late, title, blocks = post_hoc_mark(version, section.analyses), section.title, section.blocks
        tag = ", ".join(filter(None, [f"version {version.number}" * bool(subject.amended), late]))
        if late and not warned:
            every = post_hoc_mark(version) == "post hoc"
            which = (
                "Every result of this version is post hoc." if every else "This version has results that are post hoc."
            )
            warning = Paragraph(f"{which} {' '.join(subject.history.not_blind_in(version))}", alarm=True)
            blocks, warned = [warning, *blocks], True
        if tag:
            title = f"{title} ({tag})" if title else f"Version {version.number}" * bool(subject.amended)
        yield tagged(Section(title, blocks), tag)


def estimate_sections(subject: Subject) -> Iterator[Section]:
    for one in map(subject.at, subject.with_news):
        own = map(subject.mask.section, findings.result_sections(one.version))
        yield from _with_standing(one, [Section("", list(_estimates(one))), *own])
    for version in subject.analyzed:
        if all(version is not other for other in subject.with_news):
            yield Section("", [Paragraph(f"Version {version.number} ran the same plan again, with the same results.")])


def _sensitivity(version: Version, later: Sequence[Version]) -> Iterator[Section]:
    """Controls that a later version repeats are shown there."""
    if version.controls and not version.analyzed:
        own = version.controls.event.controls
        for one in later:
            if one.controls and one.controls.event.controls.results == own.results:
                shut = bool(own.gate and own.gate.blocks)
                text = f"The results were those of version {one.number}, below."
                text += " The gate `max_ease` failed, and kept the real outcomes shut." * shut
                return iter([Section("Negative controls", [Paragraph(text, alarm=shut)])])
    return findings.sensitivity_sections(version)


def sensitivity_sections(subject: Subject) -> Iterator[Section]:
    """Negative controls may be open while the outcomes are still sealed."""
    shown = {one.number for one in subject.with_news}
    versions, found = (
        [one for one in subject.history.versions if one.number in shown or not one.analyzed],
        list[Section](),
    )
    for place, one in enumerate(versions, 1):
        found += _with_standing(subject.at(one), map(subject.mask.section, _sensitivity(one, versions[place:])))
    if not found and subject.analyzed:
        yield Section(
            "",
            [Paragraph("No sensitivity analysis for unmeasured confounding, and no negative control, is on record.")],
        )
    yield from found
