"""All that `verify` does, and what each check has shown."""

from pathlib import Path

from prespec_core.wording import count, join
from studies.record.receipt import Receipt
from studies.record.signatures import key_fingerprint
from studies.steps.recomputing import RELATIVE_TOLERANCE, changed_software, recompute
from studies.steps.verifying import check_receipt, check_store
from studies.study import Study


def audit(study: Study, receipt: Receipt | None, redo: bool, authority_certificates: Path | None) -> list[str]:
    """Raises VerificationError at the first check that fails."""
    check_store(study)
    history, seal = study.history, study.current.registration.event.seal
    findings = [
        f"The chain of {count(len(study.store.chain), 'entry', 'entries')} is whole, and the store's tables match "
        "their digests.",
        f"The signatures are those of the key {key_fingerprint(seal.public_key)} "
        f"({'held by a custodian' if seal.blinding == 'custodian' else 'self-blinded'}).",
    ]
    if receipt:
        version = check_receipt(study, receipt)
        later = len(history.versions) - version.number
        amended = f", which was followed by {count(later, 'amendment')}" if later else ""
        findings.append(f"The store continues the receipt, which froze version {version.number}{amended}.")
    else:
        findings.append("No receipt was given (--receipt), so a chain that was rebuilt whole would not show.")
    if authority_certificates or any(version.timestamps for version in history.versions):
        from studies.steps.timestamping import check_timestamps

        stamps = count(check_timestamps(study, authority_certificates), "timestamp")
        signed = (
            "is signed by that authority"
            if authority_certificates
            else "was not checked for its signer (--authority-cert)"
        )
        findings.append(f"Of {stamps}, each is for its receipt, and {signed}.")
    if redo:
        versions = count(recompute(study), "version")
        findings.append(f"Redone from the store, the numbers of {versions} agree to a relative {RELATIVE_TOLERANCE:g}.")
        if software := changed_software(study):
            findings.append(f"The software differs from the record's: {join(software)}.")
    elif any(version.analyzed for version in history.versions):
        findings.append("The results were not recomputed (--recompute).")
    return findings + [f"Not blind: {reason}" for reason in history.not_blind]
