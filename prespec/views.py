"""How a study is shown in the terminal."""

import math
from collections.abc import Iterable

from analyzer.inference import Estimate
from analyzer.rehearsal import Rehearsal
from designer.search import Tried
from designer.summary import DesignSummary
from prespec.console import Console
from prespec.graph_views import show_graph_evidence, show_identification
from prespec_core.wording import count, join
from reports import findings
from reports.blocks import Background, Block, Paragraph, Section, Table
from reports.effects import effects_in, post_hoc_mark, remarks_on
from reports.numbers import p_value, with_rough_edges
from reports.sentences import counts_by_arm, population_in_words, result_sentence
from reports.subject import BY_ADJUSTMENT
from reports.tables import REHEARSAL_HEADINGS, rehearsal_note, rehearsal_row, search_row
from studies.record.history import History, Version
from studies.record.receipt import Receipt
from studies.record.signatures import key_fingerprint
from studies.record.standing import describe, next_step, standing

MOST_BALANCE_ROWS, MOST_SECTION_ROWS = 8, 25


def _show_registration(console: Console, version: Version) -> None:
    registered = version.registration.event
    seal = registered.seal
    eligible = seal.screened - sum(exclusion.excluded for exclusion in version.exclusions)
    keeper = f"custodian's key {key_fingerprint(seal.public_key)}" if seal.blinding == "custodian" else "self-blinded"
    console.say(
        f"{eligible:,} of {count(seal.screened, 'unit')} eligible. Sealed: {join(registered.sealed_columns)} "
        f"({keeper})."
    )


def _show_design(console: Console, summary: DesignSummary, with_balance: bool) -> None:
    for dropped in summary.dropped:
        console.say(f"{dropped.reason}: {counts_by_arm(dropped.by_arm, summary)}.")
    kept, effective = [arm.kept for arm in summary.arms], [round(arm.ess) for arm in summary.arms]
    in_effect = f" (in effect {counts_by_arm(effective, summary)})" * (effective != kept)
    console.say(f"The design keeps {counts_by_arm(kept, summary)}{in_effect}.")
    if summary.clipped is not None:
        console.say(f"{count(summary.clipped, 'propensity score')} clipped.")
    for sentence in summary.notes + (summary.without_counterpart if with_balance else []):
        console.say(sentence)
    if summary.redundant_columns:
        console.say(f"Constant or redundant, and left out of the propensity model: {join(summary.redundant_columns)}.")
    if with_balance and summary.balance:
        worst = sorted(summary.balance.items(), key=lambda item: -abs(item[1].smd_after))[:MOST_BALANCE_ROWS]
        rows = ((name, f"{row.smd_before:z.3f}", f"{row.smd_after:z.3f}") for name, row in worst)
        console.table(("Least balanced", "SMD before", "SMD after"), rows, numeric=(1, 2))
    for name, gate in summary.gates.items():
        if gate.passed:
            console.say(f"Gate {name} passed: {round(gate.value or 0, 6):.4g}, against a limit of {gate.limit:g}.")
        else:
            verdict = f"WAIVED ({gate.waived})" if gate.waived else "FAILED"
            console.say(f"Gate {name} {verdict}. {with_rough_edges(gate.finding or '')}", alarm=True)


def _show_search(console: Console, tried: list[Tried], in_full: bool) -> None:
    ranked = sorted(tried, key=lambda one: one.rank or math.inf)
    if ranked and in_full:
        headings = ("Rank", "Candidate", "Gates", "Max SMD", "Population dropped", "Effective size")
        console.table(headings, map(search_row, ranked), numeric=(0, 3, 4, 5))
    if ranked:
        console.say(f"Of {count(len(ranked), 'candidate')}, the search chose: {ranked[0].name}.")


def show_rehearsal(console: Console, rehearsal: Rehearsal) -> None:
    console.table(REHEARSAL_HEADINGS, map(rehearsal_row, rehearsal.rows), numeric=range(2, 8))
    console.say(rehearsal_note(rehearsal))


def _is_shown(block: Block, version: Version) -> bool:
    """Explanations, figures and long tables are the report's. Until the freeze, tables of numbers guide the design."""
    if isinstance(block, Table):
        guides = not version.frozen and not block.supplementary and block.labels < len(block.headings)
        return (block.is_finding or guides) and len(block.rows) <= MOST_SECTION_ROWS
    return isinstance(block, Paragraph) and not isinstance(block, Background)


def _show_sections(console: Console, version: Version, sections: Iterable[Section]) -> None:
    for section in sections:
        if not (blocks := [block for block in section.blocks if _is_shown(block, version)]):
            continue
        late = post_hoc_mark(version, section.analyses)
        console.say(section.title + f" ({late})" * bool(late), bold=True)
        for block in blocks:
            if isinstance(block, Paragraph):
                console.say(block.text, alarm=block.alarm)
            elif isinstance(block, Table):
                console.say(block.caption)
                rows = ([cell if isinstance(cell, str) else f"{cell:,}" for cell in row] for row in block.rows)
                console.table(block.full_headings, rows, numeric=range(block.labels, len(block.headings)))
        if not isinstance(blocks[-1], Table):
            console.say()


