"""The draft, the schema, the reference and the list of examples."""

import json
import re
from pathlib import Path
from typing import Annotated, Literal

import jsonschema
import polars as pl
import pyreadstat
import pytest
from pydantic import BeforeValidator, Field
from ruamel.yaml import YAML

import prespec
from prespec_core.settings import Settings
from studies.protocol.loading import parse_protocol
from studies.protocol.reference import reference
from studies.protocol.schema import protocol_schema
from tests.support import cohort, protocol
from tests.test_formats import CLEAN, CODED, LABELS, WRITERS

ROOT = Path(__file__).parent.parent
SCHEMA = prespec.schema()
EDITOR = jsonschema.Draft7Validator(SCHEMA)


def fill_in(path, covariates=("age", "smoker", "site")):
    text = path.read_text(encoding="utf-8")
    for blank, value in (("column: ", "drug"), ("- column: ", "score"), ("type: ", "continuous")):
        text = re.sub(f"(?m)^( *{blank}) ", rf"\1{value} ", text, count=1)
    for name in covariates:
        text = text.replace(f"#{name}:", f"{name}:")
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize("name", ["cohort.txt", "cohort.xlsx", "year=2020", "duck.db"])
def test_a_draft_shows_no_value_and_runs_once_it_is_filled_in(here, name):
    WRITERS[name](cohort(), here.folder / name)
    (here.folder / "plans").mkdir()
    options = {"cohort.xlsx": ["--sheet", "data"], "duck.db": ["--table", "people"]}.get(name, [])
    if options:
        assert options[0] in here.ask("init", name, expect=2).message
    draft = Path(here.ask("init", name, "-o", "plans/mine.yaml", *options)["protocol"])
    text = draft.read_text()
    assert "#age: numeric" in text and "#site: categorical" in text
    assert not re.search(r"north|south|west|\d\.\d", text)
    assert json.loads((draft.parent / re.search(r"\$schema=(.*)", text)[1]).read_text()) == SCHEMA
    assert "trial.treatment.column is empty" in here.ask("check", draft, expect=2).message
    assert here.ask("run", fill_in(draft)).estimate == pytest.approx(CLEAN)


def test_every_optional_line_of_a_draft_is_valid(here):
    text = fill_in(prespec.init(cohort())).read_text().replace("type: continuous", "type: binary")
    text = re.sub(r"(?m)^( *)#(?=\w|  )", r"\1", text)
    assert parse_protocol(text).design.search == ()
    EDITOR.validate(YAML(typ="safe").load(text))


def test_a_draft_quotes_odd_names_and_takes_labels_for_categories(here):
    names = ["Age (years)", "a: b # c", 'say "{x}"\nstudy: no', "null", "é\x1b"]
    text = fill_in(prespec.init(pl.DataFrame(dict.fromkeys(names, (1, 2))))).read_text(encoding="utf-8")
    assert list(parse_protocol(text.replace('  #"', '  "')).covariates) == names
    pyreadstat.write_dta(CODED, here.folder / "coded.dta", variable_value_labels=LABELS)
    assert "#site: categorical" in prespec.init("coded.dta").read_text()


@pytest.mark.parametrize(
    "rows",
    [
        "north,777.5\nsouth,2\n",
        "north,died\nsouth,alive\nnorth,died\n",
        "p1,Ann,died\np2,Bo,alive\np3,Cy,alive\n",
        "p1,1985,NA,died\np2,1990,2.5,alive\np3,1971,3.5,alive\n",
        "p1,2020-01-31,died\np2,2020-02-01,alive\n",
        "p1,<5,died\np2,7.5,alive\np3,8.5,alive\n",
        "p1,unknown,died\np2,7.5,alive\np3,8.5,died\n",
        "p1,2020-01-31,unknown,died\np2,2020-02-01,7.5,alive\n",
        "p1,stroke,died\np2,NA,alive\np3,NA,alive\n",
    ],
)
def test_a_file_without_a_header_gets_no_draft(here, rows):
    (here.folder / "bare.csv").write_text(rows)
    message = here.ask("init", "bare.csv", expect=2).message
    assert "no header" in message and not re.search("777|died", message)
    assert [path.name for path in here.folder.iterdir()] == ["bare.csv"]


