"""Opens the negative controls before the real outcomes, and holds the real ones shut if the controls show bias."""

from prespec_core.errors import InputError, Refusal
from studies.record.events import ControlsAnalyzed, ControlsUnlocked, Token
from studies.record.history import Version
from studies.record.receipt import Receipt
from studies.steps.unlocking import release_to_self
from studies.study import Study


def open_controls(study: Study, receipt: Receipt, token: Token | None) -> None:
    """`token` is a custodian's, for the controls alone."""
    version = study.current
    columns = version.protocol.control_columns
    if not columns:
        raise InputError(f"`{study.name}` has no outcome with `role: negative_control`. Leave out --controls.")
    if not (version.controls_unlocked or version.unlocked):
        if token is None and not set(columns) <= set(version.registration.keys):
            token = release_to_self(study, receipt, controls_only=True)
        study.record([ControlsUnlocked(token=token)])
    if not study.current.controls:
        study.record([ControlsAnalyzed(controls=study.estimate_controls(study.current))])


def require_unbiased(version: Version) -> None:
    """Refuses while the gate `max_ease` is yet to be judged, or fails."""
    if version.protocol.design.gates.max_ease is None:
        return
    study, gate = version.protocol.study, version.gates.get("max_ease")
    if gate is None:
        raise Refusal(
            "The gate `max_ease` is judged on the negative controls, which are not open yet. The custodian releases "
            f"them with `prespec release RECEIPT --controls`, for `prespec analyze {study} --release TOKEN`."
        )
    if gate.blocks:
        raise Refusal(
            f"The gate `max_ease` fails, against a limit of {gate.limit:g}. {gate.finding} {gate.remedy} To go on "
            'regardless, amend the protocol with `design.gates.waive: {max_ease: "the reason"}`.'
        )
