"""Unlocks the outcomes of a frozen design, and runs exactly the frozen plan."""

from pathlib import Path

from prespec_core.errors import Refusal
from studies.record.events import Analyzed, Token
from studies.record.receipt import Receipt
from studies.steps.controls import open_controls, require_unbiased
from studies.steps.unlocking import read_token, require_valid, unlock
from studies.steps.verifying import check_record
from studies.study import Study


def _open_all(study: Study, receipt: Receipt, token: Token | None) -> None:
    """The negative controls go first wherever they can. A custodian's one token for everything opens all at once."""
    version = study.current
    controls, held = version.protocol.control_columns, version.registration.keys
    if controls and (token is None or set(controls) <= set(held)):
        open_controls(study, receipt, None)
    if not study.current.unlocked:
        require_unbiased(study.current)
        unlock(study, receipt, token)
    if controls:
        open_controls(study, receipt, None)


def analyze_study(study: Study, token_path: Path | None = None, controls_only: bool = False) -> None:
    """With `controls_only`, or a token for them alone, it stops after the negative controls."""
    check_record(study)
    with study.attempting("analyze"):
        receipt = study.current.receipt
        if receipt is None:
            raise Refusal(
                f"The study `{study.name}` is not frozen, so its outcomes stay sealed. "
                f"Freeze its design first, with `prespec freeze {study.name}`."
            )
        token = read_token(token_path) if token_path else None
        if token:
            require_valid(token, receipt, study)
        opens_real = token is not None and not set(token.release.keys) <= set(study.current.protocol.control_columns)
        if controls_only and opens_real:
            raise Refusal("This token opens the real outcomes too. Ask the custodian for `prespec release --controls`.")
        if controls_only or (token and not opens_real):
            open_controls(study, receipt, token)
            require_unbiased(study.current)
            return
        _open_all(study, receipt, token)
    if study.current.analyzed:
        return
    results = study.estimate(study.current)
    for name, result in results.items():
        result.prespecified = study.history.is_prespecified(study.current, name)
    study.record([Analyzed(results=results)])
