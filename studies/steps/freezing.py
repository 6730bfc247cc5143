"""Checks the gates, tries the plan on simulated outcomes, and locks both."""

from analyzer.dry_run import dry_run
from designer.strategies.adjusting import Adjusting
from designer.summary import DesignSummary
from prespec_core.errors import InputError, Refusal
from prespec_core.progress import announce
from studies.record.events import Frozen
from studies.record.ledger import now
from studies.record.receipt import Receipt, ReceiptContent
from studies.steps.verifying import check_record
from studies.study import Study


def _require_gates(summary: DesignSummary, could_search: bool) -> None:
    if blocking := summary.blocking_gates:
        lines = [f"The gate `{name}` fails. {gate.finding} {gate.remedy}" for name, gate in blocking.items()]
        if could_search:
            lines.append("To have prespec look for a design that passes, set `design.search: auto`.")
        lines.append(
            "The design is not frozen, and no outcome was opened. To go on regardless, put a reason on record: "
            f'`design.gates.waive: {{{next(iter(blocking))}: "the reason"}}`.'
        )
        raise Refusal("\n".join(lines))


def freeze_study(study: Study) -> Receipt:
    version = study.current
    if receipt := version.receipt:
        return receipt
    protocol, registered = version.protocol, version.registration.event
    with study.attempting("freeze", (Refusal, InputError)):
        study.design(version)
        assert version.designed
        designed = version.designed.event
        _require_gates(designed.summary, could_search=isinstance(protocol.design, Adjusting) and not designed.tried)
        announce("Trying the plan on simulated outcomes")
        dry_run(study.frozen_design(version), protocol.trial.outcomes, protocol.analyses, protocol.seed)
    check_record(study)
    text = ReceiptContent(
        study=study.name,
        version=version.number,
        frozen_at=now(),
        ledger_entries=len(study.store.chain),
        ledger_head=study.store.chain[-1].hash,
        design_fingerprint=designed.fingerprint,
        design_digest=designed.design.digest,
        gates=designed.summary.gates,
        continues=study.history.receipts,
        seal=registered.seal,
        seal_signature=registered.signature,
        protocol=version.recorded.event.text.split("\n"),
    ).as_text()
    study.record([Frozen(receipt=text)])
    return Receipt.parse(text, "The new receipt")
