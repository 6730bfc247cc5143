"""One call of `prespec dag`: the graph as its options amend it, and the questions put to it."""

import os
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path

from designer.graph.criterion import Criterion
from designer.graph.dag import Dag
from designer.graph.do_calculus import apply_rule
from designer.graph.equivalence import reversible_edges
from designer.graph.findings import Findings
from designer.graph.independencies import independencies
from designer.graph.listing import Cap
from designer.graph.notation import LATEX, TEXT
from designer.graph.separation import open_path
from designer.graph.swig import single_world
from designer.graph.syntax import parse_dag, write_dag
from designer.graph.verdict import Verdict, judge
from prespec import dag_answers as answers
from prespec.console import Console
from prespec_core.errors import InputError
from prespec_core.wording import did_you_mean, join
from reports.figures import graph_drawings
from studies.files import read_text, write_text

Typed = Sequence[str] | None
Names = tuple[str, ...]


def _read(file: Path) -> Dag:
    try:
        dag = parse_dag(read_text(file, "dagitty file"))
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
    if not dag.nodes:
        raise InputError(f"{file}: The graph is empty. Name its variables and arrows, as in `dag {{ A -> Y }}`.")
    return dag


def _require_disjoint(groups: dict[str, Names]) -> None:
    for one, other in combinations(groups, 2):
        if shared := sorted(set(groups[one]) & set(groups[other])):
            raise InputError(f"`{shared[0]}` is both {one} and {other}. Keep one of the two.")


