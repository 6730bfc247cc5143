"""The trial that the study emulates, beside how it did so."""

from collections.abc import Iterator

from analyzer.outcome import Outcome
from prespec_core.wording import count, join, names
from reports.blocks import Section, Table
from reports.effects import measure_in_words
from reports.sentences import arm_names, arm_order, estimand_in_words
from reports.subject import Subject
from studies.protocol.model import Protocol

NOT_STATED = "Not stated in the protocol."
MOST_OUTCOMES_LISTED = 8


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."


def outcome_name(outcome: Outcome) -> str:
    return outcome.label or f"`{outcome.column}`"


def outcomes_by_role(protocol: Protocol) -> dict[str, list[Outcome]]:
    roles: dict[str, list[Outcome]] = {}
    for place, outcome in enumerate(protocol.trial.outcomes):
        role = dict(outcome).get("role") or ("secondary" if place else "primary")
        roles.setdefault(role.replace("_", " "), []).append(outcome)
    return roles


def _eligibility(protocol: Protocol) -> tuple[str, str]:
    criteria = protocol.trial.eligibility
    return (
        "\n".join(one.label or f"`{one.where}`" for one in criteria) or "No criterion is stated.",
        "\n".join(f"`{one.where}`" for one in criteria) or "Every row of the source.",
    )


def _strategies(subject: Subject) -> tuple[str, str]:
    treatment = subject.protocol.trial.treatment
    if treatment.kind == "continuous":
        return "Doses of the treatment.", f"The dose recorded in `{treatment.column}`."
    roles = ["Control", *["Treated"] * (len(treatment.arms) - 1)]
    order = arm_order(len(roles))
    stated = subject.protocol.trial.strategies and len(roles) == 2
    arms = arm_names(subject.protocol)
    return (
        "\n".join(f"{roles[arm]}: {arms[arm]}" for arm in order) if stated else NOT_STATED,
        "\n".join(f"{roles[arm]}: `{treatment.column} = {treatment.arms[arm]}`" for arm in order),
    )


def _assignment(subject: Subject) -> tuple[str, str]:
    identification = subject.version.recorded.event.identification
    adjusted = names(identification.adjustment_set, most=12)
    inferred = f"{subject.protocol.design.assignment}."
    if identification.strategy == "backdoor":
        inferred = f"Observed, and taken to be as good as random{f' given {adjusted}' * bool(adjusted)}."
    return "At random, at time zero.", "\n".join(filter(None, [subject.protocol.trial.assignment, inferred]))


def _follow_up(protocol: Protocol) -> tuple[str, str]:
    trial = protocol.trial
    lines = [f"Time zero: {trial.time_zero or 'not stated.'}", f"Follow-up: {trial.follow_up or 'not stated.'}"]
    if trial.dates and (checked := names(dict.fromkeys(trial.dates.columns[1:]))):
        lines.append(f"Checked against `{trial.dates.time_zero}`: {checked} never come later.")
    timed = trial.outcomes[0].type == "time_to_event"
    until = "the event, or the end of follow-up" if timed else "the outcomes are measured"
    return f"From assignment until {until}.", "\n".join(lines)


def _outcomes(protocol: Protocol) -> tuple[str, str]:
    def listed(as_columns: bool) -> str:
        def one(outcome: Outcome) -> str:
            kind = ", ".join(filter(None, [outcome.type.replace("_", " "), outcome.unit]))
            kind += f"; ended by `{outcome.event}`" if outcome.event else ""
            return f"`{outcome.column}` ({kind})" if as_columns else outcome_name(outcome)

        roles = outcomes_by_role(protocol).items()
        return "\n".join(
            f"{role.capitalize()}: {join(map(one, some), most=MOST_OUTCOMES_LISTED)}" for role, some in roles
        )

    return listed(False), listed(True)


def _contrast(subject: Subject) -> tuple[str, str]:
    protocol = subject.protocol
    words = estimand_in_words(protocol)
    measures = dict.fromkeys(measure_in_words(one.measure, one.outcome, protocol).lower() for one in protocol.analyses)
    whom = f", for {subject.population()}" if subject.summary else ""
    return f"{words[0].upper()}{words[1:]}.", f"The {join(subject.estimands)}{whom}, as the {join(measures)}."


def _analysis(subject: Subject) -> tuple[str, str]:
    primary, *others = subject.protocol.analyses
    design = f"Adjustment by `{subject.version.brief.plan.adjustment.method}`. " * subject.adjusts
    more = f" The plan has {count(len(others), 'other analysis', 'other analyses')}." * bool(others)
    return "Outcomes are compared by the treatment assigned.", design + primary.describe(
        subject.protocol.trial.treatment.kind
    ) + more


def trial_panel(subject: Subject) -> Table:
    protocol = subject.protocol
    written = (
        protocol if subject.differs_in_design(subject.history.current) else subject.latest
    ).manuscript.target_trial
    rows = [
        [component, own or inferred, emulation]
        for component, own, (inferred, emulation) in (
            ("Eligibility", written.eligibility, _eligibility(protocol)),
            ("Strategies", written.strategies, _strategies(subject)),
            ("Assignment", written.assignment, _assignment(subject)),
            ("Follow-up", written.follow_up, _follow_up(protocol)),
            ("Outcomes", written.outcomes, _outcomes(protocol)),
            ("Causal contrast", written.contrast, _contrast(subject)),
            ("Analysis", written.analysis, _analysis(subject)),
        )
    ]
    note = "Where `manuscript.target_trial` is silent, the target trial is inferred from the rest of the protocol."
    headings = ("Component", "Target trial", "Emulation")
    return Table("The target trial and its emulation.", headings, rows, 3, note * (not all(dict(written).values())))


def trial_sections(subject: Subject) -> Iterator[Section]:
    assumed = subject.latest.assumptions
    rows = [
        ["Well-defined treatment versions", assumed.treatment_versions or NOT_STATED],
        ["No interference", assumed.no_interference or NOT_STATED],
        ["Measurement error", assumed.measurement_error or NOT_STATED],
    ]
    note = "These were amended after the outcomes had been opened." * (assumed != subject.protocol.assumptions)
    assumptions = Table(
        "Assumptions that no data can check.", ("Assumption", "In the authors\u2019 words"), rows, 2, note
    )
    yield Section("", [trial_panel(subject), assumptions])
