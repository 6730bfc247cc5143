"""How a study is shown in the terminal."""

from designer.summary import DesignSummary
from prespec.console import Console
from prespec.graph_views import show_identification
from prespec_core.wording import count, join
from reports.numbers import p_value, with_interval
from reports.sentences import result_sentence
from studies.record.history import History, Version
from studies.record.receipt import Receipt
from studies.record.signatures import key_fingerprint
from studies.record.standing import describe, next_step, standing

MOST_BALANCE_ROWS = 8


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
        console.say(f"{dropped.reason}: {dropped.treated:,} treated, {count(dropped.control, 'control')}.")
    console.say(
        f"The design keeps {summary.treated:,} treated and {count(summary.control, 'control')} "
        f"(effective sizes {summary.ess_treated:,.1f} and {summary.ess_control:,.1f})."
    )
    if summary.redundant_columns:
        console.say(f"Constant or redundant, and left out of the propensity model: {join(summary.redundant_columns)}.")
    if with_balance and summary.balance:
        worst = sorted(summary.balance.items(), key=lambda item: -abs(item[1].smd_after))[:MOST_BALANCE_ROWS]
        rows = ((name, f"{row.smd_before:z.3f}", f"{row.smd_after:z.3f}") for name, row in worst)
        console.table(("Least balanced", "SMD before", "SMD after"), rows, numeric=(1, 2))
    for name, gate in summary.gates.items():
        if gate.passed:
            console.say(f"Gate {name} passed: {gate.value:.3g}, against a limit of {gate.limit:g}.")
        else:
            verdict = f"WAIVED ({gate.waived})" if gate.waived else "FAILED"
            console.say(f"Gate {name} {verdict}. {gate.finding}", alarm=True)


def _show_results(console: Console, version: Version, heading: str | None) -> None:
    assert version.analyzed and version.designed
    results = version.analyzed.event.results
    if heading:
        console.say(heading, bold=True)
    rows = [
        (name, result.outcome, result.measure.replace("_", " "))
        + (
            ("failed", "")
            if result.p_value is None
            else ("{} ({} to {})".format(*with_interval(result)), p_value(result.p_value))
        )
        + ("yes" if result.prespecified else "NO: post hoc",)
        for name, result in results.items()
    ]
    console.table(("Analysis", "Outcome", "Measure", "Estimate (95% CI)", "p", "Prespecified"), rows, numeric=(3, 4))
    for name, result in results.items():
        if result.error:
            console.say(f"The analysis {name} failed. {result.error}", alarm=True)
    primary = next(iter(results.values()))
    console.say(("" if primary.prespecified else "Post hoc: ") + result_sentence(primary, version.protocol), bold=True)
    console.say(f"This is the {primary.estimand}, for {version.designed.event.summary.population}.")


def show_study(console: Console, history: History) -> None:
    console.answer |= standing(history)
    version = history.current
    console.say(f"{history.study}: {version.state} (version {version.number})", bold=True)
    _show_registration(console, version)
    if not version.frozen:
        show_identification(console, version.recorded.event.identification)
    if version.designed:
        _show_design(console, version.designed.event.summary, with_balance=not version.frozen)
    if receipt := version.receipt:
        console.say(f"Frozen at {receipt.content.frozen_at[:19]}Z, with the receipt {receipt.digest[:16]}.")
    for reason in history.not_blind:
        console.say(f"Not blind. {reason}", alarm=True)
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