class DagQueries:
    def __init__(self, console: Console, file: Path, marks: dict[str, Typed], limit: int, latex: bool) -> None:
        self.console, self.cap, self.latex = console, Cap.of(limit), latex
        self.dag = _read(file)
        self.dag = self.dag.with_marks(**{mark: self.named(typed) for mark, typed in marks.items() if typed})

    def named(self, typed: Typed) -> Names:
        """An option may be repeated, or hold several names between commas."""
        found: list[str] = []
        for text in typed or ():
            found += [text] if text in self.dag.parents else filter(None, map(str.strip, text.split(",")))
        for name in found:
            if name not in self.dag.parents:
                fix = did_you_mean(name, self.dag.nodes) or f" Its variables are {join(self.dag.nodes)}."
                raise InputError(f"`{name}` is not in the graph.{fix}")
        return tuple(dict.fromkeys(found))

    @property
    def has_effect(self) -> bool:
        return bool(self.dag.marked("exposure") and self.dag.marked("outcome"))

    @cached_property
    def found(self) -> Findings:
        dag = self.dag
        if not self.has_effect:
            raise InputError(
                "That needs an effect. Mark an [exposure] and an [outcome], or pass --exposure and --outcome."
            )
        _require_disjoint({f"[{mark}]": dag.marked(mark) for mark in ("exposure", "outcome", "latent", "selected")})
        return Findings(Criterion(dag, dag.marked("exposure"), dag.marked("outcome"), dag.marked("selected")), self.cap)

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.found.effect, self.dag.marked("adjusted"))

    def everything(self) -> None:
        console = self.console
        console.answer |= {mark: list(self.dag.marked(mark)) for mark in ("exposure", "outcome", "adjusted")}
        console.answer |= {**dict.fromkeys(answers.EFFECT_KEYS), "capped": {}}
        if self.has_effect:
            self._effect()
        else:
            console.say(
                "To ask about an effect, mark an [exposure] and an [outcome], or pass --exposure and --outcome."
            )
        implied = self.cap.take(
            self.dag, independencies(self.dag, sorted(self.dag.observed), self.dag.marked("selected"))
        )
        console.answer["independencies"] = [
            {"between": [one, other], "given": given} for one, other, given in implied.items
        ]
        answers.say_listing(console, "independencies", "Testable independencies", implied, str)
        console.answer["reversible_edges"] = reversible = reversible_edges(self.dag)
        console.say()
        arrows = join(f"{tail} -> {head}" for tail, head in reversible)
        console.say(f"Arrows that some Markov equivalent graph reverses: {arrows or 'none'}.")

    def _effect(self) -> None:
        console, found = self.console, self.found
        answers.answer_identification(console, found, self.latex)
        answers.answer_adjustment(console, found)
        answers.answer_own_set(console, list(self.dag.marked("adjusted")), self.verdict)
        if found.effect.selected:
            answers.answer_selection(console, found, self.latex)
        answers.answer_other_strategies(console, found)
        answers.answer_roles(console, found)

    def valid_set(self) -> None:
        answers.answer_valid_set(self.console, self.found)

    def separation(self, one: Typed, other: Typed, given: Typed) -> None:
        starts, ends, held = self.named(one), self.named(other), self.named(given)
        if not starts or not ends:
            raise InputError("d-separation has two sides. Pass both --separate NAME and --from NAME.")
        _require_disjoint({"in --separate": starts, "in --from": ends, "in --given": held})
        held += tuple(node for node in self.dag.marked("selected") if node not in starts + ends + held)
        path = open_path(self.dag, starts, ends, held)
        self.console.answer["separation"] = {"separated": not path, "given": held, "open_path": path and str(path)}
        claim = f"{join(starts)} and {join(ends)} are {'not ' * bool(path)}d-separated given {join(held) or 'nothing'}"
        self.console.say(f"{claim}: the path {path} is open." if path else f"{claim}.")

    def rule(self, number: int | None, changed: Typed, do: Typed, given: Typed) -> None:
        outcomes, acted_on, fixed, held = self.dag.marked("outcome"), *map(self.named, (changed, do, given))
        if not number or not acted_on or not outcomes:
            raise InputError("A rule needs --rule 1, 2 or 3, --on NAME, and an outcome: mark one or pass --outcome.")
        groups = {"an outcome": outcomes, "in --on": acted_on, "in --do": fixed, "in --given": held}
        _require_disjoint(groups | {"[selected]": self.dag.marked("selected")})
        ruling = apply_rule(self.dag, number, outcomes, acted_on, fixed, held)
        path = ruling.open_path
        self.console.answer["rule"] = {
            "number": number,
            "applies": not path,
            "equation": TEXT.write(ruling.equation),
            "equation_latex": LATEX.write(ruling.equation),
            "condition": ruling.condition,
            "open_path": path and str(path),
        }
        equation = self.console.answer["rule"]["equation_latex" if self.latex else "equation"]
        self.console.say(f"Rule {number} {'does not give' if path else 'gives'} {equation}", bold=True)
        self.console.say(f"It needs {ruling.condition}. " + (f"The path {path} is open." if path else "That holds."))

    def _role_names(self) -> dict[str, str]:
        return {node: role.name for node, role in self.found.roles.items()} if self.has_effect else {}

    def _save(self, key: str, path: Path, text: str, what: str, start: str) -> None:
        """Judged by how the old file starts, since a protocol holds a graph too, and a report a drawing."""
        if os.path.lexists(path) and not read_text(path, what).startswith(start):
            raise InputError(f"{path} exists and is not a {what}, so it was left as it is. Name another file.")
        write_text(path, text)
        self.console.wrote(key, path)

    def _save_drawing(self, key: str, path: Path, drawing: str | None) -> None:
        if drawing is None:
            raise InputError("The graph is too large to draw legibly. Draw a part of it, or leave the drawing out.")
        self._save(key, path, f"{drawing}\n", "drawing", start="<svg")

    def draw(self, path: Path) -> None:
        effects, paths = ([self.found.effect], self.verdict.open_paths.items) if self.has_effect else ([], [])
        drawing = graph_drawings.draw_roles(self.dag, self._role_names(), self.dag.marked("adjusted"), effects, paths)
        self._save_drawing("drawing_file", path, drawing)

    def draw_single_world(self, path: Path) -> None:
        treatments = self.found.effect.treatments
        self.console.answer["swig_edges"] = single_world(self.dag, treatments).edges
        self._save_drawing(
            "swig_file", path, graph_drawings.draw_single_world(self.dag, self._role_names(), treatments)
        )

    def draw_equivalence_class(self, path: Path) -> None:
        self._save_drawing("equivalence_file", path, graph_drawings.draw_equivalence_class(self.dag))

    def export(self, path: Path) -> None:
        self._save("dagitty_file", path, write_dag(self.dag), "dagitty file", start="dag {")
