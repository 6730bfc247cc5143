"""A protocol's faults are reported at once, each with its file, line and fix."""

import pytest

BROKEN = """\
study: trial
data: {source: cohort.csv}
trial:
  treatment: {column: drug}
  outcomes: [{column: score, type: continuous}]
  estimand: ATT
covariates: {age: numeric}
design:
  adjust:
    method: nearest
    calliper: 0.2
analyses:
  - {name: primary, estimator: regression, terms: agee}
  - {name: primary, estimator: aipw, outcome: score}
"""


def test_all_faults_come_at_once_with_their_lines(here):
    (here.folder / "p.yaml").write_text(BROKEN)
    lines = here.ask("check", "p.yaml", expect=2).message.splitlines()
    assert lines[0] == "p.yaml:11: design.adjust has no setting `calliper`. Did you mean `caliper`?"
    assert lines[1] == "p.yaml:13: `agee` is not a covariate. Did you mean `age`?"
    assert [line.split(":")[1] for line in lines] == ["11", "13", "14", "14"]


def test_check_reads_no_data_and_makes_no_store(here):
    answer = here.ask("check", here.edit())
    assert answer["identification"]["adjustment_set"] == ["age", "site", "smoker"]
    assert [path.name for path in here.folder.iterdir()] == ["trial.yaml"]


def analysis(**settings):
    return {"analyses": [{"name": "primary", **settings}]}


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"study": "../up"}, "names its files"),
        ({"seed": "one"}, "seed must be a whole number"),
        ({"analyses": None}, "needs `analyses`"),
        ({"analyses": []}, "at least one"),
        ({"covariates": ["age"]}, "keys with values"),
        ({"covariates__age": "numerical"}, "Did you mean `numeric`"),
        ({"covariates__drug": "numeric"}, "`drug` is the treatment"),
        ({"trial__estimand": "ATX"}, "cannot be `ATX`"),
        ({"trial__estimand": "ITT"}, "strategy: randomized"),
        ({"trial__treatment": {"column": "drug", "treated": 0}}, "Two arms"),
        ({"design__adjust": {"method": "nearest"}}, "ATT or ATC"),
        ({"design__adjust": {"method": "weigthing"}}, "Did you mean `weighting`"),
        ({"design__adjust": {"method": "nearest", "caliper": -1}}, "greater than 0"),
        ({"design__trim": {"rule": "fixed", "lower": 0.9, "upper": 0.1}}, "`lower` the smaller"),
        ({"design__gates": {"waive": {"max_smd": " "}}}, "some text"),
        ({"design__gates": {"waive": {"max_sdm": "typo"}}}, "Did you mean `max_smd`"),
        ({"design__propensity": {"terms": "age + score"}}, "`score` is an outcome"),
        ({"design__propensity": {"terms": "log(site)"}}, "categorical"),
        ({"data__derive": {"a": "b + 1", "b": "a + 1"}}, "derived from itself"),
        (analysis(), "needs `estimator`"),
        (analysis(estimator="difference", outcome="scor"), "Did you mean `score`"),
        (analysis(estimator="difference", measure="odds_ratio"), "binary outcome"),
        (analysis(estimator="regression", measure="ratio"), "gives only `difference`"),
        (analysis(estimator="regression", terms="drug * age"), "no average effect"),
        (analysis(estimator="standardization", terms="drug + age"), "by_arm: false"),
        (analysis(estimator="standardization", terms="age", by_arm=False), "must name the treatment"),
        ({**analysis(estimator="aipw"), "design__adjust": {"method": "exact"}}, "after matching"),
        ({**analysis(estimator="aipw"), "design__strategy": "randomized"}, "fits none"),
    ],
)
def test_a_fault_is_named_with_its_fix(here, changes, says):
    message = here.ask("check", here.edit(**changes), expect=2).message
    assert message.startswith("trial.yaml:")
    assert says in message


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "not a protocol"),
        ("study: a\ntitle: b: c\n", "p.yaml:2: This is not valid YAML"),
        ("study: a\n\tdata: b\n", "not valid YAML"),
        (BROKEN + "study: again\n", "`study` is given twice, first on line 1"),
        ("a: &a [*a]\n", "nested"),
        (
            "a: &a [x,x,x,x,x,x,x,x]\n"
            + "".join(f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefg", "bcdefgh", strict=True)),
            "at most",
        ),
        ("study: !!python/object/apply:os.getcwd []\n", "study must be text"),
    ],
)
def test_text_that_is_no_protocol(here, text, says):
    (here.folder / "p.yaml").write_text(text)
    assert says in here.ask("check", "p.yaml", expect=2).message


def test_a_protocol_saved_on_windows_is_the_same_protocol(here):
    first = here.run()
    path = here.folder / "trial.yaml"
    path.write_bytes(b"\xef\xbb\xbf# a comment\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert here.ask("run", path).json == first.json
