"""The answer, whom it describes, and the study's standing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from prespec_core.wording import count, join
from reports.blocks import Alarm
from reports.chapters.gates import gate_finding
from reports.effects import Effect, effects_in
from reports.figures.canvas import NARROW, WIDTH
from reports.figures.forest import interval_strip
from reports.numbers import moment
from reports.sentences import estimand_in_words, result_sentence
from reports.subject import Subject
from studies.record.history import Version
from studies.record.signatures import key_fingerprint

MOST_CONTRASTS_DRAWN, MOST_CRITERIA_NAMED = 4, 4
_HYPHEN_AS_MINUS = re.compile(r"(?<=[ (])(?<!= )-(?=\d)")


class Alert(NamedTuple):
    flag: str  # a few words, which stand above the title
    headline: str
    text: str


class Fact(NamedTuple):
    term: str
    value: str
    detail: str = ""


class FirstScreen(NamedTuple):
    kind: str
    post_hoc: bool
    answer: str
    scope: str
    strips: list[Markup]  # wide and narrow
    alerts: list[Alert]
    facts: list[Fact]


def only_prose_was_amended(subject: Subject) -> bool:
    """Whether all that happened after a blind unlock is that the authors wrote more of their manuscript."""
    history, lead = subject.history, subject.version
    return (
        not history.not_blind_in(lead)
        and all(lead.is_same_study_as(one) and not one.rolled_back for one in history.versions[lead.number :])
        and not _post_hoc(subject)
    )


def _post_hoc(subject: Subject) -> int:
    results = (one.analyzed.event.results for one in subject.with_news if one.analyzed)
    return sum(not result.prespecified for some in results for result in some.values())


def _not_blind(subject: Subject) -> Alert:
    history, number = subject.history, _post_hoc(subject)
    flag, marked = "Amended after the unlock", "Results that follow from this are"
    if number:
        flag, marked = count(number, "post hoc result"), f"Below, {count(number, 'result is', 'results are')}"
    return Alert(
        "Not blind" if history.not_blind_in(subject.version) else flag,
        f"Version {history.current.number} is not blind." if subject.amended else "Not blind.",
        f"{' '.join(history.not_blind)} {marked} marked post hoc.",
    )


def _alerts(subject: Subject) -> Iterator[Alert]:
    if subject.history.not_blind and not only_prose_was_amended(subject):
        yield _not_blind(subject)
    told, lead = set(), subject.version
    # A gate that failed on the controls, and was then taken out of the protocol, was waived in all but name.
    for one in subject.history.versions[: lead.number - 1] if lead.protocol.design.gates.max_ease is None else ():
        if (dropped := one.gates.get("max_ease")) and not dropped.passed:
            headline = f"The gate max_ease failed in version {one.number}, and was then removed."
            yield Alert("Gate removed: max_ease", headline, gate_finding("max_ease", subject.at(one)))
    for one in [*subject.analyzed, subject.history.current]:
        where = f" in version {one.number}" if subject.amended else ""
        for name, gate in one.gates.items():
            if not gate.passed and (key := (name, gate.value, gate.waived)) not in told:
                told.add(key)
                finding = gate_finding(name, subject.at(one))
                if gate.waived:
                    reason = f"The authors\u2019 reason: “{gate.waived}”"
                    yield Alert(f"Gate waived: {name}", f"The gate {name} was waived{where}.", f"{finding} {reason}")
                else:
                    yield Alert(f"Gate failed: {name}", f"The gate {name} fails{where}.", finding)


def _gates(version: Version) -> Fact:
    if not version.designed:
        return Fact("Gates", "Not yet judged")
    names: dict[str, list[str]] = {"failed": [], "waived": [], "passed": []}
    for name, gate in version.gates.items():
        names["passed" if gate.passed else "waived" if gate.waived else "failed"].append(name)
    value = ", ".join(f"{len(some)} {verdict}" for verdict, some in names.items() if some) or "None applies"
    detail = "; ".join(f"{join(some)} {verdict}" for verdict, some in names.items() if some)
    return Fact("Gates", Alarm(value) if names["failed"] or names["waived"] else value, detail)


def _facts(subject: Subject) -> Iterator[Fact]:
    version = subject.version
    seal = version.registration.event.seal
    if seal.blinding == "custodian":
        detail = "A custodian held the key, so the analyst could not read the outcomes from the store."
        yield Fact("Blinding", "By a custodian", f"{detail} Key fingerprint `{key_fingerprint(seal.public_key)}`")
    else:
        yield Fact(
            "Blinding", "Self-blinded", "The record shows the order of events, but not who opened the source file."
        )
    stamps = "; ".join(f"timestamped {moment(one.event.time)} by {one.event.authority}" for one in version.timestamps)
    if version.frozen:
        yield Fact(
            "Design frozen",
            moment(version.frozen.entry.time),
            stamps or "By the analyst\u2019s clock, with no outside timestamp.",
        )
    else:
        yield Fact("Design frozen", "Not yet")
    unlocked = next((one.unlocked for one in subject.history.versions if one.unlocked), None)
    yield Fact("Outcomes unlocked", moment(unlocked.entry.time) if unlocked else "Not yet")
    yield _gates(version)
    total = len(subject.amended)
    late = sum(amendment.outcomes_opened for one in subject.amended if (amendment := one.recorded.event.amendment))
    if late and only_prose_was_amended(subject):
        yield Fact("Amendments", str(total), f"{late} after the unlock, to the authors\u2019 text alone.")
    elif late:
        yield Fact("Amendments", Alarm(f"{total}, {f'{late} of them ' * (late < total)}after the unlock"))
    else:
        yield Fact("Amendments", f"{total}, before the unlock" if total else "None")
    receipt = version.receipt
    yield Fact("Receipt", f"Version {version.number}", f"`{receipt.digest}`") if receipt else Fact("Receipt", "Not yet")


def _target(subject: Subject) -> str:
    """Which effect, and in whom."""
    trial = subject.protocol.trial
    estimand = subject.estimands[0]
    effect = {"ITT": "average effect of assignment", "LATE": "local average effect"}.get(estimand, "average effect")
    if subject.summary:
        target = f"the {effect} ({estimand}) in {subject.population([estimand])}."
    else:
        words = estimand_in_words(subject.protocol) if estimand == trial.estimand else f"the {effect}"
        target = f"{words} ({estimand})."
    criteria = [one.label or f"`{one.where}`" for one in trial.eligibility]
    more = f"; and {len(criteria) - MOST_CRITERIA_NAMED} more" * (len(criteria) > MOST_CRITERIA_NAMED)
    return target + f" Eligibility: {'; '.join(criteria[:MOST_CRITERIA_NAMED])}{more}." * bool(criteria)


def first_screen(subject: Subject) -> FirstScreen:
    version, mask = subject.version, subject.mask
    strips, post_hoc = [], False
    if effects := effects_in(version):
        primary, rows = effects[0].result, [one for one in effects if one.analysis == effects[0].analysis]
        post_hoc = not primary.prespecified
        recorded = {key: mask.prose(text) for key in ("error", "reading") if (text := getattr(primary, key))}
        answer = result_sentence(primary.model_copy(update=recorded), subject.protocol)
        answer = _HYPHEN_AS_MINUS.sub("\N{MINUS SIGN}", answer)
        which = f" of version {version.number}, the first to be unlocked" * (version is not subject.history.current)
        scope = (
            f"This is the {'prespecified ' * (not post_hoc)}primary analysis{which}. It estimates {_target(subject)}"
        )
        if primary.calibrated:
            shown = Effect("", None, primary, primary.calibrated, subject.protocol)
            calibrated = f"Calibrated by the negative controls, the {shown.named} is {shown.in_full}."
            scope += " " + _HYPHEN_AS_MINUS.sub("\N{MINUS SIGN}", calibrated)
        # A point alone would look like a sure distance from no effect.
        if rows[0].limits and len(rows) <= MOST_CONTRASTS_DRAWN:
            strips = [interval_strip(rows, width) for width in (WIDTH, NARROW)]
    else:
        answer = "The outcomes are sealed. This report shows the question and the design, and holds no result."
        if subject.history.outcomes_opened:
            answer = "The outcomes have been unlocked, but no result is on record."
        scope = f"The study is to estimate {_target(subject)}"
    kind = "Study report" if effects else "Design report"
    return FirstScreen(kind, post_hoc, answer, scope, strips, list(_alerts(subject)), list(_facts(subject)))
