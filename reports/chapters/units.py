"""Who was screened, eligible, kept and analysed."""

from collections.abc import Iterator, Sequence
from functools import partial

from reports.blocks import Block, Cell, Name, Paragraph, Section, Table
from reports.chapters.baseline import baseline_tables
from reports.figures.flow import Stage, flow_diagram
from reports.figures.sizes import at_both_widths
from reports.subject import Subject


class _Flow:
    """The same steps as a diagram's stages and as a table's rows."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.count = subject, subject.mask.count
        self.order = subject.order if subject.arms[1:] else []
        self.stages: list[Stage] = []
        self.rows: list[list[Cell]] = []
        self.left: list[str] = []

    def _row(self, words: str, total: int, by_arm: Sequence[int]) -> None:
        self.rows.append([Name(words), total, *(by_arm[arm] if by_arm else "" for arm in self.order)])

    def stage(self, words: str, total: int, by_arm: Sequence[int] = ()) -> None:
        arms = [(self.subject.arms[arm], self.count(by_arm[arm])) for arm in self.order if by_arm]
        self.stages.append(Stage(f"{self.count(total)} {words}", arms, self.left))
        self.left = []
        self._row(words[0].upper() + words[1:], total, by_arm)

    def loss(self, words: str, total: int, by_arm: Sequence[int] = (), unknown: int = 0) -> None:
        headings = (
            [one.lower() for one in self.subject.arm_headings]
            if self.subject.compares_treated_with_controls
            else [f"with {one}" for one in self.subject.arm_headings]
        )
        parts = [
            f"{self.count(by_arm[arm])} {heading}" for arm, heading in zip(self.order, headings, strict=False) if by_arm
        ]
        parts += [f"{self.count(unknown)} for a missing value"] * bool(unknown)
        detail = f" ({', '.join(parts)})" * bool(parts)
        self.left.append(f"{self.count(total)} {words}{detail}")
        self._row(words[0].upper() + words[1:], total, by_arm)


def _flow(subject: Subject) -> _Flow:
    version, summary, flow = subject.version, subject.summary, _Flow(subject)
    screened = version.registration.event.seal.screened
    labels = {criterion.where: criterion.name for criterion in subject.protocol.trial.eligibility}
    flow.stage("in the source", screened)
    for step in version.exclusions:
        flow.loss(f"did not meet “{labels.get(step.where, step.where)}”", step.excluded, unknown=step.unknown)
    if not summary:
        flow.stage("registered", screened - sum(step.excluded for step in version.exclusions))
        return flow
    flow.stage("eligible", summary.eligible, [arm.eligible for arm in summary.arms])
    for dropped in summary.dropped:
        flow.loss(dropped.reason[0].lower() + dropped.reason[1:], sum(dropped.by_arm), dropped.by_arm)
    flow.stage("kept by the design", summary.kept, [arm.kept for arm in summary.arms])
    primary = next(iter(version.analyzed.event.results.values())) if version.analyzed else None
    if primary and len(primary.arms) == len(summary.arms):
        missing, observed = [arm.missing for arm in primary.arms], [arm.observed for arm in primary.arms]
        if any(missing):
            flow.loss("lacked the outcome", sum(missing), missing)
        flow.stage("with the primary analysis\u2019s outcome", sum(observed), observed)
        if primary.at_cutoff and (far := sum(observed) - sum(primary.at_cutoff.units)):
            flow.loss("lay beyond the bandwidth", far)
            flow.stage("near enough to the cutoff to count", sum(primary.at_cutoff.units))
    return flow


def _missing(subject: Subject) -> Iterator[Block]:
    assert subject.summary
    summary = subject.summary
    if summary.missing:
        rows: list[list[Cell]] = [
            [Name(name), units, subject.mask.percent(units / summary.eligible, summary.eligible)]
            for name, units in summary.missing.items()
        ]
        headings = ("Covariate", "Eligible units without it", "Share")
        yield Table("Missing covariate values.", headings, rows, supplementary=len(rows) > 20)
    elif summary.balance:
        yield Paragraph("No eligible unit lacks a covariate of the adjustment set.")


def unit_sections(subject: Subject) -> Iterator[Section]:
    flow, summary = _flow(subject), subject.summary
    caption = "The flow of units." + " A unit is counted at the first criterion that it fails." * bool(
        subject.version.exclusions[1:]
    )
    headings = ["Step", "Units", *subject.arm_headings[: len(flow.order)]]
    blocks: list[Block] = [
        at_both_widths(caption, partial(flow_diagram, flow.stages)),
        Table("The flow of units, in numbers.", headings, flow.rows, supplementary=True),
    ]
    if summary:
        shift = (
            f" Their covariate means lie at most {summary.population_shift:.3f} standard deviations from those of the "
            "estimand\u2019s whole population."
        )
        whom = f"The estimates describe {subject.population()}."
        blocks.append(Paragraph(whom + shift * (summary.population_shift > 1e-9)))
    yield Section("", blocks)
    if summary and summary.balance:
        yield Section("Baseline characteristics", [*baseline_tables(subject), *_missing(subject)])