def _p_values(one: Estimate) -> str:
    adjusted = one.adjusted_p_value
    return p_value(one.p_value) + ("" if adjusted is None else f" (adjusted {p_value(adjusted)})")


def _show_results(console: Console, version: Version, heading: str | None) -> None:
    assert version.analyzed and version.designed
    results = version.analyzed.event.results
    primary = next(iter(results.values()))
    if heading:
        console.say(heading, bold=True)
    rows = [
        (
            one.name,
            one.outcome if version.protocol.outcome(one.result.outcome).event else one.result.outcome,
            one.scale,
            "failed" if one.result.error else one.in_full,
            _p_values(one.inference) if one.inference else "",
            "yes" if one.result.prespecified else "NO: post hoc",
        )
        for one in effects_in(version)
    ]
    console.table(("Analysis", "Outcome", "Measure", "Estimate (95% CI)", "p", "Prespecified"), rows, numeric=(3, 4))
    for remark in (remarks := remarks_on(results, said=primary.reading)):
        console.say(remark)
    if remarks:
        console.say()
    for name, result in results.items():
        if result.error:
            console.say(f"The analysis {name} failed. {result.error}", alarm=True)
    _show_sections(console, version, [*findings.result_sections(version), *findings.sensitivity_sections(version)])
    console.say(("" if primary.prespecified else "Post hoc: ") + result_sentence(primary, version.protocol), bold=True)
    whom = population_in_words(version.designed.event.summary, [primary.estimand])
    console.say(f"This is the {primary.estimand}, for {whom}.")


def show_study(console: Console, history: History) -> None:
    console.answer |= standing(history)
    version = history.current
    console.say(f"{history.study}: {version.state} (version {version.number})", bold=True)
    _show_registration(console, version)
    if not version.frozen:
        show_identification(console, version.recorded.event.identification)
    if version.designed:
        if not version.frozen:
            show_graph_evidence(console, version.designed.event.graph_evidence)
        _show_search(console, version.designed.event.tried, in_full=not version.frozen)
        with_balance = not version.frozen and version.protocol.design.strategy in BY_ADJUSTMENT
        _show_design(console, version.designed.event.summary, with_balance)
        _show_sections(console, version, () if version.frozen else findings.design_sections(version))
    if version.rehearsed and not version.frozen:
        show_rehearsal(console, version.rehearsed.event.rehearsal)
    if receipt := version.receipt:
        console.say(f"Frozen at {receipt.content.frozen_at[:19]}Z, with the receipt {receipt.digest[:16]}.")
    for reason in history.not_blind:
        console.say(f"Not blind. {reason}", alarm=True)
    if not version.analyzed:
        _show_sections(console, version, findings.sensitivity_sections(version))
    for one in history.versions:
        if one.analyzed:
            _show_results(console, one, f"Version {one.number}" if history.receipts[1:] or one is not version else None)


def show_next(console: Console, history: History, target: str, store_option: str) -> None:
    console.answer["next"] = step = next_step(history, target) + store_option
    console.say(f"Next: {step}")


def show_studies(console: Console, histories: dict[str, History], store_option: str) -> None:
    rows = [
        (name, one.current.state, one.current.number, next_step(one, name) + store_option)
        for name, one in histories.items()
    ]
    console.answer["studies"] = [dict(zip(("study", "state", "version", "next"), row, strict=True)) for row in rows]
    console.table(("Study", "State", "Version", "Next"), ([str(cell) for cell in row] for row in rows), numeric=(2,))


def show_log(console: Console, history: History) -> None:
    entries = [
        {
            **{key: value for key, value in one.entry._asdict().items() if key not in ("body", "study")},
            "software": one.entry.versions,
            "summary": describe(one.event),
            "details": one.event.model_dump(
                mode="json", exclude={"token": {"release": {"keys"}}, "summary": {"overlap"}}
            ),
        }
        for one in history.log
    ]
    console.answer |= {"study": history.study, "entries": entries}
    rows = (
        (str(one.entry.position), one.entry.time[:19] + "Z", one.entry.user, describe(one.event)) for one in history.log
    )
    console.table(("No.", "Time", "User", "Event"), rows, numeric=(0,))


def show_receipt(console: Console, receipt: Receipt) -> None:
    """All that a custodian consents to."""
    content = receipt.content
    gates = {name: gate.model_dump(exclude_none=True) for name, gate in content.gates.items()}
    console.answer |= {"study": content.study, "receipt": receipt.digest, "frozen_at": content.frozen_at}
    console.answer |= {"protocol": "\n".join(content.protocol), "gates": gates}
    console.say(f"{content.study}, version {content.version}, frozen at {content.frozen_at[:19]}Z", bold=True)
    for line in "\n".join(content.protocol).splitlines():
        console.say(f"  | {line}")
    for name, gate in content.gates.items():
        verdict = "passed" if gate.passed else f"WAIVED ({gate.waived}). {gate.finding}" if gate.waived else "FAILED"
        console.say(f"Gate {name} {verdict}", alarm=not gate.passed)
