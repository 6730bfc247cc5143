"""The README's protocol and commands work, and the docs name what exists."""

import re
import shlex
import shutil
from pathlib import Path
from typing import get_args

from analyzer.estimators import AnyEstimator
from designer.adjustment import AnyAdjustment
from designer.gates import GateName
from designer.propensity import AnyPropensity
from designer.trimming import AnyTrimming
from prespec.cli import app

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
