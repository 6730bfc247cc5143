import pytest

from designer.graph.syntax import parse_dag, write_dag

FROM_THE_WEB_TOOL = r"""dag {
bb="-3,-0.5,2,1.2"
"Body \"mass\", kg" [adjusted,pos="-2.000,1.000"]
A [exposure,pos="0.1,0.2"]
Größe [latent]
S [selected]
Y [outcome]
"Body \"mass\", kg" -> { A Y }
A -> Y [pos="0.5,0.9"]
S <- A
Größe <-> Y
}"""


def test_marks_positions_quotes_and_groups():
    dag, mass = parse_dag(FROM_THE_WEB_TOOL), 'Body "mass", kg'
    assert dag.edges == ((mass, "A"), (mass, "Y"), ("A", "Y"), ("A", "S"))
    assert dag.bidirected == (("Größe", "Y"),)
    assert dag.positions == {mass: "-2.000,1.000", "A": "0.1,0.2"}
    assert dag.observed == {mass, "A", "Y"}
    assert (dag.marked("adjusted"), dag.marked("exposure")) == ((mass,), ("A",))


def test_export_reads_back_the_same():
    dag = parse_dag(FROM_THE_WEB_TOOL)
    assert parse_dag(write_dag(dag)) == dag


def test_chains_of_groups():
    assert set(parse_dag("dag g { {a b}->{c->d} }").edges) == {
        *(("a", "c"), ("a", "d"), ("b", "c"), ("b", "d")),
        ("c", "d"),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dag { a -> b -> c -> a }", "cycle: "),
        ("dag { a -> a }", "cycle: a -> a"),
        ("pdag { a -> b }", "starts with `dag {`"),
        ("", "starts with `dag {`"),
        ("dag { a -- b }", "no direction"),
        ("dag {\na -> b", "line 2.*closing `}`"),
        ("dag { a [exposur] }", "Did you mean `exposure`"),
        ("dag { a -> b [outcom] }", "Did you mean `outcome`"),
        ("dag { follow-up -> b }", "double quotes"),
        ("dag { il-6 -> b }", "double quotes"),
        ('dag { "a -> b\n"c" -> d }', "closing quote"),
        ("dag { a [", "expected a name"),
        ("dag { a } b", "nothing after"),
        ("dag " + "{" * 2000, "nest too deeply"),
    ],
    ids=lambda text: text[:25],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        parse_dag(text)