@pytest.mark.parametrize(
    "rows",
    [
        "id,treated,age\n1,treated,50\n2,control,60\n",
        "county,2019,2020,size\nAda,1.5,2.5,7\nBay,3.5,4.5,9\n",
        ",arm,% female,seen\n1,a,0.5,2020-01-31\n2,b,NA,2020-02-01\n",
    ],
)
def test_an_unusual_header_gets_its_draft(here, rows):
    (here.folder / "named.csv").write_text(rows)
    draft = prespec.init("named.csv").read_text()
    assert all(title in draft for title in rows.splitlines()[0].split(","))


def test_a_draft_and_a_schema_replace_nothing_else(here):
    here.write(name="cohort.yaml")
    before = {path: path.read_bytes() for path in here.folder.iterdir()}
    assert "left as it is" in here.ask("init", "cohort.csv", expect=2).message
    assert "left as it is" in here.ask("schema", "-o", "cohort.csv", expect=2).message
    assert {path: path.read_bytes() for path in here.folder.iterdir()} == before
    assert here.ask("schema").json == here.ask("schema", as_json=False).json == SCHEMA


@pytest.mark.parametrize(
    ("changes", "valid"),
    [
        (
            {"design__search": "auto", "design__adjust": {"stabilize": "yes"}, "design__propensity": {"clip": 0.01}},
            True,
        ),
        ({"design__search": [{"trim": {"rule": "crump"}}], "seed": "7", "title": 2020}, True),
        ({"design__propensity": {"model": "lasso", "penalty": 2}, "data__missing_values": [-99, "NA"]}, True),
        ({"trial__treatment": {"column": 1, "treated": True, "control": 0}, "data__missing_values": {"a": [9]}}, True),
        ({"design__adjust": {"caliper": 0.2}}, False),
        ({"design__adjust": {"method": "nearest", "caliper": -1}}, False),
        ({"design__adjust": {"method": "nearst"}}, False),
        ({"design__search": "all"}, False),
        ({"analyses": [{"name": "primary"}]}, False),
        ({"seed": "one"}, False),
        ({"trial": None}, False),
    ],
)
def test_the_schema_and_the_loader_agree(here, changes, valid):
    assert EDITOR.is_valid(protocol(**changes)) == valid
    text = (here.folder / here.edit(**changes)).read_text()
    if valid:
        parse_protocol(text)
    else:
        with pytest.raises(prespec.InputError):
            parse_protocol(text)


def test_every_example_is_listed_with_its_title_and_fits_the_schema(here):
    EDITOR.check_schema(SCHEMA)
    listed = here.ask("demo", "--list")["examples"]
    assert "nhefs" in [one["name"] for one in listed] and not list(here.folder.iterdir())
    for one in listed:
        content = YAML(typ="safe").load(ROOT / "studies/examples" / one["name"] / f"{one['name']}.yaml")
        assert content["title"].strip() == one["title"]
        EDITOR.validate(content)


def test_a_new_method_and_its_shorthand_need_no_word_in_the_generators():
    class Plain(Settings):
        kind: Literal["plain"]

    class Tuned(Settings):
        """Has a dial."""

        kind: Literal["tuned"]
        dial: int = Field(3, ge=1)

    short = BeforeValidator(lambda given: {"kind": given} if isinstance(given, str) else given)

    class Plan(Settings):
        method: Annotated[Plain | Tuned, Field(discriminator="kind"), short]

    schema = protocol_schema(Plan)
    methods = ["tuned", {"kind": "tuned", "dial": 2}, {"kind": "plain", "dial": 2}]
    assert [jsonschema.Draft7Validator(schema).is_valid({"method": one}) for one in methods] == [True, True, False]
    assert re.search(
        r"(?s)### `kind: tuned`\n\nHas a dial.*`dial` \| a whole number, at least 1 \| `3`", reference(schema)
    )


def test_the_reference_is_current():
    written = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert written == reference(SCHEMA), "run: python -m studies.protocol.reference docs/reference.md"
