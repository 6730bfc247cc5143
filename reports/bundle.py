"""What a reviewer needs, as the files of one archive. It holds no unit's data."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from reports.page import render_report
from studies.record.history import History
from studies.record.ledger import Entry
from studies.record.standing import standing

RESULT_COLUMNS = (
    "version",
    "analysis",
    "level",
    "estimator",
    "estimand",
    "measure",
    "outcome",
    "prespecified",
    "estimate",
    "se",
    "lower",
    "upper",
    "p_value",
    "error",
)
_GUIDE = """\
A prespec bundle

report.html    the report; start here
protocols/     every version of the protocol, as it was recorded
receipts/      the receipt of each freeze; compare them with those that the authors posted
study.json     the design and every result
results.csv    every result of every version, post hoc ones marked
ledger.json    the hash chain; for other studies in the same store, a body is given only by its digest
units.csv      only if it was asked for: a row for each unit

To recompute the numbers, ask for the store and run: prespec verify STUDY --receipt RECEIPT --recompute
"""


def _ledger_row(entry: Entry, study: str) -> dict[str, Any]:
    row = {**entry._asdict(), "body_digest": hashlib.sha256(entry.body.encode()).hexdigest()}
    return row if entry.study == study else {**row, "body": None}


def result_rows(history: History) -> list[dict[str, Any]]:
    return [
        {"version": version.number, "analysis": name, "level": level, **(dict(result) | dict(estimate))}
        for version in history.versions
        for name, result in (version.analyzed.event.results if version.analyzed else {}).items()
        for level, estimate in result.estimates.items() or [(None, ())]
    ]


def bundle_files(history: History, chain: Sequence[Entry]) -> dict[str, str]:
    files = {
        "README.txt": _GUIDE,
        "report.html": render_report(history),
        "study.json": json.dumps(standing(history), indent=1),
        "ledger.json": json.dumps([_ledger_row(entry, history.study) for entry in chain], indent=1),
    }
    for version in history.versions:
        files[f"protocols/version-{version.number}.yaml"] = version.recorded.event.text
        if version.frozen:
            files[f"receipts/version-{version.number}.json"] = version.frozen.event.receipt
    return files
