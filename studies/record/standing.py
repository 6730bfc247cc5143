"""Where a study stands, as the JSON object that the commands print."""

from typing import Any

from studies.record import events
from studies.record.history import History, Version
from studies.record.signatures import key_fingerprint


def _results(version: Version) -> dict[str, Any]:
    results = version.analyzed.event.results if version.analyzed else {}
    population = version.designed.event.summary.population if version.designed else None
    return {name: {**one.model_dump(exclude_none=True), "population": population} for name, one in results.items()}


def next_step(history: History, target: str) -> str:
    """`target` is how the user names the study: by its name, or by its protocol's path."""
    current = history.current
    protocol = "PROTOCOL" if target == history.study else target
    last = history.log[-1].event
    failed = (
        isinstance(last, events.Refused)
        and last.step in ("design", "freeze")
        and (last.step == "design" or current.designed)
    )
    if (gate := current.gates.get("max_ease")) and gate.blocks and not current.unlocked:
        return f'edit the protocol, then prespec amend {protocol} --reason "..."'
    if current.rolled_back:
        return f'prespec amend {protocol} --reason "..."'
    if not current.frozen and (failed or (current.designed and current.designed.event.summary.blocking_gates)):
        then = f'amend {protocol} --reason "..."' if history.ever_frozen else f"design {protocol}"
        return f"edit the protocol, then prespec {then}"
    if (
        current.state == "frozen"
        and current.registration.event.seal.blinding == "custodian"
        and not current.registration.is_unlocked
    ):
        return f"send the custodian the receipt, then prespec analyze {target} --release TOKEN"
    command = {"registered": "design", "designed": "freeze", "frozen": "analyze", "analyzed": "report"}[current.state]
    return f"prespec {command} {target}"


def standing(history: History) -> dict[str, Any]:
    current = history.current
    seal = current.registration.event.seal
    summary: dict[str, Any] = {
        "study": history.study,
        "state": current.state,
        "version": current.number,
        "blinding": {
            "kind": seal.blinding,
            "key_fingerprint": key_fingerprint(seal.public_key),
            "blind": not history.not_blind,
            "not_blind_because": history.not_blind,
        },
        "identification": current.recorded.event.identification.model_dump(),
        "registration": {
            "screened": seal.screened,
            "exclusions": [exclusion.model_dump() for exclusion in current.exclusions],
            "baseline_columns": current.registration.event.baseline.columns,
            "sealed_columns": list(current.registration.event.sealed_columns),
        },
    }
    if current.designed:
        drawn = {"overlap", "weights", "distributions"}
        details = current.designed.event.summary.model_dump(exclude_none=True, exclude=drawn)
        summary["design"] = {"fingerprint": current.designed.event.fingerprint, **details}
        if len(arms := current.designed.event.summary.arms) == 2:
            for role, arm in zip(("control", "treated"), arms, strict=True):
                summary["design"] |= {role: arm.kept, f"ess_{role}": arm.ess}
        if evidence := current.designed.event.graph_evidence:
            summary["identification"]["evidence"] = {
                **evidence.model_dump(),
                "contradicted": len(evidence.contradicted),
            }
        if tried := current.designed.event.tried:
            summary["design"]["search"] = [one.model_dump(mode="json", exclude_none=True) for one in tried]
    if current.rehearsed:
        summary["rehearsal"] = current.rehearsed.event.rehearsal.model_dump(exclude_none=True)
    if receipt := current.receipt:
        summary["receipt"] = {"digest": receipt.digest, "frozen_at": receipt.content.frozen_at}
        if current.timestamps:
            summary["receipt"]["timestamps"] = [
                one.event.model_dump(exclude={"response"}) for one in current.timestamps
            ]
    if current.controls:
        controls = current.controls.event.controls
        summary["negative_controls"] = controls.model_dump(exclude_none=True, exclude={"gate"})
        if controls.gate:
            summary["design"]["gates"]["max_ease"] = controls.gate.model_dump(exclude_none=True)
    if current.analyzed:
        summary["results"] = _results(current)
    if amendments := [one for one in history.versions if one.recorded.event.amendment]:
        summary["amendments"] = [
            {"version": one.number, "date": one.recorded.entry.time, **dict(one.recorded.event.amendment or ())}
            for one in amendments
        ]
    if earlier := [one for one in history.versions[:-1] if one.analyzed]:
        summary["earlier_results"] = [{"version": one.number, "results": _results(one)} for one in earlier]
    return summary


def describe(event: events.Event) -> str:
    """One line for a ledger entry."""
    match event:
        case events.ProtocolRecorded(amendment=None):
            return "Protocol recorded."
        case events.ProtocolRecorded(amendment=events.Amendment() as amendment):
            when = "after" if amendment.outcomes_opened else "before"
            return f"Amended {when} the unlock ({', '.join(amendment.sections) or 'no section'}): {amendment.reason}"
        case events.Registered():
            who = "by a custodian" if event.seal.blinding == "custodian" else "self-blinded"
            return " ".join(
                [f"Baseline stored; {', '.join(event.sealed_columns)} sealed, {who}.", *event.seal.not_blind]
            )
        case events.Designed():
            verdicts = (
                f"{name} {'passed' if gate.passed else 'waived' if gate.waived else 'failed'}"
                for name, gate in event.summary.gates.items()
            )
            how = f"chosen from {len(event.tried)}" if event.tried else "built"
            return f"Design {event.fingerprint[:12]} {how}: {', '.join(verdicts)}."
        case events.Rehearsed():
            return f"Plan rehearsed on {event.rehearsal.runs:,} simulated outcomes for each scenario."
        case events.Frozen():
            return "Gates checked, plan tried on simulated outcomes, design and plan frozen."
        case events.Timestamped():
            return f"Receipt timestamped at {event.time} by {event.authority}."
        case events.ControlsUnlocked():
            return "Negative controls unlocked."
        case events.ControlsAnalyzed():
            gate = event.controls.gate
            judged = gate and f" max_ease {'passed' if gate.passed else 'waived' if gate.waived else 'failed'}."
            return f"Negative controls analysed: {', '.join(event.controls.results)}.{judged or ''}"
        case events.Unlocked():
            return " ".join(["Outcomes unlocked.", *event.not_blind])
        case events.Analyzed():
            failed = [name for name, result in event.results.items() if result.error]
            return f"Plan run: {', '.join(event.results)}." + (f" Failed: {', '.join(failed)}." if failed else "")
        case events.Refused():
            return f"{event.step.capitalize()} refused. {' '.join(event.message.splitlines())}"
        case _:
            return "The key file showed a release that this copy of the store does not hold."
