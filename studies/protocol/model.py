"""What a protocol may say."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from analyzer.estimators import Analysis
from analyzer.outcome import Outcome
from designer.estimand import Estimand
from designer.graph.syntax import parse_dag
from designer.plan import Brief, TreatmentKind
from designer.strategies import Strategy
from designer.strategies.backdoor import Backdoor
from prespec_core.columns import Kind
from prespec_core.settings import Settings, Text
from studies.protocol.data import Data
from studies.protocol.manuscript import Manuscript
from studies.sql import Sql


def _fit_for_a_file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError("A study's name also names its files. Use up to 100 letters, digits, `_`, `-` and `.`.")
    return name


def _acyclic(text: str) -> str:
    parse_dag(text)
    return text


class Criterion(Settings):
    label: Text | None = None
    where: Sql

    @property
    def name(self) -> str:
        return self.label or self.where


class Treatment(Settings):
    column: Text
    treated: Text = "1"
    control: Text = "0"
    levels: Annotated[tuple[Text, ...], Field(min_length=2, max_length=20)] | None = None
    type: Literal["continuous"] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, ({"treated", "control"} & self.model_fields_set, self.levels, self.type))) > 1:
            raise ValueError("Give `treated` and `control`, or `levels`, or `type: continuous`, and not two of those.")
        if len(set(self.arms)) < len(self.arms):
            raise ValueError("Two arms have the same value. Give each its own.")
        return self

    @property
    def arms(self) -> tuple[str, ...]:
        """The control first."""
        return self.levels or (self.control, self.treated)

    @property
    def kind(self) -> TreatmentKind:
        return self.type or ("levels" if len(self.arms) > 2 else "binary")


class Dates(Settings):
    """Columns of dates, or of numbers such as days, against which time zero is checked."""

    time_zero: Text
    treatment_start: Text | None = None
    comparator_start: Text | None = None  # where the control arm is a treatment too
    covariates: dict[Text, Text] = Field(default_factory=dict)  # covariate -> when it was measured

    @property
    def columns(self) -> list[str]:
        return [self.time_zero, *filter(None, [self.treatment_start, self.comparator_start]), *self.covariates.values()]


class Strategies(Settings):
    treated: Text
    control: Text


class Trial(Settings):
    eligibility: tuple[Criterion, ...] = ()
    treatment: Treatment
    strategies: Strategies | None = None
    assignment: Text | None = None
    time_zero: Text | None = None
    follow_up: Text | None = None
    dates: Dates | None = None
    outcomes: list[Outcome] = Field(min_length=1)
    estimand: Estimand = Estimand.ATE


class Assumptions(Settings):
    """What no data can check, in the authors' words."""

    treatment_versions: Text | None = None
    no_interference: Text | None = None
    measurement_error: Text | None = None


class Protocol(Settings):
    study: Annotated[Text, AfterValidator(_fit_for_a_file_name)]
    title: Text | None = None
    seed: int = Field(0, ge=0, lt=2**63)
    data: Data
    trial: Trial
    assumptions: Assumptions = Assumptions()
    covariates: dict[Text, Kind] = Field(default_factory=dict)
    dag: Annotated[Text, AfterValidator(_acyclic)] | None = None
    design: Strategy = Backdoor()
    analyses: list[Analysis] = Field(min_length=1)
    manuscript: Manuscript = Manuscript()

    @property
    def brief(self) -> Brief:
        return Brief(self.design, self.trial.estimand, self.seed, self.trial.outcomes[0].assumed_spread)

    @property
    def outcome_columns(self) -> list[str]:
        return [outcome.column for outcome in self.trial.outcomes]

    @property
    def auxiliary_columns(self) -> list[str]:
        """Baseline columns that the design reads, though they are no covariates."""
        dates = self.trial.dates.columns if self.trial.dates else ()
        return [*dates, *filter(None, [self.design.known_column]), *self.design.baseline_columns]

    def companions(self, outcome: Outcome) -> list[tuple[str, Kind | None]]:
        """The columns from after treatment that are sealed under an outcome's key, in the vault's order."""
        return [*self.design.sealed_columns.items(), *outcome.missing_predictors.items()]

    def sealed_with(self, outcome: Outcome) -> list[str]:
        return [*outcome.columns, *(name for name, _ in self.companions(outcome))]

    def outcome(self, column: str | None) -> Outcome:
        """The primary outcome, where no column is named."""
        return next(outcome for outcome in self.trial.outcomes if column in (None, outcome.column))

    def sections_changed_from(self, earlier: "Protocol") -> list[str]:
        """Comments and layout are no change."""
        before, after = earlier.model_dump(), self.model_dump()
        return [section for section in after if before[section] != after[section]]
