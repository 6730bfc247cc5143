"""The custodian's workflow, across two folders."""

import json
import os
import shutil
import stat

import pytest

from tests.support import Workspace

KEEP = {"data__keep": ["income"]}


@pytest.fixture
def custodian(here):
    (here.folder / "custodian").mkdir()
    return Workspace(here.folder / "custodian")


@pytest.fixture
def analyst(here, custodian):
    """Has the store and the protocol, and neither the source nor the key."""
    protocol, key = custodian.folder / custodian.write(**KEEP), custodian.folder / "secret.key"
    custodian.ask("register", protocol, "--key", key, "--store", custodian.store)
    for path in (protocol, custodian.store):
        shutil.copy(path, here.folder)
    return here


def freeze(analyst, receipt="receipt.json"):
    analyst.ask("design", "trial.yaml")
    return analyst.ask("freeze", "trial.yaml", "-o", receipt)


def release(analyst, receipt="receipt.json", token="token.json", *more, key="custodian/secret.key", **options):
    return analyst.ask("release", receipt, "--key", key, "-o", token, *more, **options)


def rewrite(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_the_analyst_designs_and_freezes_and_the_custodian_releases(analyst, custodian):
    changes = {
        "covariates__income": "numeric",
        "data__derive": {"old": "age > 45"},
        "trial__eligibility": [{"where": "old"}],
        "design__gates": {"max_smd": 0.0001, "waive": {"max_smd": "Close\nGate fake passed"}},
    }
    analyst.edit(**changes)
    frozen = freeze(analyst)
    assert "--release TOKEN" in frozen["next"]
    assert "custodian holds the key" in analyst.ask("run", "trial.yaml", expect=3).message

    shown = analyst.ask("release", "receipt.json", "--key", "custodian/secret.key", as_json=False).out
    assert "age > 45" in shown and "max_smd WAIVED (Close Gate fake" in shown and "Nothing was released" in shown
    release(analyst)
    results = analyst.ask("analyze", "trial", "--release", "token.json")["results"]
    analyst.ask("report", "trial")
    report = (analyst.folder / "trial.html").read_text()
    assert "A custodian held the key" in report and frozen["blinding"]["key_fingerprint"] in report
    analyst.ask("verify", "trial", "--receipt", "receipt.json", "--recompute")
    assert not list(analyst.folder.glob("*.key"))
    alone = analyst.ask("run", custodian.folder / custodian.edit(**changes), "--store", "alone.duckdb")
    assert results == alone["results"]


@pytest.mark.parametrize(
    "changes",
    [
        {"covariates__event": "numeric"},
        {"trial__outcomes": [{"column": "event", "type": "binary"}]},
        {"data__id": None},
        {"covariates__smoker": "categorical"},
    ],
)
def test_an_edit_that_the_store_cannot_serve_goes_through_the_custodian(analyst, custodian, changes):
    assert "custodian" in analyst.ask("design", analyst.edit(**changes), expect=3).message
    analyst.ask("register", custodian.folder / custodian.edit(**changes), "--key", "custodian/secret.key")
    assert freeze(analyst)["version"] == 2


def test_wrong_earlier_and_forged_tokens_open_nothing(analyst, custodian):
    freeze(analyst, "first.json")
    release(analyst, "first.json", "earlier.json")
    analyst.ask("amend", analyst.edit(trial__estimand="ATT"), "--reason", "Another population")
    digest = freeze(analyst)["receipt"]["digest"]

    other = custodian.folder / custodian.edit("other.yaml", study="other")
    for step in (("register", other, "--key", "other.key"), ("design", other), ("freeze", other, "-o", "other.json")):
        analyst.ask(*step, "--store", "other.duckdb")
    assert "was not sealed with" in release(analyst, "other.json", "wrong.json", expect=3).message
    release(analyst, "other.json", "wrong.json", key="other.key")
    shutil.copy("earlier.json", "forged.json")
    rewrite(analyst.folder / "forged.json", lambda token: token["release"].update(receipt=digest))
    (analyst.folder / "cut.json").write_text("{")

    for token, says in (
        ("earlier", "an earlier freeze"),
        ("wrong", "not signed"),
        ("forged", "not signed"),
        ("cut", "not a whole"),
    ):
        assert says in analyst.ask("analyze", "trial", "--release", f"{token}.json", expect=3).message
        assert analyst.ask("status", "trial")["state"] == "frozen"
    # Whoever held the first token could have read the outcomes before amending.
    assert release(analyst)["post_hoc"]
    assert not analyst.ask("analyze", "trial", "--release", "token.json")["results"]["primary"]["prespecified"]


def test_a_receipt_for_another_baseline_or_a_failed_gate_is_not_released(analyst):
    freeze(analyst)
    shutil.copy("receipt.json", "failed.json")
    rewrite(analyst.folder / "receipt.json", lambda receipt: receipt["seal"].update(baseline_digest="0" * 64))
    rewrite(analyst.folder / "failed.json", lambda receipt: receipt["gates"]["max_smd"].update(passed=False))
    assert "not the one that this key signed" in release(analyst, expect=4).message
    assert "`max_smd` failed" in release(analyst, "failed.json", expect=3).message
    assert not (analyst.folder / "token.json").exists()


def test_a_token_for_a_prettified_receipt_does_not_open_the_real_design(analyst):
    freeze(analyst)
    rewrite(analyst.folder / "receipt.json", lambda receipt: receipt["gates"]["max_smd"].update(value=0.001))
    release(analyst)
    assert "another frozen design" in analyst.ask("analyze", "trial", "--release", "token.json", expect=3).message


def test_the_custodian_catches_an_older_copy_of_the_store(analyst, custodian):
    freeze(analyst)
    release(analyst)
    shutil.copy(custodian.store, analyst.store)
    analyst.edit(trial__estimand="ATT")
    freeze(analyst)
    assert len(list(analyst.folder.glob("receipt.*json"))) == 2  # the first one is evidence
    assert "an older copy" in release(analyst, expect=3).message
    release(analyst, "receipt.json", "token.json", "--post-hoc")
    assert not analyst.ask("analyze", "trial", "--release", "token.json")["results"]["primary"]["prespecified"]


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_keys_and_tokens_are_private_and_never_overwritten(analyst, custodian):
    key = custodian.folder / "secret.key"
    secret = key.read_bytes()
    freeze(analyst)
    for command in (("report", "trial"), ("freeze", "trial"), ("release", "receipt.json", "--key", key)):
        assert "left as it is" in analyst.ask(*command, "-o", key, expect=2).message
    second = custodian.folder / custodian.edit("second.yaml", study="second")
    assert "not a prespec key file" in analyst.ask("register", second, "--key", "receipt.json", expect=2).message
    analyst.ask("register", second, "--key", key)
    assert key.read_bytes() == secret
    release(analyst)
    assert key.read_bytes().startswith(secret)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (key, analyst.folder / "token.json")} == {0o600}
