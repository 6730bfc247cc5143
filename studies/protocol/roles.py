"""Which of a protocol's columns are baseline data, and which are sealed."""

import graphlib
from collections.abc import Collection, Iterable
from functools import cached_property

from designer.graph.dag import Dag
from designer.graph.syntax import parse_dag
from designer.identification import Question
from designer.strategies.differences import DifferenceInDifferences
from studies.protocol.model import Protocol
from studies.sql import parse_expression


class Roles:
    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        data = protocol.data
        self.structural = [
            name for name in (data.id, data.period, data.cluster, protocol.trial.treatment.column) if name
        ]
        self.declared = [
            *(name for outcome in protocol.trial.outcomes for name in protocol.sealed_with(outcome)),
            *self.structural,
            *protocol.covariates,
            *data.keep,
            *protocol.auxiliary_columns,
            *data.derive,
        ]
        self._known_blind = {*protocol.covariates, *self.structural, *protocol.design.baseline_columns}
        self._exact = set(self.declared)
        self._spellings = {name.casefold(): name for name in reversed(self.declared)}
        self.inputs = {name: self.columns_of(text) for name, text in data.derive.items()}
        self.criteria = [self.columns_of(criterion.where) for criterion in protocol.trial.eligibility]

    def resolve(self, spelling: str) -> str:
        """SQL ignores letter case, so every spelling of a name must come to the same column."""
        return spelling if spelling in self._exact else self._spellings.setdefault(spelling.casefold(), spelling)

    def columns_of(self, expression: str) -> list[str]:
        return list(dict.fromkeys(map(self.resolve, parse_expression(expression).columns)))

    @cached_property
    def derivation_order(self) -> list[str]:
        """Raises graphlib.CycleError."""
        return [name for name in graphlib.TopologicalSorter(self.inputs).static_order() if name in self.inputs]

    def with_inputs(self, columns: Iterable[str], stop_at: Collection[str] = ()) -> list[str]:
        """The columns and all that they are computed from."""
        found = dict.fromkeys(columns)
        for name in reversed(self.derivation_order):
            if name in found:
                found |= dict.fromkeys(one for one in self.inputs[name] if one not in stop_at)
        return list(found)

    def computed_from(self, columns: Iterable[str]) -> set[str]:
        """The columns and all that is computed from them."""
        found = set(columns)
        found.update(name for name in self.derivation_order if not found.isdisjoint(self.inputs[name]))
        return found

    def follow_the_period(self, columns: Iterable[str]) -> bool:
        """Whether a long table's period alone decides them."""
        period, read = self.protocol.data.period, self.with_inputs(columns)
        return period in read and set(read) <= {*self.inputs, *self.with_inputs([str(period)])}

    def chooses_periods(self, criterion: str) -> bool:
        """Any other criterion chooses units."""
        return self.follow_the_period(self.columns_of(criterion))

    def is_earlier_outcome(self, column: str) -> bool:
        """Whether a stored column is a wide table's outcome from before treatment."""
        plan = self.protocol.design
        return isinstance(plan, DifferenceInDifferences) and column in plan.baseline_columns

    def may_follow_outcomes(self, column: str) -> bool:
        """Ids may well be dealt out in an outcome's order, a treatment decide it, and its earlier values rank alike."""
        is_by_period = column not in self.baseline
        return column in self.structural or is_by_period or self.is_earlier_outcome(column)

    def secret_inputs(self, column: str) -> list[str]:
        """The source columns that hold what is secret about an outcome."""
        return self.secrets_behind(self.protocol.outcome(column).columns)

    def secrets_behind(self, sealed: Iterable[str]) -> list[str]:
        return [name for name in self.with_inputs(sealed, stop_at=self._known_blind) if name not in self.inputs]

    @cached_property
    def graph(self) -> Dag | None:
        """The declared graph, in which a derived column that it leaves out follows from its inputs."""
        if self.protocol.dag is None:
            return None
        dag = declared = parse_dag(self.protocol.dag)
        for name in self.derivation_order:
            if name not in declared.parents:
                dag = dag.with_edges((one, name) for one in self.inputs[name] if one in dag.parents)
        return dag

    @cached_property
    def consequences(self) -> dict[str, str]:
        """The declared graph's descendants of the outcomes, each with its outcome."""
        dag = parse_dag(self.protocol.dag) if self.protocol.dag else Dag((), ())
        outcomes = [name for name in self.protocol.outcome_columns if name in dag.parents]
        return {self.resolve(node): name for name in outcomes for node in sorted(dag.descendants([name]) - {*outcomes})}

    @cached_property
    def sealed(self) -> dict[str, str]:
        """Each column that the designer must never see, with the reason."""
        sealed = dict.fromkeys(self.protocol.outcome_columns, "an outcome")
        for owner in self.protocol.trial.outcomes:
            for name in self.protocol.sealed_with(owner):
                why = "the event" if name == owner.event else "measured after treatment, for the analysis"
                sealed.setdefault(name, f"{why} of `{owner.column}`")
        for name, outcome in self.consequences.items():
            sealed.setdefault(name, f"a consequence of the outcome `{outcome}` in the graph")
        for name in list(sealed):
            for one in self.with_inputs([name], stop_at=self._known_blind):
                sealed.setdefault(one, f"an input of `{name}` that is not listed under `covariates`")
        for name in self.derivation_order:
            if source := next((one for one in self.inputs[name] if one in sealed), None):
                sealed.setdefault(name, f"derived from `{source}`, which is {sealed[source]}")
        return sealed

    @cached_property
    def baseline(self) -> list[str]:
        """The columns to store. Mediators come after treatment and foretell the outcome, so they stay out."""
        protocol, dag = self.protocol, self.graph
        withheld = set(self.sealed)
        if dag:
            treatment = protocol.trial.treatment.column
            mediators = (dag.descendants([treatment]) & dag.ancestors(self.question.outcomes)) - {treatment}
            withheld |= self.computed_from(dag.descendants(mediators))
        optional = [name for name in (*protocol.covariates, *protocol.data.derive) if name not in withheld]
        used_by_criteria = [name for columns in self.criteria for name in columns]
        return self.with_inputs(
            [*self.structural, *optional, *protocol.data.keep, *protocol.auxiliary_columns, *used_by_criteria]
        )

    @property
    def question(self) -> Question:
        trial = self.protocol.trial
        return Question(
            treatment=trial.treatment.column,
            outcomes=[
                one.column
                for one in trial.outcomes
                if not one.role or (self.graph and one.column in self.graph.parents)
            ],
            covariates=list(self.protocol.covariates),
            dag=self.graph,
            chances_known=self.protocol.design.known_column is not None,
            sealed=list(self.protocol.design.sealed_columns),
            estimators={one.estimator for one in self.protocol.analyses},
            derived={name: self.with_inputs(inputs) for name, inputs in self.inputs.items()},
            restrictions={one.name: columns for one, columns in zip(trial.eligibility, self.criteria, strict=True)},
        )

    def definition(self, expression_columns: Iterable[str]) -> dict[str, str | None]:
        """All that decides these columns' values, to tell whether an edit has changed them."""
        return {name: self.protocol.data.derive.get(name) for name in self.with_inputs(expression_columns)}
