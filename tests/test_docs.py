"""The README's protocol and commands work, and the docs name what exists."""

import json
import re
import shlex
import shutil
from pathlib import Path
from typing import get_args

import pytest

import prespec
from analyzer.estimators import AnyEstimator
from designer.adjustment import AnyAdjustment
from designer.gates import GateName
from designer.propensity import AnyPropensity
from designer.trimming import AnyTrimming
from prespec.cli import app
from studies.protocol.document import read_document
from studies.protocol.model import Protocol
from tests.support import PROTOCOL

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text(encoding="utf-8")
DOCS = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md") if page.stem != "reference")


def test_the_readmes_study_runs_step_by_step(here):
    shutil.copy(ROOT / "studies/examples/nhefs/nhefs.csv", here.folder)
    (here.folder / "quitting.yaml").write_text(re.search("```yaml\n(.*?)```", README, re.DOTALL)[1])
    answers = [
        here.ask(*shlex.split(line, comments=True)) for line in re.findall("(?m)^prespec (.*quitting.*)", README)
    ]
    assert answers[-1]["verified"] and answers[-1]["state"] == "analyzed"


def blocks_in(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page)


def test_the_tutorial_ends_in_a_verified_prespecified_result(here):
    shutil.copy(ROOT / "studies/examples/nhefs/nhefs.csv", here.folder)
    written = ""
    for language, text in blocks_in((ROOT / "docs/tutorial.md").read_text(encoding="utf-8")):
        if language == "yaml":
            (here.folder / "mine.yaml").write_text(written := written + text)
        else:
            answers = [here.ask(*shlex.split(line)[1:]) for line in text.splitlines()]
    assert answers[-1]["verified"] and answers[1]["blinding"]["blind"]
    assert answers[1]["results"]["primary"]["prespecified"]
    assert {".csv", ".svg", ".pdf"} <= {path.suffix for path in (here.folder / "exhibits").iterdir()}


def laid_over(base, part):
    if not (isinstance(base, dict) and isinstance(part, dict)):
        return part
    return base | {key: laid_over(base.get(key), value) for key, value in part.items()}


@pytest.mark.parametrize("text", [text for language, text in blocks_in(DOCS) if language == "yaml"], ids=len)
def test_each_piece_of_a_protocol_is_valid(text):
    content = laid_over(
        read_document(json.dumps(PROTOCOL), "base").content, read_document(text + "seed: 0", "piece").content
    )
    assert Protocol.model_validate(content).analyses


@pytest.mark.parametrize("name", prespec.examples())
def test_each_example_runs_and_recomputes(here, name):
    status = prespec.demo(name)
    assert status.results["error"].is_null().all() and status.results["prespecified"].all()
    assert prespec.Study(status.study, store=status.files["protocol"].with_name("prespec.duckdb")).verify(
        recompute=True
    )


def test_ci_runs_the_readmes_test_command():
    assert re.search("(?m)^.*uv run pytest$", README)[0] in (ROOT / ".ci/run").read_text()


def test_every_command_and_method_is_documented():
    words = [command.callback.__name__ for command in app.registered_commands] + list(get_args(GateName))
    for union, key in (
        (AnyEstimator, "estimator"),
        (AnyAdjustment, "method"),
        (AnyPropensity, "model"),
        (AnyTrimming, "rule"),
    ):
        words += [get_args(kind.model_fields[key].annotation)[0] for kind in get_args(union)]
    assert [word for word in words if not re.search(rf"`(\w+: )?{word}\b", DOCS)] == []


def test_links_lead_somewhere():
    links = [ROOT / link for link in re.findall(r"\]\(([^)#]+)", README)]
    links += [ROOT / "docs" / link for link in re.findall(r"\]\(([^)#]+)", DOCS)]
    assert [link for link in links if not link.exists()] == []
