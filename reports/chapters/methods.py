"""A methods section for a manuscript, written from the record."""

import re
from collections.abc import Iterator, Sequence

from analyzer.estimators.base import Estimator
from analyzer.multiplicity import RULE_IN_WORDS, family
from analyzer.sensitivity import METHODS
from designer.strategies.adjusting import population_of
from designer.trimming import NoTrimming
from prespec_core.wording import count, join, names
from reports.blocks import Note, Paragraph, Reference, Section
from reports.chapters.design import design_in_words
from reports.chapters.first_screen import only_prose_was_amended
from reports.chapters.gates import gate_value, judged_by
from reports.chapters.trial import outcome_name, outcomes_by_role, sentence
from reports.effects import measure_in_words
from reports.graph_sentences import identification_sentence
from reports.sentences import arm_names, estimand_in_words, variance_sentence
from reports.sources import (
    BALANCE,
    CALIBRATION,
    DESIGN_FIRST,
    GRAPHS,
    NEGATIVE_CONTROLS,
    SEVERAL_LEVELS,
    TARGET_TRIAL,
    WITH_REPLACEMENT,
    Citations,
)
from reports.subject import Subject
from reports.tables import ranking_in_words
from studies.record.history import Version

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")


class _Writer(Citations):
    """Each method yields the sentences of one paragraph."""

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self.subject, self.protocol, self.version = subject, subject.protocol, subject.version
        self.described: dict[str, str] = {}  # a method's text -> the first analysis that used it

    def blinding(self) -> Iterator[str]:
        version, randomized = self.version, self.protocol.design.strategy == "randomized"
        yield (
            "We analysed a randomized study."
            if randomized
            else self.cite("We emulated a target trial with observational data.", TARGET_TRIAL)
        )
        if reasons := self.subject.history.not_blind_in(version):
            yield f"The study was not designed blind to its outcomes, so its results are post hoc. {' '.join(reasons)}"
        elif version.registration.event.seal.blinding == "custodian":
            yield self.cite(
                "The outcomes were encrypted at registration, and a custodian held the key while the study was "
                "designed.",
                DESIGN_FIRST,
            )
        else:
            yield self.cite(
                "The outcomes were encrypted at registration, and the software kept them from every step of the "
                "design.",
                DESIGN_FIRST,
            )
            yield "The analysts held the key themselves."
        if version.frozen and version.receipt:
            yield (
                f"The design and the analysis plan were frozen on {version.frozen.entry.time[:10]} (receipt "
                f"`{version.receipt.digest[:16]}`)."
            )
        for stamp in version.timestamps:
            yield f"The receipt was timestamped by {stamp.event.authority} on {stamp.event.time[:10]}."
        if version.unlocked:
            yield (
                f"The outcomes were then unlocked, on {version.unlocked.entry.time[:10]}, and the frozen plan was run."
            )

    def trial(self) -> Iterator[str]:
        trial, units = self.protocol.trial, self.subject.mask.in_words
        screened = self.version.registration.event.seal.screened
        eligible = screened - sum(step.excluded for step in self.version.exclusions)
        if criteria := "; ".join(one.label or f"`{one.where}`" for one in trial.eligibility):
            yield (
                f"Of {units(screened)} units in the source, {units(eligible)} met the eligibility criteria "
                f"({criteria})."
            )
        else:
            yield f"The source held {units(screened)} units, and no eligibility criterion was applied."
        if trial.treatment.kind == "continuous":
            yield f"The treatment was the dose `{trial.treatment.column}`."
        else:
            control, *treated = arm_names(self.protocol)
            yield f"We compared {join((f'“{arm}”' for arm in treated), most=20)} with “{control}”."
        for what, stated in (("Time zero", trial.time_zero), ("Follow-up", trial.follow_up)):
            if stated:
                yield f"{what}: {sentence(stated)}"
        for role, some in outcomes_by_role(self.protocol).items():
            yield f"The {role} outcome{'s were' if some[1:] else ' was'} {join(map(outcome_name, some), most=60)}."
        yield f"The estimand was {estimand_in_words(self.protocol)} ({trial.estimand})."

    def design_of(self, version: Version) -> str:
        plan, text = version.brief.plan, design_in_words(version)
        for part in (plan.propensity_model, plan.trim):
            if part and not isinstance(part, NoTrimming) and part.describe() in text:
                text = text.replace(part.describe(), self.cite(part.describe(), *part.references), 1)
        levels = version.protocol.trial.treatment.kind == "levels" and plan.propensity_model is not None
        special = [*[SEVERAL_LEVELS] * levels, *[WITH_REPLACEMENT] * plan.adjustment.reuses_units]
        special += population.references if (population := population_of(plan)) else ()
        return self.cite(text, *plan.references, *plan.adjustment.references, *special)

    def design(self) -> Iterator[str]:
        identification = self.version.recorded.event.identification
        yield self.cite(identification_sentence(identification), *[GRAPHS] * (not identification.graph_assumed))
        if self.version.designed and (tried := self.version.designed.event.tried):
            rule = ranking_in_words(self.protocol.design.rank_by)
            yield (
                f"Of {count(len(tried), 'candidate design')}, we used the one ranked first by a rule stated in the "
                f"protocol: {rule}."
            )
        yield self.design_of(self.version)

    def diagnostics(self) -> Iterator[str]:
        subject, summary = self.subject, self.subject.summary
        if not summary:
            return
        yield f"The estimates describe {subject.population()}."
        if summary.balance and summary.arms[1:] and subject.rests_on_balance:
            yield self.cite("Covariate balance was measured by standardised mean differences.", BALANCE)
        verdicts = [
            f"the {judged_by(name, subject)} was {gate_value(name, subject)} (limit {gate.limit:g})"
            for name, gate in self.version.gates.items()
        ]
        if verdicts:
            yield f"In the checks that precede the unlock, {join(verdicts)}."
        for name, gate in self.version.gates.items():
            if not gate.passed:
                waiver = f", and was waived for this reason: “{gate.waived.rstrip('.')}”" if gate.waived else ""
                yield f"The check of the {judged_by(name, subject)} failed{waiver}."
        built = {
            one.designed.event.fingerprint for one in subject.history.versions[: self.version.number] if one.designed
        }
        if len(built) > 1:
            yield f"Before this design, {count(len(built) - 1, 'other')} had been built."
        if self.version.rehearsed:
            yield (
                f"The plan was rehearsed on {self.version.rehearsed.event.rehearsal.runs:,} sets of simulated outcomes "
                "for each scenario."
            )

    def news_in(self, method: str) -> str:
        """Of a method that differs from an earlier one in one sentence of several, that sentence alone."""
        own = _SENTENCE_END.split(method)
        for earlier, name in self.described.items():
            other = _SENTENCE_END.split(earlier)
            if len(own) == len(other) > 2 and len(new := [one for one in own if one not in other]) == 1:
                return f"It differed from {name} in one respect. {new[0]}"
        return method

    def analyses_of(self, version: Version, analyses: Sequence[Estimator], kind: str) -> Iterator[str]:
        """Analyses that share a method are described once."""
        protocol = version.protocol
        alike: dict[str, list[Estimator]] = {}
        for one in analyses:
            alike.setdefault(one.describe(protocol.trial.treatment.kind), []).append(one)
        for method, some in alike.items():
            outcomes: dict[str, dict[str, None]] = {}
            for one in some:
                measure = measure_in_words(one.measure, one.outcome, protocol).lower()
                outcomes.setdefault(measure, {})[outcome_name(protocol.outcome(one.outcome))] = None
            what = join(f"the {measure} for {join(those, most=60)}" for measure, those in outcomes.items())
            who = f"The {kind} {'analyses' if some[1:] else 'analysis'} {names((one.name for one in some), most=6)}"
            if method in self.described:
                yield f"{who} estimated {what}, in the same way as {self.described[method]}."
            else:
                news = self.news_in(method)
                self.described[method] = "the primary analysis" if kind == "primary" else f"`{some[0].name}`"
                yield f"{'The primary analysis' if kind == 'primary' else who} estimated {what}."
                yield self.cite(news, *(source for one in some for source in one.references))

    def analysis(self) -> Iterator[str]:
        primary, *others = self.protocol.analyses
        yield from self.analyses_of(self.version, [primary], "primary")
        yield from self.analyses_of(self.version, others, "secondary")

    def inference(self) -> Iterator[str]:
        yield from filter(None, (outcome.describe_missing() for outcome in self.protocol.trial.outcomes))
        protocol = self.protocol
        yield variance_sentence(protocol, self.version.brief.plan)
        if groups := dict.fromkeys(name for one in protocol.analyses for name in one.subgroups):
            yield (
                f"Effects within the levels of {names(groups)} were estimated under the whole study\u2019s weights, "
                "and compared by Wald tests."
            )
        if protocol.multiplicity:
            yield f"The outcomes\u2019 p-values were adjusted by {RULE_IN_WORDS[protocol.multiplicity]}."
        elif len(family(protocol.trial.outcomes, protocol.analyses)) > 1:
            yield "P-values were not adjusted for the number of outcomes."
        if protocol.control_columns:
            yield self.cite(
                "Negative controls were opened no later than the outcomes. Where five or more gave estimates, their "
                "systematic error was fitted as a normal distribution, and used to calibrate the primary result.",
                NEGATIVE_CONTROLS,
                CALIBRATION,
            )
        for method in dict.fromkeys(METHODS[name] for one in protocol.analyses for name in one.sensitivity):
            yield self.cite(method().describe(), *method.references)
        for name, result in self.version.analyzed.event.results.items() if self.version.analyzed else ():
            if result.error:
                yield f"The analysis `{name}` failed, and gave no estimate."

    def amendments(self) -> Iterator[str]:
        subject, last = self.subject, self.subject
        if not subject.amended and self.version.frozen:
            yield "The protocol was not amended after the freeze."
        for one in subject.amended:
            amendment = one.recorded.event.amendment
            assert amendment
            if amendment.outcomes_opened and only_prose_was_amended(subject):
                yield f"On {one.recorded.entry.time[:10]} only the manuscript\u2019s text was amended."
                continue
            when = (
                f"On {one.recorded.entry.time[:10]}, {'after' if amendment.outcomes_opened else 'before'} the outcomes "
                "were opened"
            )
            yield (
                f"{when}, the protocol was amended ({names(amendment.sections) or 'no section'}) for this reason: "
                f"“{amendment.reason.rstrip('.')}”."
            )
            if one.analyzed and one.number > self.version.number:
                if last.differs_in_design(one):
                    yield f"The design was built again, for the {one.protocol.trial.estimand}. {self.design_of(one)}"
                late = [
                    each for each in one.protocol.analyses if not one.analyzed.event.results[each.name].prespecified
                ]
                yield from self.analyses_of(one, late, "post hoc")
                last = subject.at(one)

    def software(self) -> Iterator[str]:
        if mask := self.subject.mask:
            yield f"Counts below {mask.below} are masked, and larger ones are rounded."
        versions = dict.fromkeys(one.entry.versions["prespec"] for one in self.subject.history.log)
        yield f"The study was run with prespec {join(versions)}, which recorded every step in a hash-chained ledger."


def methods_sections(subject: Subject) -> list[Section]:
    writer = _Writer(subject)
    parts = {
        "Study design and blinding": [writer.blinding],
        "Population, treatment and outcomes": [writer.trial],
        "Identification and adjustment": [writer.design, writer.diagnostics],
        "Statistical analysis": [writer.analysis, writer.inference],
        "Amendments and software": [writer.amendments, writer.software],
    }
    sections = [
        Section(title, [Paragraph(text) for write in paragraphs if (text := " ".join(write()))])
        for title, paragraphs in parts.items()
    ]
    if not subject.version.analyzed:
        pending = "The analyses have not" if subject.summary else "Neither the design nor the analyses have"
        sections.insert(0, Section("", [Note(f"{pending} been run yet. They are described as they are planned.")]))
    return [*sections, Section("References", [Reference(f"{number}. {one}") for one, number in writer.sources.items()])]
