"""A simulated cohort, its protocol, and a way to run commands on them as a user would."""

import copy
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from ruamel.yaml import YAML
from typer import testing

from prespec.cli import app

# Typer would build every command anew for each of the thousands that the tests run.
testing._get_command = cache(testing._get_command)

PROTOCOL = {
    "study": "trial",
    "data": {"source": "cohort.csv", "id": "person"},
    "trial": {"treatment": {"column": "drug"}, "outcomes": [{"column": "score", "type": "continuous"}]},
    "covariates": {"age": "numeric", "smoker": "numeric", "site": "categorical"},
    "analyses": [{"name": "primary", "estimator": "difference"}],
}


def cohort(size=600, seed=0):
    """The drug raises `score` by 2. `event` is a binary outcome, and `income` a spare column."""
    random = np.random.default_rng(seed)
    age, smoker = random.normal(55, 10, size).round(1), random.binomial(1, 0.3, size)
    site = random.choice(["north", "south", "west"], size)
    drug = random.binomial(1, 1 / (1 + np.exp(0.9 - 0.03 * (age - 55) - 0.5 * smoker - 0.3 * (site == "west"))))
    score = 2 * drug + 0.1 * age + smoker + random.normal(0, 1, size)
    event = random.binomial(1, 1 / (1 + np.exp(1 - 0.5 * drug - 0.02 * (age - 55))))
    columns = {"age": age, "smoker": smoker, "site": site, "income": random.integers(10, 99, size), "drug": drug}
    return pl.DataFrame({"person": np.arange(1, size + 1), **columns, "score": score.round(6), "event": event})


def protocol(**changes):
    """The plain protocol, changed at paths such as `trial__estimand`. None removes a key."""
    content = copy.deepcopy(PROTOCOL)
    for path, value in changes.items():
        *parents, key = path.split("__")
        section = content
        for parent in parents:
            section = section.setdefault(parent, {})
        if value is None:
            section.pop(key, None)
        else:
            section[key] = copy.deepcopy(value)
    return content


@dataclass
class Answer:
    status: int
    out: str
    message: str

    @property
    def json(self):
        return json.loads(self.out)

    def __getitem__(self, key):
        return self.json[key]

    @property
    def estimate(self):
        return self["results"]["primary"]["estimate"]


@dataclass
class Workspace:
    folder: Path

    @property
    def store(self):
        return self.folder / "prespec.duckdb"

    def write(self, data=None, name="trial.yaml", **changes):
        """Writes the protocol, and its source too if there is none yet or `data` is given."""
        content = protocol(**changes)
        source = self.folder / content["data"]["source"]
        if data is not None or not source.exists():
            data = cohort() if data is None else data
            (data.write_parquet if source.suffix == ".parquet" else data.write_csv)(source)
        self.edit(name, **changes)
        return name

    def edit(self, name="trial.yaml", **changes):
        YAML().dump(protocol(**changes), self.folder / name)
        return name

    def ask(self, *arguments, expect=0, as_json=True):
        result = testing.CliRunner().invoke(app, [*map(str, arguments), *["--json"] * as_json], catch_exceptions=False)
        assert result.exit_code == expect, result.stderr or result.stdout
        return Answer(result.exit_code, result.stdout, result.stderr)

    def run(self, data=None, *, expect=0, **changes):
        """The whole study, in a store of its own."""
        for old in self.folder.glob("prespec.duckdb*"):
            old.unlink()
        return self.ask("run", self.write(data, **changes), expect=expect)

    def sql(self, query, store=None):
        with duckdb.connect(store or self.store) as database:
            return database.execute(query).fetchall()
